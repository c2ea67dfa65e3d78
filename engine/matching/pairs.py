"""Points of a posed model, each paired with the nearest edge that faces the same way.

The pairs are one flat float32 table, with a row of fixed length for each quantity. The compiler
can then see that rows do not overlap, and vectorizes the loops.
"""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, i32, inlined, step, unsigned
from shapestream.engine.matching import edges as mark
from shapestream.engine.matching.edges import DIRECTIONS, INDEX_MASK, Edges, octant

MOST = 520
# Where each row begins: the model's point and tangent; the posed point, its normal and the length
# that it stands for; the gap to its edge, or FAR; that edge's mark and normal; and spare room.
U, V, DU, DV, X, Y, NX, NY, LENGTH, GAP, MARK, EDGE_NX, EDGE_NY, SPARE = range(0, 14 * MOST, MOST)
TABLE = SPARE + 11 * MOST
FAR = f32(1e9)

_COS, _SIN = (f(np.arange(256) * np.pi / 128).astype(np.float32) for f in (np.cos, np.sin))


@step
def sample(model: Array, wanted: int, pairs: Array) -> tuple[int, int]:
    """Take at most `wanted` of a model's points. Returns their count and the stride."""
    stride, count = -(-len(model) // wanted), 0
    for m in range(stride // 2, len(model), stride):
        direction = unsigned(model[unsigned(m), 2] & 255)
        pairs[unsigned(U + count)], pairs[unsigned(V + count)] = (
            model[unsigned(m), 0],
            model[unsigned(m), 1],
        )
        pairs[unsigned(DU + count)], pairs[unsigned(DV + count)] = -_SIN[direction], _COS[direction]
        count += 1
    return count, stride


@inlined
def _slide(marks: Array, i: int, x: float, y: float, farthest: int) -> int:
    """From a mark, along its ring towards the foot of a point."""
    k = unsigned(i)
    along = (y - marks[k, mark.Y]) * marks[k, mark.NX] - (x - marks[k, mark.X]) * marks[k, mark.NY]
    steps = along * marks[k, mark.PER_LENGTH]
    steps = steps if steps > -farthest else f32(-farthest)  # written so, NaN stays in bounds too
    steps = steps if steps < farthest else f32(farthest)
    return i + i32(steps + f32(farthest + 0.5)) - farthest


@step
def pair(pairs: Array, count: int, spacing: float, pose: Array, edges: Edges) -> None:
    """Pose the sampled points, which lie `spacing` apart in the model, and find their edges."""
    a, b, c = f32(pose[0, 0]), f32(pose[0, 1]), f32(pose[0, 2])
    d, e, f = f32(pose[1, 0]), f32(pose[1, 1]), f32(pose[1, 2])
    g, h, w = f32(pose[2, 0]), f32(pose[2, 1]), f32(pose[2, 2])
    handed = f32(1 if a * e > b * d else -1)
    left, top, scale = f32(edges.left), f32(edges.top), f32(1 / edges.cell)
    side, last = i32(len(edges.nearest)), f32(len(edges.nearest) - 1)
    for k in range(count):
        u, v, du, dv = pairs[U + k], pairs[V + k], pairs[DU + k], pairs[DV + k]
        depth = f32(1) / (g * u + h * v + w)
        x, y, receding = (a * u + b * v + c) * depth, (d * u + e * v + f) * depth, g * du + h * dv
        nx = handed * (d * du + e * dv - y * receding) * depth
        ny = -handed * (a * du + b * dv - x * receding) * depth
        stretch = math.sqrt(nx * nx + ny * ny)
        pairs[X + k], pairs[Y + k], pairs[LENGTH + k] = x, y, stretch * f32(spacing)
        pairs[NX + k], pairs[NY + k] = nx / stretch, ny / stretch
        # No edge is entered in the outermost cells. The comparisons send NaN there too.
        column, row = (x - left) * scale, (y - top) * scale
        column = column if (column > 0) & (column < last) else f32(0)
        row = row if (row > 0) & (row < last) else f32(0)
        direction = i32(octant(nx, ny) + f32(0.5)) & (DIRECTIONS - 1)
        pairs[MARK + k] = i32((i32(row) * side + i32(column)) * DIRECTIONS + direction)

    # Short loops without branches, so that the memory reads of many points overlap.
    marks, nearest = edges.marks, edges.nearest.flat
    for k in range(count):
        i = nearest[unsigned(i32(pairs[MARK + k]))] & INDEX_MASK
        pairs[MARK + k] = _slide(marks, i, pairs[X + k], pairs[Y + k], 8)
    for k in range(count):
        pairs[MARK + k] = _slide(marks, i32(pairs[MARK + k]), pairs[X + k], pairs[Y + k], 3)
    for k in range(count):
        j = unsigned(i32(pairs[MARK + k]))
        nx, ny, length = marks[j, mark.NX], marks[j, mark.NY], marks[j, mark.LENGTH]
        dx, dy = pairs[X + k] - marks[j, mark.X], pairs[Y + k] - marks[j, mark.Y]
        gap, facing = dx * nx + dy * ny, pairs[NX + k] * nx + pairs[NY + k] * ny > f32(0.7)
        beside = dx * dx + dy * dy < f32(2) * (gap * gap + length * length)
        pairs[GAP + k] = gap if facing & beside & (length > 0) else FAR
        pairs[EDGE_NX + k], pairs[EDGE_NY + k] = nx, ny
