"""The outlines around one blob, arranged so that a nearest edge is found in constant time."""

import math
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, inlined, kernel, step, unsigned

DIRECTIONS = 8
INDEX_MASK = (1 << 22) - 1
OVERLAP = 12
"""Each ring's marks run on this far past both of its ends, so that walking along it never wraps."""

# The columns of a mark. Its LENGTH is 0 if it is no evidence. Its RUN is the length of the straight
# edge that it lies on. Its POINT counts from the blob's first.
X, Y, NX, NY, PER_LENGTH, LENGTH, RUN, POINT = range(8)

_NO_EDGE = (1 << 30) + OVERLAP  # far away, and the index of a mark that is no evidence
_REACH = 2  # cells
_STRAIGHT = 0.12  # radians between normals


class Edges(NamedTuple):
    marks: Array
    """(n, 8) float32: the points of the rings nearby."""
    nearest: Array
    """(side, side, directions): in its low bits, the nearest mark whose normal runs that way."""
    covered: Array
    """(side, side): where the blob or the frame's edge would hide a part."""
    left: float
    top: float
    cell: float
    own: Array
    """(n, 4): the blob's own points, which alone count as explained."""
    own_lengths: Array


@inlined
def octant(nx: float, ny: float) -> float:
    """A direction in eighths of a turn, from 2 to 10. Around a diamond, which is close enough."""
    turn = f32(2) * ny / (abs(nx) + abs(ny) + f32(1e-20))
    return f32(8) + turn if nx >= 0 else f32(4) - turn


@step
def _measure_runs(ring: Array) -> None:
    """Cut a ring into runs of one direction."""
    count, start, sharpest = len(ring), 0, 2.0
    for k in range(count):  # start at a corner, or the run over the seam would count twice
        agreement = ring[k, NX] * ring[k - 2, NX] + ring[k, NY] * ring[k - 2, NY]
        if agreement < sharpest:
            start, sharpest = k, agreement
    run, nx, ny, length = start - count, 0.0, 0.0, 0.0
    for k in range(start - count, start + 1):
        if k == start or abs(ring[k, NX] * ny - ring[k, NY] * nx) > _STRAIGHT * (k - run):
            for earlier in range(run, k):
                ring[earlier, RUN] = length
            run, nx, ny, length = k, 0.0, 0.0, 0.0
        nx, ny, length = nx + ring[k, NX], ny + ring[k, NY], length + ring[k, LENGTH] + 1e-9


@step
def _enter(edges: Edges, first: int, end: int) -> None:
    """Enter a ring's marks in the cells near them, and mark where it crosses each row's middle."""
    marks, nearest, covered, side = edges.marks, edges.nearest, edges.covered, len(edges.covered)
    scale, since = 1 / edges.cell, edges.cell
    last_row = math.floor((marks[end - 1, Y] - edges.top) * scale + 0.5)
    for i in range(first, end):
        x, y = (marks[i, X] - edges.left) * scale, (marks[i, Y] - edges.top) * scale
        row = math.floor(y + 0.5)
        if x + 0.5 < side:
            for crossed in range(max(min(row, last_row), 0), min(max(row, last_row), side)):
                covered[crossed, max(int(x + 0.5), 0)] ^= True
        last_row = row
        since += marks[i, LENGTH]
        inside = min(x, y) >= _REACH + 1 and max(x, y) < side - _REACH - 1
        if marks[i, LENGTH] == 0 or since < 0.5 * edges.cell or not inside:
            continue
        since = 0.0
        below = unsigned(int(octant(marks[i, NX], marks[i, NY])) % DIRECTIONS)
        above = unsigned((int(below) + 1) % DIRECTIONS)
        for down in range(-_REACH, _REACH + 1):
            for across in range(-_REACH, _REACH + 1):
                row, column = int(y) + down, int(x) + across
                entry = int(32 * ((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2)) << 22 | i
                r, c = unsigned(row), unsigned(column)
                nearest[r, c, below] = min(nearest[r, c, below], entry)
                nearest[r, c, above] = min(nearest[r, c, above], entry)


@inlined
def _box(points: Array, first: int, end: int) -> tuple[float, float, float, float]:
    left = right = points[first, 0]
    top = bottom = points[first, 1]
    for i in range(first, end):
        left, right = min(left, points[i, 0]), max(right, points[i, 0])
        top, bottom = min(top, points[i, 1]), max(bottom, points[i, 1])
    return left, top, right, bottom


@kernel
def edges_around(
    points: Array, lengths: Array, starts: Array, first: int, end: int, bounds: Array
) -> Edges:
    """For the blob whose points run from `first` to `end`. Anything beyond `bounds` is covered."""
    left, top, right, bottom = _box(points, first, end)
    perimeter = 0.0
    for i in range(first, end):
        perimeter += lengths[i]
    # The margin takes in pieces of the same part that came apart from the blob.
    extent = 1.6 * max(right - left, bottom - top) + 1e-9
    side = int(64 * min(math.sqrt(max(perimeter / (3.5 * extent), 1)), 2.5))
    left, top, cell = (left + right - extent) / 2, (top + bottom - extent) / 2, extent / side

    marks = np.empty((len(points) + (2 * len(starts) + 1) * OVERLAP, 8), np.float32)
    nearest = np.full((side, side, DIRECTIONS), _NO_EDGE, np.int32)
    covered = np.zeros((side, side), np.bool_)
    edges = Edges(marks, nearest, covered, left, top, cell, points[first:end], lengths[first:end])
    used = 2 * OVERLAP
    marks[:used] = 0
    for ring in range(len(starts) - 1):
        base, count = starts[ring], starts[ring + 1] - starts[ring]
        x0, y0, x1, y1 = _box(points, base, base + count)
        if x1 < left or y1 < top or x0 > left + extent or y0 > top + extent:
            continue
        used += OVERLAP
        for k in range(count):
            for column in range(4):
                marks[used + k, column] = points[base + k, column]
            length = lengths[base + k]
            marks[used + k, LENGTH], marks[used + k, POINT] = length, base + k - first
            marks[used + k, PER_LENGTH] = 1 / length if length else 0
        _measure_runs(marks[used : used + count])
        for k in range(OVERLAP):
            for column in range(8):
                marks[used + count + k, column] = marks[used + k, column]
                marks[used - 1 - k, column] = marks[used + count - 1 - k, column]
        _enter(edges, used, used + count)
        used += count + OVERLAP

    for row in range(side):
        inside, y = False, top + (row + 0.5) * cell
        framed = bounds[1] + cell / 2 < y < bounds[3] - cell / 2
        low, high = (bounds[0] - left) / cell, (bounds[2] - left) / cell - 1
        for column in range(side):
            inside ^= covered[row, column]
            covered[row, column] = inside | (not framed) | (column <= low) | (column >= high)
    return edges
