"""Labels for pictures without masks: the objects that stand apart."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.engine.templates.contrast import standing_out
from shapestream.engine.templates.lessons import UNKNOWN, Lesson, object_masks
from shapestream.engine.templates.shape_learning import mask_outline, misfits

_LEAST_AREA = 20  # pixels
_DEBRIS, _SMALLEST, _LARGEST = 0.2, 0.45, 1.6  # as shares of the typical area
_BINS = np.arange(0, 19, 0.05)  # of log area


def label_loners(pictures: Sequence[Array], rng: np.random.Generator) -> list[Lesson]:
    """Blobs of the usual size and shape are objects. Clumps and doubtful pixels are UNKNOWN."""
    blobs = [_blobs(pixels) for pixels in pictures]
    votes = np.array([_size_votes(areas[whole]) for _, _, areas, whole in blobs])
    lessons = []
    for pixels, (labels, faint, areas, whole), own in zip(pictures, blobs, votes, strict=True):
        sizes = areas / np.exp(_BINS[np.argmax(own + votes.mean(axis=0))])
        single = whole & (sizes > _SMALLEST) & (sizes < _LARGEST)
        names = np.where(single, single.cumsum(), np.where(sizes < _DEBRIS, 0, UNKNOWN))
        names[0] = 0
        labelled = names.astype(np.int32)[labels]
        near = np.ones((5, 5), np.uint8)
        doubtful = cv2.dilate((labelled == UNKNOWN).view(np.uint8), near) | faint
        settled = cv2.dilate(((labels > 0) & (labelled >= 0)).view(np.uint8), near)
        labelled[(doubtful > settled) & (labels == 0)] = UNKNOWN
        lessons.append(Lesson(pixels, labelled))
    _doubt_odd_shapes(lessons, rng)
    return [lesson for lesson in lessons if lesson.labels.max() > 0]


def _blobs(pixels: Array) -> tuple[Array, Array, Array, Array]:
    """Their labels, a mask of what nearly stands out, their areas, and which are off the border."""
    lifted = standing_out(pixels)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((lifted > 1).view(np.uint8))
    corners, ends, areas = stats[:, :2], stats[:, :2] + stats[:, 2:4], stats[:, 4]
    whole = (corners > 0).all(axis=1) & (ends < labels.shape[::-1]).all(axis=1)
    whole[0] = False
    return labels, (lifted > 0.55).view(np.uint8), areas, whole & (areas >= _LEAST_AREA)


def _size_votes(areas: Array) -> Array:
    """Debris is the most numerous and clumps are the largest, so a blob votes with its width."""
    votes, _ = np.histogram(np.log(areas), _BINS, weights=np.sqrt(areas))
    return ndimage.gaussian_filter1d(votes, 4)


def _doubt_odd_shapes(lessons: Sequence[Lesson], rng: np.random.Generator) -> None:
    """Two small objects that touch can have the area of one, but not its shape."""
    found = [
        (each.labels[box], mask) for each in lessons for box, mask in object_masks(each.labels)
    ]
    if not found:
        raise BadInput("no object stands apart in these pictures; give masks, or one outline")
    costs = misfits([mask_outline(mask) for _, mask in found], rng)
    for (window, mask), odd in zip(found, costs > 2.5 * np.median(costs) + 0.01, strict=True):
        if odd:
            window[mask] = UNKNOWN
