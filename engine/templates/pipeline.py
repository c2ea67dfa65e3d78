"""Learning a template, and detecting its objects: the whole method, stage by stage."""

from collections.abc import Generator, Sequence

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput, naming
from shapestream.common.inputs import Picture
from shapestream.common.lessons import DEFAULT_STEPS, Example, Progress
from shapestream.common.plane import Plane
from shapestream.common.templates import Census, Specimen
from shapestream.engine.outlines.scene import signed_area
from shapestream.engine.readers import pictures
from shapestream.engine.templates import lessons, loners, masks, shape_learning, teaching, weighing
from shapestream.engine.templates.appearance import Maps, one_thread, to_gray
from shapestream.engine.templates.contrast import contrast_maps
from shapestream.engine.templates.fitting import Fitter
from shapestream.engine.templates.grouping import ANY_SIZE, CONTRAST_WEIGHTS, Grouping, Sizes
from shapestream.engine.templates.lessons import Lesson
from shapestream.engine.templates.measuring import measure_groups, settle_rivals
from shapestream.engine.templates.regions import AREA, Regions, oversegment, regions_of
from shapestream.engine.templates.template import Template

_MOST_PIXELS = 400_000_000  # in all the examples, which are in memory together


def learning(
    name: str, examples: Sequence[Example], steps: int = DEFAULT_STEPS, seed: int = 0
) -> Generator[Progress, None, Template]:
    """Learn from pictures and their masks; without masks, from lone objects."""
    rng = np.random.default_rng(seed)
    with one_thread():
        yield Progress("reading pictures", 0.0)
        labelled = _read_lessons(examples, rng)
        objects = lessons.whole_masks(labelled)

        yield Progress("learning the shape", 0.05)
        fitter = _fitter([shape_learning.mask_outline(mask) for mask in objects], rng)
        scale = lessons.working_scale(objects)
        sizes = Sizes.of(np.array([mask.sum() for mask in objects]) * scale**2)

        tiles = lessons.shrink(labelled, scale, rng)
        teacher = teaching.Teacher(tiles, scale, rng)
        for done in teacher.train(steps):
            yield Progress("learning the look", 0.1 + 0.75 * done)
        appearance = teacher.appearance

        yield Progress("weighing the costs", 0.85)
        if examples[0].mask:
            teaching.check_agreement(appearance, tiles)
        trials = [
            (oversegment(appearance.working_maps(pixels), sizes.typical), labels)
            for pixels, labels, _ in lessons.variations(tiles, rng)
        ]
        weights = weighing.learn_weights(trials, fitter, sizes)
    return Template(name, fitter, weights, appearance, sizes, len(objects))


def learn(
    name: str, examples: Sequence[Example], steps: int = DEFAULT_STEPS, seed: int = 0
) -> Template:
    """`learning`, run to its end."""
    stages = learning(name, examples, steps, seed)
    while True:
        try:
            next(stages)
        except StopIteration as end:
            return end.value


def learn_outline(name: str, outline: Array, seed: int = 0) -> Template:
    """A template with default priors, from one (n, 2) outline of any size."""
    points = np.asarray(outline, float)
    if points.ndim != 2 or points.shape[1] != 2 or len(points) < 3 or not np.isfinite(points).all():
        raise BadInput("an outline needs three or more points, each a finite x and y")
    points = (points - points[0]) / (np.ptp(points, axis=0).max() or 1)
    if abs(signed_area(points)) < 1e-3:
        raise BadInput("the outline encloses next to no area")
    with one_thread():
        fitter = _fitter([points], np.random.default_rng(seed))
    return Template(name, fitter, CONTRAST_WEIGHTS, None, None, 1)


def detect(picture: Picture, templates: Sequence[Template], plane: Plane | None = None) -> Census:
    """Separate and measure the objects. Where templates compete, the better fit wins."""
    pixels = pictures.load(picture)
    size = _checked_size(pixels, plane)
    gray = to_gray(pixels)
    rivals: list[tuple[float, Specimen]] = []
    with one_thread():
        for template in templates:
            maps = (
                template.appearance.maps(pixels) if template.appearance else contrast_maps(pixels)
            )
            grouping, objects = find_objects(maps, template)
            found = measure_groups(template, grouping, objects, maps.foreground, gray, plane)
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
    found = measure_groups(template, grouping, grouping.groups, foreground, foreground, plane)
    return Census(tuple(found), size)


def _group(regions: Regions, template: Template, sizes: Sizes) -> Grouping:
    grouping = Grouping(regions, template.fitter, sizes)
    grouping.merge(lambda pairs: pairs.evidence @ template.weights.merge)
    return grouping


def _fitter(outlines: Sequence[Array], rng: np.random.Generator) -> Fitter:
    from shapestream.engine.templates.tree_building import build_tree  # slow to import

    model = shape_learning.learn_shape(outlines, rng)
    return Fitter(model, *build_tree(model, rng))


def _checked_size(pixels: Array, plane: Plane | None) -> tuple[int, int]:
    size = pixels.shape[1], pixels.shape[0]
    if plane:
        plane.check_frame(*size)
    return size


def _read_lessons(examples: Sequence[Example], rng: np.random.Generator) -> list[Lesson]:
    if not examples:
        raise BadInput("there are no pictures to learn from")
    read, labelled, total = [], [], 0
    for picture, mask in examples:
        with naming(picture.name):
            if (mask is None) != (examples[0].mask is None):
                raise BadInput("give masks for all the pictures, or for none")
            read.append(pixels := pictures.load(picture.data))
            if (total := total + pixels[..., 0].size) > _MOST_PIXELS:
                raise BadInput(f"with it, the pictures have more than {_MOST_PIXELS:,} pixels")
        if mask is not None:
            with naming(mask.name):
                labels = masks.read_labels(mask.data)
                if labels.shape != pixels.shape[:2]:
                    own, other = (f"{each.shape[1]}x{each.shape[0]}" for each in (labels, pixels))
                    raise BadInput(f"the mask is {own}, but {picture.name} is {other}")
            labelled.append(Lesson(pixels, labels, mask.name))
    return labelled or loners.label_loners(read, rng)
