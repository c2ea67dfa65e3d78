"""Measure the evidence for a model at a pose."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.model import IN_PINHOLE, RING_START
from shapestream.engine.kernel import f32, i32, inlined, step, unsigned
from shapestream.engine.matching import edges as mark
from shapestream.engine.matching import pairs as row
from shapestream.engine.matching.align import NEAR
from shapestream.engine.matching.edges import Edges
from shapestream.engine.matching.pairs import MOST, SPARE, pair

# The columns of a report, which `verify.Match` explains.
MERIT, LENGTH, VISIBLE, COVERED, DETAIL, ERROR, BREAKS, ODD, SQUEEZE, MIRRORED = range(10)
INTRUDING, FREEDOM, LOOSENESS, WRONG_SIZE, SIZE, MEASURES = range(10, 16)

_UNSEEN, _UNSEEN_BUT_COVERED = 0.3, 0.1  # merit lost for each size of outline
_BREAK, _TILTED, _MIRRORED, _IN_PERSPECTIVE = 0.15, 0.8, 0.1, 1.0
_EDGE_WORTH = 0.25
"""A straight edge, however long, is worth no more than this many sizes of curved outline."""
_SHOWS_PINHOLES = 500  # pixels
_COS = np.cos(np.arange(256) * np.pi / 128)
_GAPS, _NEAR_GAPS, _IS_NEAR = SPARE, SPARE + MOST + 1, SPARE + 2 * MOST + 1


@inlined
def stretches(pose: Array) -> tuple[float, float]:
    """The sizes of the linear part's turning and mirroring halves; one is 0 in a rigid pose."""
    a, b = pose[0, 0] - pose[0, 2] * pose[2, 0], pose[0, 1] - pose[0, 2] * pose[2, 1]
    c, d = pose[1, 0] - pose[1, 2] * pose[2, 0], pose[1, 1] - pose[1, 2] * pose[2, 1]
    return math.sqrt((a + d) ** 2 + (c - b) ** 2) / 2, math.sqrt((a - d) ** 2 + (c + b) ** 2) / 2


@step
def _is_junction(model: Array, m: int, marks: Array, i: int) -> bool:
    """Whether the seen outline turns off sharply at mark i while the model runs on past point m.

    That is how a part passes behind something. A wrong part drifts off, or turns off by itself.
    """
    before, after = marks[max(i - 6, 0)], marks[min(i + 6, len(marks) - 1)]
    if before[mark.LENGTH] == 0 or after[mark.LENGTH] == 0:
        return True
    seen_turn = before[mark.NX] * after[mark.NX] + before[mark.NY] * after[mark.NY]
    own_turn = _COS[(model[(m + 3) % len(model), 2] - model[m - 3, 2]) & 255]
    return (seen_turn < 0.98 and own_turn > 0.9) or abs(seen_turn - own_turn) > 0.3 > 1 - own_turn


@inlined
def _smooth_gaps(pairs: Array, count: int, offset: float, near: float, smooth: bool) -> None:
    """A wrong outline crosses the right one here and there. Smoothing denies it the credit."""
    pairs[_NEAR_GAPS - 1] = pairs[_IS_NEAR - 1] = 0
    pairs[_NEAR_GAPS + count] = pairs[_IS_NEAR + count] = 0
    for k in range(count):
        gap = abs(pairs[row.GAP + k] + f32(offset))
        pairs[_NEAR_GAPS + k], pairs[_IS_NEAR + k] = (
            (gap, f32(1)) if gap < near else (f32(0), f32(0))
        )
    share = f32(smooth)
    for k in range(count):
        total = pairs[_NEAR_GAPS + k] + share * (
            pairs[_NEAR_GAPS + k - 1] + pairs[_NEAR_GAPS + k + 1]
        )
        weight = f32(1) + share * (pairs[_IS_NEAR + k - 1] + pairs[_IS_NEAR + k + 1])
        pairs[_GAPS + k] = total / weight if pairs[_IS_NEAR + k] else near


@inlined
def _tolerance(pairs: Array, count: int, near: float, size: float) -> float:
    """The gap up to which a point counts as seen: a few times the typical one."""
    tolerance = near
    for _ in range(4):
        total = within = f32(1e-9)
        for k in range(count):
            seen = f32(pairs[_GAPS + k] < tolerance)
            total, within = total + seen * pairs[_GAPS + k], within + seen
        tolerance = min(f32(4 * total / within + 0.3 + 0.001 * size), near)
    return tolerance


