"""Surface patches to keys: what lies within a ball, described in its own principal axes.

A key holds the patch's moments up to degree 3, which are entries of its PIM matrix. Unlike a 3L
fit, they need no oriented normals, which a noisy scan of a thin part cannot give.
"""

from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel
from shapestream.engine.solids.surface import Surface

KEY_BYTES = 16

_RADIUS = 0.9
_MODEL_PATCHES = 512
_QUERY_PATCHES = 144
_QUERY_SCALES = (0.93, 1.0, 1.08, 1.17, 1.27, 1.39, 1.53)
"""A part of an object has another radius than the whole, mostly a smaller one."""

_CUBICS = np.array([(a, b, c) for a in range(3) for b in range(a, 3) for c in range(b, 3)])[1:]
"""All but the first, along the thinnest axis."""

_TURNS = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])
"""Principal axes have no sign, so a query asks in each of these ways."""

_KEY_UNITS = np.array([250] * 3 + [500] * 3 + [5000] * len(_CUBICS))


class Patches(NamedTuple):
    keys: Array
    """(n, KEY_BYTES) int8. The last byte, the region tree's kind, is 0."""
    frames: Array
    """(n, 3, 4) float32: each patch's own coordinates to its surface's."""


def model_patches(surface: Surface) -> Patches:
    return _patches(surface, _spread_out(surface.points, _MODEL_PATCHES), _RADIUS, _TURNS[:1])


def query_patches(surface: Surface) -> Patches:
    """Shaped (patches, ways, ...): each patch is asked at several scales and turns."""
    centers = _spread_out(surface.points, _QUERY_PATCHES)
    each = [_patches(surface, centers, _RADIUS * scale, _TURNS) for scale in _QUERY_SCALES]
    return Patches(
        np.hstack([keys.reshape(len(centers), -1, KEY_BYTES) for keys, _ in each]),
        np.hstack([frames.reshape(len(centers), -1, 3, 4) for _, frames in each]),
    )


def _patches(surface: Surface, centers: Array, radius: float, turns: Array) -> Patches:
    columns = np.ascontiguousarray(np.vstack([surface.points.T, surface.areas]), np.float32)
    middles, drifts, seconds, thirds = _moments(columns, centers, radius)
    variances, axes = np.linalg.eigh(seconds)
    axes[:, :, 0] *= np.linalg.det(axes)[:, None]
    for _ in range(3):
        thirds = np.einsum("nabc,nai->nbci", thirds, axes)
    cubics = thirds[:, *_CUBICS.T]
    values = np.hstack([(drifts[:, None] @ axes)[:, 0], np.sqrt(variances.clip(0)) - 0.25, cubics])
    signs = np.hstack([turns, np.ones(turns.shape), turns[:, _CUBICS].prod(axis=2)])
    keys = np.zeros((len(centers), len(turns), KEY_BYTES), np.int8)
    keys[..., :-1] = np.rint(values[:, None] * signs * _KEY_UNITS).clip(-127, 127)
    frames = np.empty((len(centers), len(turns), 3, 4), np.float32)
    frames[..., :3], frames[..., 3] = radius * axes[:, None] * turns[:, None], middles[:, None]
    return Patches(keys.reshape(-1, KEY_BYTES), frames.reshape(-1, 3, 4))


@kernel
def _spread_out(points: Array, count: int) -> Array:
    """Points of which each is the farthest from those before it."""
    count = min(count, len(points))
    chosen, apart, place = np.empty((count, 3)), np.full(len(points), np.inf), 0
    for turn in range(count):
        x, y, z = points[place, 0], points[place, 1], points[place, 2]
        chosen[turn, 0], chosen[turn, 1], chosen[turn, 2] = x, y, z
        farthest = -1.0
        for i in range(len(points)):
            squared = (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2
            apart[i] = min(apart[i], squared)
            if apart[i] > farthest:
                farthest, place = apart[i], i
    return chosen


@kernel
def _moments(columns: Array, centers: Array, radius: float) -> tuple[Array, Array, Array, Array]:
    """Each ball's centroid; then, in radii, its drift from the center and its central moments.

    Weights fade to nothing at the rim, so that a small change of center changes little.
    """
    count = columns.shape[1]
    middles, drifts = np.empty((len(centers), 3)), np.empty((len(centers), 3))
    seconds, thirds = np.empty((len(centers), 3, 3)), np.empty((len(centers), 3, 3, 3))
    local, weights = np.empty((3, count), np.float32), np.empty(count, np.float32)
    scale, one, zero = np.float32(1 / radius), np.float32(1), np.float32(0)
    for patch in range(len(centers)):
        for a in range(3):
            center = np.float32(centers[patch, a])
            for i in range(count):
                local[a, i] = (columns[a, i] - center) * scale
        total = zero
        for i in range(count):
            squared = local[0, i] * local[0, i] + local[1, i] * local[1, i]
            weights[i] = columns[3, i] * max(one - squared - local[2, i] * local[2, i], zero)
            total += weights[i]
        for a in range(3):
            drift = zero
            for i in range(count):
                drift += weights[i] * local[a, i]
            drift /= total
            for i in range(count):
                local[a, i] -= drift
            drifts[patch, a], middles[patch, a] = drift, centers[patch, a] + radius * drift
        for a in range(3):
            for b in range(a + 1):
                second = x = y = z = zero
                for i in range(count):
                    term = weights[i] * local[a, i] * local[b, i]
                    second += term
                    x, y, z = x + term * local[0, i], y + term * local[1, i], z + term * local[2, i]
                seconds[patch, a, b] = seconds[patch, b, a] = second / total
                for c, third in enumerate((x, y, z)):
                    thirds[patch, a, b, c] = thirds[patch, b, a, c] = third / total
    return middles, drifts, seconds, thirds
