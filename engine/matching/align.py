"""Fit a model to a blob's edges by point-to-line ICP, and weigh the evidence for the result."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine import cholesky
from shapestream.engine.kernel import inlined, kernel
from shapestream.engine.matching.edges import DIRECTIONS, EMPTY, INDEX_MASK, Edges

# How many parameters a pose may change. One is a uniform offset of the outline along its normals,
# which takes up what threshold, blur and shadow add, and would otherwise bend the scale.
RIGID, AFFINE, PERSPECTIVE = 5, 7, 9

NEAR = 0.02
"""An edge farther than this share of the blob's size from the model is no evidence for it."""

# The columns of a table of pairs, which has a row for each model point in use.
_X, _Y, _NX, _NY, _GAP, _LENGTH, _INDEX, _COLUMNS = range(8)
# The columns of what `weigh` reports.
MERIT, LENGTH, VISIBLE, COVERED, DETAIL, ERROR, BREAKS, ODD, SQUEEZE, MIRRORED, MEASURES = range(11)

_ROUGH_POINTS = 56
_UNSEEN, _UNSEEN_BUT_COVERED = 0.3, 0.1  # merit lost for each size of outline
_BREAK, _TILTED, _MIRRORED, _IN_PERSPECTIVE = 0.15, 0.8, 0.1, 1.0
_COS = np.cos(np.arange(256) * np.pi / 128)
_SIN = np.sin(np.arange(256) * np.pi / 128)