@step
def weigh(
    model: Array,
    pairs: Array,
    count: int,
    stride: int,
    spacing: float,
    pose: Array,
    offset: float,
    edges: Edges,
    size: float,
    closely: bool,
    report: Array,
) -> float:
    """Fill in a report on the sampled points of a model. Returns the tolerance.

    Merit is a log likelihood ratio, in nats times sizes of outline: each stretch earns the log of
    how much closer it lies than chance would put it, so an exact part outweighs a sloppy whole.
    """
    pair(pairs, count, spacing, pose, edges)
    marks, side = edges.marks, len(edges.covered)
    near, noise = f32(NEAR * size + 0.5), f32(0.05 if closely else 0.15)
    _smooth_gaps(pairs, count, offset, near, closely)
    tolerance = _tolerance(pairs, count, near, size)

    merit = detail = visible = error = covered = unseen = since = breaks = odd = 0.0
    last = count - 1
    while last and pairs[_GAPS + last] >= tolerance:
        since += pairs[row.LENGTH + last] * (not model[last * stride + stride // 2, 2] & IN_PINHOLE)
        last -= 1
    for k in range(count):
        length, gap = pairs[row.LENGTH + k], pairs[_GAPS + k]
        if gap < tolerance:
            run = marks[unsigned(i32(pairs[row.MARK + k])), mark.RUN]
            worth = length * min(_EDGE_WORTH * size / run, 1)
            merit += worth * math.log((near + noise) / (gap + noise))
            detail, visible, error = detail + worth, visible + length, error + length * gap
            if since > 0.05 * size:
                breaks += 1
                for end in (last, k):
                    if closely:
                        odd += not _is_junction(
                            model, end * stride + stride // 2, marks, int(pairs[row.MARK + end])
                        )
            since, last = 0.0, k
        elif size > _SHOWS_PINHOLES or not model[k * stride + stride // 2, 2] & IN_PINHOLE:
            since += length
            x, y = (
                (pairs[row.X + k] - edges.left) / edges.cell,
                (pairs[row.Y + k] - edges.top) / edges.cell,
            )
            column, line = (
                (int(min(x, side - 1)) if x > 0 else 0),
                (int(min(y, side - 1)) if y > 0 else 0),
            )
            hidden = edges.covered[line, column]
            covered, unseen = covered + length * hidden, unseen + length * (not hidden)

    turning, mirroring = stretches(pose)
    squeeze, whole = abs(turning - mirroring) / (turning + mirroring), visible + covered + unseen
    merit = (merit - _UNSEEN * unseen - _UNSEEN_BUT_COVERED * covered) / size
    merit -= _BREAK * (breaks + odd) + _TILTED * (min((1 - squeeze) / 0.01, 1) + 1 - squeeze)
    merit -= _MIRRORED * (mirroring > turning) + _IN_PERSPECTIVE * (pose[2, 0] != 0)
    report[MERIT] = merit if whole < math.inf and merit < math.inf else -math.inf
    report[LENGTH], report[DETAIL], report[ERROR] = (
        whole / size,
        detail / size,
        error / (visible + 1e-9),
    )
    report[VISIBLE], report[COVERED] = visible / whole, covered / whole
    report[BREAKS], report[ODD], report[SIZE] = breaks, odd, size
    report[SQUEEZE], report[MIRRORED] = squeeze, mirroring > turning
    return tolerance


@step
def mark_seen(pairs: Array, count: int, tolerance: float, marks: Array, seen: Array) -> None:
    """After `weigh`: which of the blob's points the model explains."""
    for k in range(count):
        if pairs[_GAPS + k] < tolerance:
            i = int(pairs[row.MARK + k])
            spread = int(pairs[row.LENGTH + k] * marks[i, mark.PER_LENGTH] / 2) + 1
            point = int(marks[i, mark.POINT])
            for j in range(max(point - spread, 0), min(point + spread + 1, len(seen))):
                seen[unsigned(j)] = True


@step
def intruding(
    model: Array, pairs: Array, count: int, stride: int, edges: Edges, size: float, seen: Array
) -> float:
    """After `weigh`: the length of unexplained edge where the model is solid, in sizes."""
    # Each sampled point's side runs back to the one before it on its ring.
    first = 0
    for k in range(count + 1):
        begins = k == count
        for m in range(
            max((k - 1) * stride + stride // 2 + 1, 1),
            min(k * stride + stride // 2 + 1, len(model)),
        ):
            begins |= model[m, 2] & RING_START > 0
        if k and begins:
            for j in range(first, k):
                before = j - 1 if j > first else k - 1
                pairs[_NEAR_GAPS + j], pairs[_IS_NEAR + j] = (
                    pairs[row.X + before],
                    pairs[row.Y + before],
                )
            first = k
    total, skip = 0.0, len(seen) // 200 + 2
    for i in range(0, len(seen), skip):
        if edges.own_lengths[i] and not seen[i]:
            # A little way out, so that an edge that only just misses the model does not count.
            x = edges.own[i, 0] + f32(0.005 * size) * edges.own[i, 2]
            y = edges.own[i, 1] + f32(0.005 * size) * edges.own[i, 3]
            crossings = i32(0)
            for k in range(count):
                x0, y0 = pairs[_NEAR_GAPS + k] - x, pairs[_IS_NEAR + k] - y
                x1, y1 = pairs[row.X + k] - x, pairs[row.Y + k] - y
                crossings ^= i32(((y0 > 0) != (y1 > 0)) & ((x0 * y1 > x1 * y0) == (y1 > y0)))
            total += crossings * skip * edges.own_lengths[i]
    return total / size
