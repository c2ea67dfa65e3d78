"""The outlines around one blob, arranged so that a nearest edge is found in constant time."""

import math
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import inlined, kernel
from shapestream.engine.outlines.scene import Scene

DIRECTIONS = 8
INDEX_MASK = (1 << 22) - 1
EMPTY = (1 << 31) - 1
_REACH = 2  # cells
_STRAIGHT = 0.12  # radians between normals
_EDGE_WORTH = 0.25
"""A straight edge, however long, is worth no more than this many sizes of curved outline."""


class Edges(NamedTuple):
    points: Array
    lengths: Array
    starts: Array
    ring_of: Array
    detail: Array
    """For each point, up to 1: how much a match there says. A long straight edge says little."""
    nearest: Array
    """(side, side, directions): in its low bits, the nearest point whose normal runs that way."""
    covered: Array
    """(side, side): where a part could lie unseen, because the blob or the frame's edge hides it."""
    left: float
    top: float
    cell: float
    size: float
    """The blob's."""
    first: int
    end: int
    """The blob's own points, which alone count as explained."""


def edges_around(scene: Scene, blob: int, bounds: Array) -> Edges:
    """`bounds` is the frame's left, top, right and bottom."""
    span = scene.span(blob)
    first, end = int(span.start), int(span.stop)
    points, lengths, starts, size = (
        scene.points,
        scene.lengths,
        scene.starts,
        float(scene.sizes[blob]),
    )
    grid = _rasterize(points, lengths, starts, first, end, size, bounds, blob == scene.fragments)
    return Edges(points, lengths, starts, *grid, size, first, end)


@inlined
def _rate_detail(
    points: Array, lengths: Array, first: int, end: int, size: float, detail: Array
) -> None:
    """Cut a ring into runs of one direction, and share each run's worth among its points."""
    count, start, sharpest = end - first, 0, 2.0
    for k in range(count):  # start at a corner, or the run over the seam would count twice
        i, j = first + k, first + (k + 2 if k + 2 < count else k + 2 - count)
        agreement = points[i, 2] * points[j, 2] + points[i, 3] * points[j, 3]
        if agreement < sharpest:
            start, sharpest = k, agreement
    run, nx, ny, length = 0, 0.0, 0.0, 0.0
    for k in range(count + 1):
        i = first + (start + k) % count
        across = points[i, 2] * ny - points[i, 3] * nx
        if k == count or abs(across) > _STRAIGHT * (k - run):
            for earlier in range(run, k):
                detail[first + (start + earlier) % count] = min(_EDGE_WORTH * size / length, 1)
            run, nx, ny, length = k, 0.0, 0.0, 0.0
        nx, ny, length = nx + points[i, 2], ny + points[i, 3], length + lengths[i] + 1e-9


@kernel
def _rasterize(
    points: Array,
    lengths: Array,
    starts: Array,
    first: int,
    end: int,
    size: float,
    bounds: Array,
    hollow: bool,
) -> tuple[Array, Array, Array, Array, float, float, float]:
    left = top = math.inf
    right = bottom = -math.inf
    perimeter = 0.0
    for i in range(first, end):
        left, right = min(left, points[i, 0]), max(right, points[i, 0])
        top, bottom = min(top, points[i, 1]), max(bottom, points[i, 1])
        perimeter += lengths[i]
    # The margin takes in pieces of the same part that came apart from the blob.
    extent = 1.6 * max(right - left, bottom - top) + 1e-9
    side = int(64 * min(math.sqrt(max(perimeter / (3.5 * extent), 1)), 2.5))
    cell = extent / side
    left, top = (left + right - extent) / 2, (top + bottom - extent) / 2

    ring_of, detail = np.empty(len(points), np.int32), np.empty(len(points), np.float32)
    nearest = np.full((side, side, DIRECTIONS), EMPTY, np.int32)
    covered = np.zeros((side, side), np.bool_)
    for ring in range(len(starts) - 1):
        _rate_detail(points, lengths, starts[ring], starts[ring + 1], size, detail)
        last, since = starts[ring + 1] - 1, cell
        for i in range(starts[ring], starts[ring + 1]):
            ring_of[i] = ring
            x, y = (points[i, 0] - left) / cell, (points[i, 1] - top) / cell
            # Mark where the ring crosses the middle of a row; a running parity fills it below.
            row, last_row = math.floor(y + 0.5), math.floor((points[last, 1] - top) / cell + 0.5)
            last = i
            if x + 0.5 < side:
                for crossed in range(max(min(row, last_row), 0), min(max(row, last_row), side)):
                    covered[crossed, max(int(x + 0.5), 0)] ^= True
            since += lengths[i]
            if lengths[i] == 0 or since < 0.5 * cell or not (0 <= x < side and 0 <= y < side):
                continue
            since = 0.0
            turn = math.atan2(points[i, 3], points[i, 2]) * (DIRECTIONS / 2 / math.pi) + DIRECTIONS
            below, above = int(turn) % DIRECTIONS, (int(turn) + 1) % DIRECTIONS
            for row in range(max(int(y) - _REACH, 0), min(int(y) + _REACH + 1, side)):
                for column in range(max(int(x) - _REACH, 0), min(int(x) + _REACH + 1, side)):
                    distance = (column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2
                    entry = int(32 * distance) << 22 | i
                    nearest[row, column, below] = min(nearest[row, column, below], entry)
                    nearest[row, column, above] = min(nearest[row, column, above], entry)

    for row in range(side):
        inside, y = False, top + (row + 0.5) * cell
        for column in range(side):
            inside ^= covered[row, column]
            x = left + (column + 0.5) * cell
            framed = bounds[0] + cell / 2 < x < bounds[2] - cell / 2
            framed &= bounds[1] + cell / 2 < y < bounds[3] - cell / 2
            covered[row, column] = inside or hollow or not framed
    return ring_of, detail, nearest, covered, left, top, cell
