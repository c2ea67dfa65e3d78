"""Learning a template, and detecting its objects: the whole method, stage by stage."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Picture
from shapestream.common.plane import Plane
from shapestream.common.templates import Census, Specimen
from shapestream.engine.readers import pictures
from shapestream.engine.templates import lessons, loners, masks, shape_learning, teaching, weighing
from shapestream.engine.templates.appearance import Maps, one_thread
from shapestream.engine.templates.contrast import contrast_maps
from shapestream.engine.templates.fitting import Fitter
from shapestream.engine.templates.grouping import ANY_SIZE, DEFAULT_WEIGHTS, Grouping, Sizes
from shapestream.engine.templates.lessons import Lesson
from shapestream.engine.templates.measuring import measure_groups, settle_rivals
from shapestream.engine.templates.regions import AREA, Regions, oversegment, regions_of
from shapestream.engine.templates.template import Template
from shapestream.engine.templates.tree_building import build_tree

Progress = Callable[[str, float], None]
"""Told what is being done, and the share of all the work that is finished."""

TRAINING_STEPS = 1400


def learn(
    name: str,
    named_pictures: Mapping[str, Picture],
    named_masks: Mapping[str, Picture] | None = None,
    progress: Progress = lambda stage, done: None,
    steps: int = TRAINING_STEPS,
    seed: int = 0,
) -> Template:
    """Learn from pictures and the masks of the same names; without masks, from lone objects."""
    rng = np.random.default_rng(seed)
    with one_thread():
        progress("reading pictures", 0.0)
        labelled = _read_lessons(named_pictures, named_masks, rng)
        examples = lessons.whole_masks(labelled)

        progress("learning the shape", 0.05)
        fitter = _fitter([shape_learning.mask_outline(mask) for mask in examples], rng)
        scale = lessons.working_scale(examples)
        sizes = Sizes.of(np.array([mask.sum() for mask in examples]) * scale**2)

        tiles = lessons.shrink(labelled, scale, rng)
        appearance = teaching.teach(
            tiles, scale, steps, rng, lambda done: progress("learning the look", 0.1 + 0.75 * done)
        )

        progress("weighing the costs", 0.85)
        if named_masks is not None:
            teaching.check_agreement(appearance, tiles)
        trials = [
            (oversegment(appearance.working_maps(pixels), sizes.typical), labels)
            for pixels, labels, _ in lessons.variations(tiles, rng)
        ]
        weights = weighing.learn_weights(trials, fitter, sizes)
    progress("done", 1.0)
    return Template(name, fitter, weights, appearance, sizes, len(examples))


def learn_outline(name: str, outline: Array, seed: int = 0) -> Template:
    """A template with default priors, from one (n, 2) outline of any size."""
    points = np.asarray(outline, float)
    if points.ndim != 2 or points.shape[1] != 2 or len(points) < 3 or not np.isfinite(points).all():
        raise BadInput("an outline needs three or more points, each a finite x and y")
    points = (points - points[0]) / (np.ptp(points, axis=0).max() or 1)
    if abs(shape_learning.signed_area(points)) < 1e-3:
        raise BadInput("the outline encloses next to no area")
    with one_thread():
        fitter = _fitter([points], np.random.default_rng(seed))
    return Template(name, fitter, DEFAULT_WEIGHTS, None, None, 1)


def detect(picture: Picture, templates: Sequence[Template], plane: Plane | None = None) -> Census:
    """Separate and measure the objects. Where templates compete, the better fit wins."""
    pixels, size = _load(picture, plane)
    rivals: list[tuple[float, Specimen]] = []
    with one_thread():
        for template in templates:
            maps = (
                template.appearance.maps(pixels) if template.appearance else contrast_maps(pixels)
            )
            grouping, objects = find_objects(maps, template)
            found = measure_groups(template, grouping, objects, maps.foreground, size, plane)
            rivals += zip(grouping.rivalry(objects), found, strict=True)
    specimens = settle_rivals(rivals, size) if len(templates) > 1 else [s for _, s in rivals]
    return Census(tuple(specimens), size)


def find_objects(maps: Maps, template: Template) -> tuple[Grouping, Array]:
    """Over-segment, merge by highest confidence first, and leave out the debris."""
    sizes = template.sizes
    regions = oversegment(maps, sizes.typical if sizes else 0)
    grouping = _group(regions, template, sizes or ANY_SIZE)
    if sizes is None and len(grouping.groups):
        grouping = _group(regions, template, Sizes.most_of(grouping.sums[grouping.groups, AREA]))
    return grouping, grouping.groups[grouping.object_evidence() @ template.weights.keep > 0]


def measure(mask: Picture, template: Template, plane: Plane | None = None) -> Census:
    """Fit and measure objects that a mask already separates."""
    labels = masks.read_labels(mask)
    size = _checked_size(labels, plane)
    regions, foreground = regions_of(labels)
    grouping = Grouping(regions, template.fitter, ANY_SIZE)
    found: list[Specimen] = measure_groups(
        template, grouping, grouping.groups, foreground, size, plane
    )
    return Census(tuple(found), size)


def _group(regions: Regions, template: Template, sizes: Sizes) -> Grouping:
    grouping = Grouping(regions, template.fitter, sizes)
    grouping.merge(lambda pairs: pairs.evidence @ template.weights.merge)
    return grouping


def _fitter(outlines: Sequence[Array], rng: np.random.Generator) -> Fitter:
    model = shape_learning.learn_shape(outlines, rng)
    return Fitter(model, *build_tree(model, rng))


def _load(picture: Picture, plane: Plane | None) -> tuple[Array, tuple[int, int]]:
    pixels = pictures.load(picture)
    return pixels, _checked_size(pixels, plane)


def _checked_size(pixels: Array, plane: Plane | None) -> tuple[int, int]:
    size = pixels.shape[1], pixels.shape[0]
    if plane is not None and plane.frame_size not in (None, size):
        wanted = "x".join(map(str, plane.frame_size))
        raise BadInput(f"the plane is for frames of {wanted}, not {size[0]}x{size[1]}")
    return size


def _read_lessons(
    named_pictures: Mapping[str, Picture],
    named_masks: Mapping[str, Picture] | None,
    rng: np.random.Generator,
) -> list[Lesson]:
    if not named_pictures:
        raise BadInput("there are no pictures to learn from")
    if named_masks is not None and (odd := set(named_pictures) ^ set(named_masks)):
        name = min(odd)
        raise BadInput(f"{name}: it has no {'mask' if name in named_pictures else 'picture'}")
    read = {}
    for name in sorted(named_pictures):
        with _naming(name):
            read[name] = pictures.load(named_pictures[name])
    if named_masks is None:
        return loners.label_loners(list(read.values()), rng)
    labelled = []
    for name, pixels in read.items():
        with _naming(f"the mask of {name}"):
            labels = masks.read_labels(named_masks[name])
            if labels.shape != pixels.shape[:2]:
                sizes = (f"{each.shape[1]}x{each.shape[0]}" for each in (labels, pixels))
                raise BadInput("it is {}, but the picture is {}".format(*sizes))
        labelled.append(Lesson(pixels, labels, name))
    return labelled


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from error