@kernel
def _pair(model: Array, step: float, stride: int, pose: Array, edges: Edges, pairs: Array) -> int:
    """Pose every `stride`th model point, and find the nearest edge that faces the same way."""
    points, side, rows = edges.points, len(edges.nearest), 0
    handed = 1.0 if pose[0, 0] * pose[1, 1] > pose[0, 1] * pose[1, 0] else -1.0
    for m in range(stride // 2, len(model), stride):
        u, v, direction = float(model[m, 0]), float(model[m, 1]), model[m, 2] & 255
        depth = 1 / (pose[2, 0] * u + pose[2, 1] * v + pose[2, 2])
        x = (pose[0, 0] * u + pose[0, 1] * v + pose[0, 2]) * depth
        y = (pose[1, 0] * u + pose[1, 1] * v + pose[1, 2]) * depth
        du, dv = -_SIN[direction], _COS[direction]
        receding = pose[2, 0] * du + pose[2, 1] * dv
        nx = handed * (pose[1, 0] * du + pose[1, 1] * dv - y * receding) * depth
        ny = -handed * (pose[0, 0] * du + pose[0, 1] * dv - x * receding) * depth
        stretch = math.sqrt(nx * nx + ny * ny)
        nx, ny = nx / stretch, ny / stretch
        pairs[rows, _X], pairs[rows, _Y], pairs[rows, _NX], pairs[rows, _NY] = x, y, nx, ny
        pairs[rows, _GAP], pairs[rows, _LENGTH] = math.inf, stretch * step * stride
        rows += 1

        column, row = (x - edges.left) / edges.cell, (y - edges.top) / edges.cell
        if not (0 <= column < side and 0 <= row < side):
            continue
        # The angle as measured around a diamond is close enough to choose among eight.
        turn = ny / (abs(nx) + abs(ny))
        turn = 4 + turn if nx >= 0 else 2 - turn
        entry = edges.nearest[int(row), int(column), int(2 * turn + 0.5) & (DIRECTIONS - 1)]
        if entry == EMPTY:
            continue
        i = entry & INDEX_MASK
        first, end = edges.starts[edges.ring_of[i]], edges.starts[edges.ring_of[i] + 1]
        spacing, slide = edges.lengths[i], 0.0
        for _ in range(3):
            slide = (
                (y - points[i, 1]) * points[i, 2] - (x - points[i, 0]) * points[i, 3]
            ) / spacing
            if abs(slide) < 0.6:
                break
            i += int(math.floor(min(max(slide, -7.0), 7.0) + 0.5))
            i = i - (end - first) if i >= end else i + (end - first) if i < first else i
        agreement = nx * points[i, 2] + ny * points[i, 3]
        dx, dy = x - points[i, 0], y - points[i, 1]
        gap = dx * points[i, 2] + dy * points[i, 3]
        if (
            agreement > 0.7
            and edges.lengths[i] > 0
            and dx * dx + dy * dy < 2 * (gap**2 + spacing**2)
        ):
            pairs[rows - 1, _NX], pairs[rows - 1, _NY] = points[i, 2], points[i, 3]
            pairs[rows - 1, _GAP], pairs[rows - 1, _INDEX] = gap, i
    return rows


@inlined
def _slopes(pairs: Array, row: int, x: float, y: float, size: float, out: Array) -> None:
    """How a pair's gap changes with each parameter of a small move about (x, y)."""
    u, v = (pairs[row, _X] - x) / size, (pairs[row, _Y] - y) / size
    nx, ny = pairs[row, _NX], pairs[row, _NY]
    outward = nx * u + ny * v
    out[0], out[1], out[2], out[3], out[4] = nx, ny, 1.0, outward, ny * u - nx * v
    out[5], out[6], out[7], out[8] = nx * u - ny * v, nx * v + ny * u, outward * u, outward * v


@kernel
def align(
    model: Array, step: float, pose: Array, edges: Edges, freedom: int, points: int, rounds: int
) -> float:
    """Improve a (3, 3) pose in place, using about `points` of the model. Returns the offset."""
    stride = max(len(model) // points, 1)
    pairs = np.empty((len(model) // stride + 1, _COLUMNS))
    normal, move, slopes = np.empty((9, 9)), np.empty(9), np.empty(9)
    size, offset, scale = edges.size, 0.0, NEAR * edges.size
    for _ in range(rounds):
        rows = _pair(model, step, stride, pose, edges, pairs)
        x, y = pose[0, 2] / pose[2, 2], pose[1, 2] / pose[2, 2]
        normal[:] = 0
        move[:] = 0
        spread = 0.0
        for row in range(rows):
            gap = pairs[row, _GAP] + offset
            if gap < math.inf:
                weight = 1 / (1 + (gap / scale) ** 2) ** 2  # Geman-McClure
                spread += weight * abs(gap)
                _slopes(pairs, row, x, y, size, slopes)
                for i in range(freedom):
                    move[i] -= weight * slopes[i] * gap
                    for j in range(i + 1):
                        normal[i, j] += weight * slopes[i] * slopes[j]
        total = normal[2, 2]
        if total < 0.08 * rows:
            break
        scale = min(max(3 * spread / total, 0.3), NEAR * size)
        for i in range(freedom):
            normal[i, i] += 1e-5 * total  # what the edges leave open, such as a disc's turn, stays
        normal[2, 2] += 0.05 * total
        move[2] -= 0.05 * total * offset
        cholesky.factor(normal, freedom)
        cholesky.solve(normal, move, freedom)

        offset = min(max(offset + move[2], -0.25 * NEAR * size - 0.3), 0.25 * NEAR * size + 0.3)
        for column in range(3):
            w = pose[2, column]
            u, v = (pose[0, column] - x * w) / size, (pose[1, column] - y * w) / size
            du = move[0] * w + (move[3] + move[5]) * u + (move[6] - move[4]) * v
            dv = move[1] * w + (move[3] - move[5]) * v + (move[6] + move[4]) * u
            dw = -(move[7] * u + move[8] * v) / size
            pose[0, column] += du + x * dw
            pose[1, column] += dv + y * dw
            pose[2, column] += dw
        moved = 0.0
        for i in range(freedom):
            moved += abs(move[i])
        if moved < 0.1 and scale < 0.5 * NEAR * size:
            break
    return offset


@inlined
def _stretches(pose: Array) -> tuple[float, float]:
    """The sizes of the linear part's turning and mirroring halves; one is 0 in a rigid pose."""
    a, b = pose[0, 0] - pose[0, 2] * pose[2, 0], pose[0, 1] - pose[0, 2] * pose[2, 1]
    c, d = pose[1, 0] - pose[1, 2] * pose[2, 0], pose[1, 1] - pose[1, 2] * pose[2, 1]
    return math.hypot(a + d, c - b) / 2, math.hypot(a - d, c + b) / 2


@inlined
def _is_junction(model: Array, m: int, edges: Edges, i: int) -> bool:
    """Whether the seen outline turns off sharply at point i while the model runs on past point m.

    That is how a part passes behind something. A wrong part drifts off, or turns off by itself.
    """
    points = edges.points
    first, end = edges.starts[edges.ring_of[i]], edges.starts[edges.ring_of[i] + 1]
    before, after = first + (i - first - 6) % (end - first), first + (i - first + 6) % (end - first)
    if edges.lengths[before] == 0 or edges.lengths[after] == 0:
        return True
    seen_turn = points[before, 2] * points[after, 2] + points[before, 3] * points[after, 3]
    own_turn = _COS[(model[(m + 6) % len(model), 2] - model[m - 6, 2]) & 255]
    return (seen_turn < 0.98 and own_turn > 0.9) or abs(seen_turn - own_turn) > 0.3 > 1 - own_turn


@kernel
def weigh(
    model: Array, step: float, pose: Array, offset: float, edges: Edges, points: int, seen: Array
) -> Array:
    """Measure a posed model, and mark the blob's points that it explains in `seen`, if that has room.

    Merit is a log likelihood ratio, in nats times sizes of outline: each stretch earns the log of
    how much closer it lies than chance would put it, so an exact part outweighs a sloppy whole.
    """
    stride = max(len(model) // points, 1)
    pairs = np.empty((len(model) // stride + 1, _COLUMNS))
    rows = _pair(model, step, stride, pose, edges, pairs)
    near = NEAR * edges.size + 0.5
    noise = 0.05 if stride == 1 else 0.15

    # A wrong outline crosses the right one here and there. Smoothing denies it the credit.
    gaps, reach = np.empty(rows), 3 // stride
    for row in range(rows):
        pairs[row, _GAP] = min(abs(pairs[row, _GAP] + offset), near)
    for row in range(rows):
        total = count = 0.0
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            if pairs[other, _GAP] < near:
                total, count = total + pairs[other, _GAP], count + 1
        gaps[row] = total / count if pairs[row, _GAP] < near else near
    tolerance = near
    for _ in range(4):
        total = count = 1e-9
        for row in range(rows):
            if gaps[row] < tolerance:
                total, count = total + gaps[row], count + 1
        tolerance = min(4 * total / count + 0.3 + 0.001 * edges.size, near)

    report = np.zeros(MEASURES)
    whole = unseen = since = 0.0
    side, limit = len(edges.covered), 0.05 * edges.size
    last = rows - 1
    while last and gaps[last] >= tolerance:
        since += pairs[last, _LENGTH]
        last -= 1
    for row in range(rows):
        length, gap = pairs[row, _LENGTH], gaps[row]
        whole += length
        if gap < tolerance:
            i = int(pairs[row, _INDEX])
            gain = math.log((near + noise) / (gap + noise))
            report[MERIT] += length * edges.detail[i] * gain
            report[DETAIL] += length * edges.detail[i] / edges.size
            report[VISIBLE] += length
            report[ERROR] += length * gap
            if since > limit:
                report[BREAKS] += 1
                if stride == 1:
                    report[ODD] += not _is_junction(model, last, edges, int(pairs[last, _INDEX]))
                    report[ODD] += not _is_junction(model, row, edges, i)
            since, last = 0.0, row
            if len(seen):
                spread = int(length / edges.lengths[i] / 2) + 1
                for j in range(max(i - spread, edges.first), min(i + spread + 1, edges.end)):
                    seen[j - edges.first] = True
        else:
            since += length
            x = (pairs[row, _X] - edges.left) / edges.cell
            y = (pairs[row, _Y] - edges.top) / edges.cell
            if edges.covered[int(min(max(y, 0), side - 1)), int(min(max(x, 0), side - 1))]:
                report[COVERED] += length
            else:
                unseen += length

    turning, mirroring = _stretches(pose)
    squeeze = abs(turning - mirroring) / (turning + mirroring)
    lost = _UNSEEN * unseen + _UNSEEN_BUT_COVERED * report[COVERED]
    report[MERIT] = (report[MERIT] - lost) / edges.size - _BREAK * (report[BREAKS] + report[ODD])
    report[MERIT] -= _TILTED * (min((1 - squeeze) / 0.01, 1) + 1 - squeeze)
    report[MERIT] -= _MIRRORED * (mirroring > turning)
    report[MERIT] -= _IN_PERSPECTIVE * (pose[2, 0] != 0)
    report[ERROR] /= report[VISIBLE] + 1e-9
    report[VISIBLE] /= whole
    report[COVERED] /= whole
    report[LENGTH] = whole / edges.size
    report[SQUEEZE], report[MIRRORED] = squeeze, mirroring > turning
    if not (whole < math.inf and report[MERIT] < math.inf):
        report[MERIT] = -math.inf
    return report


@kernel
def screen(
    models: Array, starts: Array, steps: Array, places: Array, poses: Array, edges: Edges
) -> Array:
    """Roughly align each of many hypotheses, in place, and weigh it."""
    reports, nothing = np.empty((len(places), MEASURES)), np.empty(0, np.bool_)
    few, rounds = np.int64(_ROUGH_POINTS), np.int64(4)
    for trial in range(len(places)):
        model, step = models[starts[places[trial]] : starts[places[trial] + 1]], steps[trial]
        pose = poses[trial]
        turning, mirroring = _stretches(pose)
        rigid = min(turning, mirroring) < 1e-3 * max(turning, mirroring)
        offset = align(model, step, pose, edges, RIGID if rigid else AFFINE, few, rounds)
        report = weigh(model, step, pose, offset, edges, few, nothing)
        if rigid and report[ERROR] > 0.001 * edges.size and report[VISIBLE] > 0.5:
            tilted = pose.copy()
            offset = align(model, step, tilted, edges, np.int64(AFFINE), few, rounds)
            other = weigh(model, step, tilted, offset, edges, few, nothing)
            if other[MERIT] > report[MERIT]:
                report = other
                for i in range(9):
                    pose[i // 3, i % 3] = tilted[i // 3, i % 3]
        for measure in range(MEASURES):
            reports[trial, measure] = report[measure]
    return reports


@kernel
def looseness(
    model: Array, step: float, pose: Array, edges: Edges, freedom: int, gap: float
) -> float:
    """How far the whole outline can move for each unit that its part within `gap` of an edge does.

    About 1 for a part in full view, and large where what is seen leaves the pose open.
    """
    stride = max(len(model) // 128, 1)
    pairs = np.empty((len(model) // stride + 1, _COLUMNS))
    rows = _pair(model, step, stride, pose, edges, pairs)
    x, y = pose[0, 2] / pose[2, 2], pose[1, 2] / pose[2, 2]
    normal, slopes, solved = np.zeros((9, 9)), np.empty(9), np.empty(9)
    for row in range(rows):
        # An edge's own ends turn a corner, and their normals would pin what its length does not.
        if (
            abs(pairs[row - 1 if row else rows - 1, _GAP])
            < gap
            > abs(pairs[(row + 1) % rows, _GAP])
        ):
            _slopes(pairs, row, x, y, edges.size, slopes)
            for i in range(freedom):
                for j in range(i + 1):
                    normal[i, j] += slopes[i] * slopes[j]
    for i in range(freedom):
        normal[i, i] += 1e-5 * rows
    normal[2, 2] = 1e9  # the offset is no part of the pose
    cholesky.factor(normal, freedom)
    total = 0.0
    for row in range(rows):
        _slopes(pairs, row, x, y, edges.size, slopes)
        _slopes(pairs, row, x, y, edges.size, solved)
        cholesky.solve(normal, solved, freedom)
        for i in range(freedom):
            total += slopes[i] * solved[i]
    return math.sqrt(total / (freedom - 1))
