"""Fit a model to a blob's edges by point-to-line ICP."""

import math

from shapestream.common.arrays import Array
from shapestream.engine.cholesky import factor, solve
from shapestream.engine.kernel import f32, inlined, step, unsigned
from shapestream.engine.matching.edges import Edges
from shapestream.engine.matching.pairs import (
    EDGE_NX,
    EDGE_NY,
    FAR,
    GAP,
    LENGTH,
    MOST,
    NX,
    NY,
    SPARE,
    X,
    Y,
    pair,
)

# How many parameters a pose may change. One is a uniform offset of the outline along its normals,
# which takes up what threshold, blur and shadow add, and would otherwise bend the scale.
RIGID, AFFINE, PERSPECTIVE = 5, 7, 9

NEAR = 0.02
"""An edge farther than this share of its size from the model is no evidence for it."""

_WEIGHT, _SLOPES = SPARE, SPARE + MOST  # a row of slopes for each parameter, then one of gaps


@step
def _slopes(pairs: Array, count: int, pose: Array, size: float) -> None:
    """How each weighted gap changes with each parameter of a small move about the origin."""
    x, y, scale = f32(pose[0, 2] / pose[2, 2]), f32(pose[1, 2] / pose[2, 2]), f32(1 / size)
    for k in range(count):
        u, v, weight = (pairs[X + k] - x) * scale, (pairs[Y + k] - y) * scale, pairs[_WEIGHT + k]
        nx, ny = weight * pairs[EDGE_NX + k], weight * pairs[EDGE_NY + k]
        outward, at = nx * u + ny * v, _SLOPES + k
        pairs[at], pairs[at + MOST], pairs[at + 2 * MOST] = nx, ny, weight
        pairs[at + 3 * MOST], pairs[at + 4 * MOST] = outward, ny * u - nx * v
        pairs[at + 5 * MOST], pairs[at + 6 * MOST] = nx * u - ny * v, nx * v + ny * u
        pairs[at + 7 * MOST], pairs[at + 8 * MOST] = outward * u, outward * v


@inlined
def _product(pairs: Array, count: int, i: int, j: int) -> float:
    first, second, total = unsigned(_SLOPES + i * MOST), unsigned(_SLOPES + j * MOST), f32(0)
    for k in range(unsigned(count)):
        total += pairs[first + k] * pairs[second + k]
    return total


@step
def _normal_matrix(pairs: Array, count: int, freedom: int, normal: Array) -> None:
    for i in range(freedom):
        for j in range(i + 1):
            normal[i, j] = _product(pairs, count, i, j)


@step
def align(
    pairs: Array,
    count: int,
    spacing: float,
    pose: Array,
    edges: Edges,
    size: float,
    freedom: int,
    rounds: int,
    room: Array,
) -> tuple[float, float]:
    """Improve a (3, 3) pose in place. `room` is (10, 9).

    Returns the offset, and how much outline lay close to an edge before the last move.
    """
    normal, move = room[:9], room[9]
    offset = support = 0.0
    near = scale = NEAR * size
    for _ in range(rounds):
        pair(pairs, count, spacing, pose, edges)
        spread = total = close = f32(0)
        for k in range(count):
            gap = pairs[GAP + k] + f32(offset)
            root = f32(1) / (f32(1) + (gap * f32(1 / scale)) ** 2)  # of Geman-McClure's weight
            root = root if pairs[GAP + k] < FAR else f32(0)
            pairs[_WEIGHT + k], pairs[_SLOPES + 9 * MOST + k] = root, root * gap
            total += root * root
            spread += root * root * abs(gap)
            close += pairs[LENGTH + k] / (f32(1) + abs(gap) * f32(4 / near))
        support = close
        if not total > 0.08 * count:
            break
        scale = min(max(3 * spread / total, 0.3), near)

        _slopes(pairs, count, pose, size)
        _normal_matrix(pairs, count, freedom, normal)
        for i in range(9):
            move[i] = -_product(pairs, count, i, 9) if i < freedom else 0
            normal[i, i] += 1e-5 * total  # what the edges leave open, such as a disc's turn, stays
        normal[2, 2] += 0.05 * total
        move[2] -= 0.05 * total * offset
        factor(normal, freedom)
        solve(normal, move, freedom)

        offset = min(max(offset + move[2], -0.25 * near - 0.3), 0.25 * near + 0.3)
        _apply(move, pose, size)
        moved = 0.0
        for i in range(freedom):
            moved += abs(move[i])
        if moved < 0.1 and scale < 0.5 * near:
            break
    return offset, support


@inlined
def _apply(move: Array, pose: Array, size: float) -> None:
    x, y = pose[0, 2] / pose[2, 2], pose[1, 2] / pose[2, 2]
    for column in range(3):
        w = pose[2, column]
        u, v = (pose[0, column] - x * w) / size, (pose[1, column] - y * w) / size
        du = move[0] * w + (move[3] + move[5]) * u + (move[6] - move[4]) * v
        dv = move[1] * w + (move[3] - move[5]) * v + (move[6] + move[4]) * u
        dw = -(move[7] * u + move[8] * v) / size
        pose[0, column] += du + x * dw
        pose[1, column] += dv + y * dw
        pose[2, column] += dw


@step
def looseness(
    pairs: Array, count: int, pose: Array, size: float, freedom: int, gap: float, room: Array
) -> float:
    """How far a paired outline can move for each unit that its part within `gap` of an edge does.

    About 1 for a part in full view, and large where what is seen leaves the pose open.
    """
    normal, column = room[:9], room[9]
    for k in range(count):
        # An edge's own ends turn a corner, and their normals would pin what its length does not.
        before, after = pairs[GAP + (k - 1) % count], pairs[GAP + (k + 1) % count]
        pairs[_WEIGHT + k] = max(abs(before), abs(pairs[GAP + k]), abs(after)) < gap
    _slopes(pairs, count, pose, size)
    _normal_matrix(pairs, count, freedom, normal)
    for i in range(freedom):
        normal[i, i] += 1e-5 * count
    normal[2, 2] = 1e9  # the offset is no part of the pose
    factor(normal, freedom)

    for k in range(count):
        pairs[_WEIGHT + k], pairs[EDGE_NX + k], pairs[EDGE_NY + k] = 1, pairs[NX + k], pairs[NY + k]
    _slopes(pairs, count, pose, size)
    trace = 0.0
    for i in range(freedom):
        for j in range(freedom):
            column[j] = _product(pairs, count, i, j)
        solve(normal, column, freedom)
        trace += column[i]
    return math.sqrt(trace / (freedom - 1))
