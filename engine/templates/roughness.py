"""How ragged an object's edge is: detail too fine for the template, read from the picture."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from shapestream.common.arrays import Array
from shapestream.engine.templates.warps import normals

_ACROSS = np.linspace(-0.08, 0.08, 13)  # where the edge is sought, in square roots of the area
_AT_ONCE = 512  # objects


def roughness(gray: Array, outlines: Array, areas: Array) -> Array:
    """The mean distance of each edge from its own smoothed course, over the root of its area."""
    sizes = np.sqrt(areas)[:, None, None]
    batches = (np.s_[start : start + _AT_ONCE] for start in range(0, len(areas), _AT_ONCE))
    return np.concatenate([_of_batch(gray, outlines[b], sizes[b]) for b in batches])


def _of_batch(gray: Array, outlines: Array, sizes: Array) -> Array:
    corners = _smooth(outlines, 1.0)
    points = np.stack([corners, (corners + np.roll(corners, -1, axis=1)) / 2], axis=2)
    points = points.reshape(len(corners), -1, 2)
    outward = normals(points)
    places = points[:, None] + (outward * sizes)[:, None] * _ACROSS[:, None, None]
    rows_and_columns = places[..., 1], places[..., 0]
    profiles = map_coordinates(gray, rows_and_columns, np.float32, order=1, mode="nearest")
    slopes = np.diff(profiles, axis=1)
    # Only slopes that run the same way as the object's own contrast belong to its edge.
    weights = (slopes * np.sign(slopes.sum(axis=(1, 2), keepdims=True))).clip(0) ** 2 + 1e-6
    offsets = (_ACROSS[1:] + _ACROSS[:-1]) / 2 @ weights / weights.sum(axis=1)
    edge = points + outward * sizes * offsets[..., None]
    course = _smooth(edge, 2.5)
    course = 2 * course - _smooth(course, 2.5)  # undoes the shrinking
    return np.abs(((_smooth(edge, 0.8) - course) * outward / sizes).sum(axis=2)).mean(axis=1)


def _smooth(outlines: Array, points: float) -> Array:
    return gaussian_filter1d(outlines, points, axis=1, mode="wrap")
