"""Labelled pictures, and how they are prepared for learning."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from shapestream.common.arrays import Array
from shapestream.engine.templates.appearance import rescale

UNKNOWN = -1
"""The label of pixels that teach nothing."""
_HALF_WIDTH = 8.0  # working pixels from rim to middle, in a thinnish object
_TILE, _MOST_PIXELS = 1024, 5_000_000  # working pixels; more would not be seen in training
_CROWD = 0.4  # copies pasted for each object


class Lesson(NamedTuple):
    """A picture's uint8 pixels, and int32 labels: 0 for background, then 1, 2, ... for objects."""

    pixels: Array
    labels: Array
    name: str = ""


def object_masks(labels: Array) -> Iterator[tuple[tuple[slice, slice], Array]]:
    """Each object's bounding box, and its mask within the box."""
    for label, box in enumerate(ndimage.find_objects(np.maximum(labels, 0)), 1):
        if box is not None:
            yield box, labels[box] == label


def whole_masks(lessons: Sequence[Lesson]) -> list[Array]:
    """The masks of the objects that no border cuts; or of all, if every one is cut."""
    masks = [
        (mask, all(s.start > 0 and s.stop < n for s, n in zip(box, labels.shape, strict=True)))
        for _, labels, _ in lessons
        for box, mask in object_masks(labels)
    ]
    return [mask for mask, whole in masks if whole] or [mask for mask, _ in masks]


def rim_distance(mask: Array) -> Array:
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]


def working_scale(masks: Sequence[Array]) -> float:
    """The scale at which the objects are just large enough to tell apart."""
    widths = [rim_distance(mask).max() for mask in masks]
    return min(1.0, _HALF_WIDTH / float(np.percentile(widths, 25)))


def shrink(lessons: Sequence[Lesson], scale: float, rng: np.random.Generator) -> list[Lesson]:
    """The lessons at the working scale, in tiles, of which a bounded number is picked at random."""
    tiles = []
    for pixels, labels, name in lessons:
        pixels, labels = rescale(pixels, scale), rescale(labels, scale, cv2.INTER_NEAREST_EXACT)
        cuts = (np.array_split(np.arange(side), -(-side // _TILE)) for side in labels.shape)
        for rows, columns in product(*cuts):
            box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            if labels[box].max() > 0:
                tiles.append(Lesson(pixels[box].copy(), labels[box].copy(), name))
    tiles = [tiles[i] for i in rng.permutation(len(tiles))]
    return tiles[: np.searchsorted(np.cumsum([t.labels.size for t in tiles]), _MOST_PIXELS) + 1]


def variations(lessons: Sequence[Lesson], rng: np.random.Generator) -> Iterator[Lesson]:
    """Lessons changed enough that a network trained on them errs about as it will on new ones."""
    pixels_left = _MOST_PIXELS // 2
    for i in range(4 * len(lessons)):
        lesson = lessons[i % len(lessons)]
        if (lesson.labels == UNKNOWN).any():  # its real contacts have no labels
            lesson = crowd(lesson, rng)
        zoom = float(np.exp(rng.uniform(-0.25, 0.25)))
        pixels = rescale(lesson.pixels, zoom, cv2.INTER_LINEAR).swapaxes(0, 1)
        table = np.rint(255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.15)))
        labels = rescale(lesson.labels, zoom, cv2.INTER_NEAREST_EXACT).T
        yield Lesson(table.astype(np.uint8)[pixels].copy(), labels.copy(), lesson.name)
        if (pixels_left := pixels_left - labels.size) < 0:
            return


def crowd(lesson: Lesson, rng: np.random.Generator) -> Lesson:
    """Paste copies of objects against others: real pictures show too few contacts to learn from."""
    pixels, labels = lesson.pixels.copy(), lesson.labels.copy()
    objects = list(object_masks(lesson.labels))
    count = labels.max()
    for index in rng.permutation(len(objects))[: round(_CROWD * len(objects))]:
        box, mask = objects[index]
        patch = lesson.pixels[box]
        if rng.random() < 0.5:
            patch, mask = patch.swapaxes(0, 1), mask.T
        flips = tuple(np.flatnonzero(rng.random(2) < 0.5).tolist())
        patch, mask = np.flip(patch, flips), np.flip(mask, flips)
        for _ in range(30):
            corner = [side.start + round(rng.normal() * 1.5 * max(mask.shape)) for side in box]
            place = tuple(slice(c, c + n) for c, n in zip(corner, mask.shape, strict=True))
            if min(corner) < 0 or labels[place].shape != mask.shape:
                continue
            if 0.01 < np.mean(labels[place][mask] != 0) < 0.2:
                alpha = cv2.GaussianBlur(np.pad(mask, 1).astype(np.float32), (3, 3), 0.6)
                alpha = alpha[1:-1, 1:-1, None]
                pixels[place] = np.rint(alpha * patch + (1 - alpha) * pixels[place])
                labels[place][mask] = count = count + 1
                break
    return Lesson(pixels, labels, lesson.name)
