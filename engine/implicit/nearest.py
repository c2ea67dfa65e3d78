"""Nearest points by exhaustive search, which beats a tree up to a few thousand points."""

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel


def nearest(points: Array, queries: Array) -> Array:
    """For each of (..., dimension) queries, the index of the nearest of (n, dimension) points."""
    columns = np.zeros((3, len(points)), np.float32)
    columns[: points.shape[1]] = points.T
    flat = np.ascontiguousarray(queries.reshape(-1, points.shape[1]), np.float32)
    return _nearest(columns, flat, (1 << len(points).bit_length()) - 1).reshape(queries.shape[:-1])


@kernel
def _nearest(columns: Array, queries: Array, index_bits: int) -> Array:
    """Positive floats sort as their bits do. With its index in a distance's last bits, the search
    is a plain minimum of integers, which vectorizes."""
    xs, ys, zs = columns[0], columns[1], columns[2]
    found, squares = np.empty(len(queries), np.int32), np.empty(len(xs), np.float32)
    bits, distance_bits = squares.view(np.int32), np.int32(~index_bits)
    for query in range(len(queries)):
        x, y = queries[query, 0], queries[query, 1]
        z = queries[query, 2] if queries.shape[1] == 3 else np.float32(0)
        for i in range(len(xs)):
            dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
            squares[i] = dx * dx + dy * dy + dz * dz
        least = np.int32(2**31 - 1)
        for i in range(len(xs)):
            least = min(least, np.int32((bits[i] & distance_bits) | np.int32(i)))
        found[query] = least & index_bits
    return found
