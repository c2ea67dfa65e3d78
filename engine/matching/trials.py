"""Many hypotheses about one blob to a few measured matches, with more care at each step."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.model import REACH, THINNING
from shapestream.engine.kernel import i64, inlined, kernel, step
from shapestream.engine.matching.align import AFFINE, PERSPECTIVE, RIGID, align, looseness
from shapestream.engine.matching.edges import Edges, edges_around
from shapestream.engine.matching.pairs import TABLE, sample
from shapestream.engine.matching.weigh import (
    ERROR,
    FREEDOM,
    INTRUDING,
    LOOSENESS,
    MEASURES,
    MERIT,
    SQUEEZE,
    VISIBLE,
    WRONG_SIZE,
    intruding,
    mark_seen,
    stretches,
    weigh,
)
from shapestream.engine.outlines.scene import STEPS_PER_SIZE

KEPT, KEPT_IN_A_CROWD, MOST_KEPT = 3, 5, 12
_FEW_POINTS, _MANY_POINTS = 64, 384
_HEAP = 1.7
_SIZE_TOLERANCE = 0.035
_FLATTEST, _FLATTEST_ON_A_PLANE = 0.5, 0.95  # the cosine of the steepest tilt


@inlined
def _squeezed(pose: Array) -> float:
    turning, mirroring = stretches(pose)
    return min(turning, mirroring) / max(turning, mirroring)


@inlined
def _scale(pose: Array) -> float:
    turning, mirroring = stretches(pose)
    return math.sqrt(abs(turning**2 - mirroring**2))


@inlined
def _freedom(pose: Array) -> int:
    return RIGID if _squeezed(pose) < 1e-3 else AFFINE


@inlined
def _copy(source: Array, target: Array) -> None:
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@inlined
def _flatten(pose: Array, rigid: bool) -> None:
    """Take out the perspective and, if `rigid`, the tilt."""
    x, y, w = pose[0, 2] / pose[2, 2], pose[1, 2] / pose[2, 2], pose[2, 2]
    a, b = (pose[0, 0] - x * pose[2, 0]) / w, (pose[0, 1] - x * pose[2, 1]) / w
    c, d = (pose[1, 0] - y * pose[2, 0]) / w, (pose[1, 1] - y * pose[2, 1]) / w
    if rigid:
        handed = 1.0 if a * d > b * c else -1.0
        a, c = (a + handed * d) / 2, (c - handed * b) / 2
        b, d = -handed * c, handed * a
    pose[0, 0], pose[0, 1], pose[0, 2], pose[1, 0], pose[1, 1], pose[1, 2] = a, b, x, c, d, y
    pose[2, 0], pose[2, 1], pose[2, 2] = 0, 0, 1


@inlined
def _wrong_size(pose: Array, wanted: float) -> bool:
    """Whether the scale is not the one, if any, that the model's real size calls for."""
    return wanted > 0 and abs(_scale(pose) - wanted) > _SIZE_TOLERANCE * wanted + 0.7 / REACH


@step
def _fit(
    model: Array,
    spacing: float,
    pose: Array,
    edges: Edges,
    size: float,
    closely: bool,
    pairs: Array,
    room: Array,
    other: Array,
    report: Array,
    spare: Array,
) -> float:
    """Leave in `pose` and `report` the simplest kind of pose that fits as well as any.

    Returns its offset. `other` and `spare` are room for a second pose and report.
    """
    count, stride = sample(model, _MANY_POINTS if closely else _FEW_POINTS, pairs)
    spacing *= stride
    best, kept_offset, first = -math.inf, 0.0, _freedom(pose)
    for freedom in (first, RIGID + AFFINE - first, PERSPECTIVE):
        inexact = report[ERROR] > (0.12 if closely and freedom == AFFINE else 0.001 * size)
        if freedom == PERSPECTIVE:
            worthwhile = closely and inexact and report[VISIBLE] > 0.7
        elif freedom == AFFINE:
            worthwhile = inexact and (closely or report[VISIBLE] > 0.5)
        else:
            worthwhile = closely and _squeezed(pose) < 0.05
        if freedom != first and not worthwhile:
            continue
        _copy(pose, other)
        _flatten(other, freedom == RIGID)
        offset, _ = align(
            pairs, count, spacing, other, edges, size, freedom, 6 if closely else 3, room
        )
        weigh(model, pairs, count, stride, spacing, other, offset, edges, size, closely, spare)
        # A camera is at least about twice the part's reach away along the slope.
        mild = (other[2, 0] ** 2 + other[2, 1] ** 2) * REACH**2 < (0.3 * other[2, 2]) ** 2
        if freedom == first or (spare[MERIT] > best and mild):
            best, kept_offset, spare[FREEDOM] = spare[MERIT], offset, freedom
            _copy(other, pose)
            _copy(spare, report)
    return kept_offset


@inlined
def _take_best(values: Array) -> tuple[int, float]:
    """The place and value of the largest, which then counts no more."""
    best = 0
    for i in range(len(values)):
        best = i if values[i] > values[best] else best
    value, values[best] = values[best], -math.inf
    return best, value


@inlined
def _same_pose(first: Array, second: Array, size: float) -> bool:
    apart = 0.0
    for axis in range(2):
        for column in range(3):
            scale = 1 if column == 2 else REACH
            apart = max(apart, scale * abs(first[axis, column] - second[axis, column]))
    return apart < 0.01 * size


@kernel
def try_poses(
    models: Array,
    starts: Array,
    facts: Array,
    places: Array,
    poses: Array,
    points: Array,
    lengths: Array,
    ring_starts: Array,
    first: int,
    end: int,
    blob_size: float,
    bounds: Array,
    pixels_per_mm: float,
    crowded: bool,
) -> tuple[Array, Array, Array, Array]:
    """Try a segment's models, at `places` and `poses`, on a scene's points from `first` to `end`.

    Returns the best few: their places, poses, reports, and which points each explains.
    """
    edges = edges_around(points, lengths, ring_starts, first, end, bounds)
    pairs, room, other = np.empty(TABLE, np.float32), np.zeros((10, 9)), np.empty((3, 3))
    report, spare = np.zeros(MEASURES), np.zeros(MEASURES)
    flattest = _FLATTEST_ON_A_PLANE if pixels_per_mm else _FLATTEST
    wanted = KEPT_IN_A_CROWD if crowded else KEPT

    supports, sizes = np.empty(len(places)), np.empty(len(places))
    for trial in range(len(places)):
        place, pose = places[trial], poses[trial]
        count, stride = sample(models[starts[place] : starts[place + 1]], i64(_FEW_POINTS), pairs)
        _flatten(pose, False)
        spacing = stride * facts[place].step
        # Evidence is measured in sizes of the blob or, in a heap of parts, of about two of them.
        sizes[trial] = min(
            blob_size, _HEAP * STEPS_PER_SIZE / THINNING * facts[place].step * _scale(pose)
        )
        _, support = align(
            pairs, count, spacing, pose, edges, sizes[trial], _freedom(pose), i64(2), room
        )
        supports[trial] = support / (1 + _wrong_size(pose, facts[place].mm * pixels_per_mm))

    closely = len(places) < 0  # False; a literal would compile `_fit` once more
    merits, offsets, leading = np.full(len(places), -math.inf), np.empty(len(places)), 0.0
    for rank in range(len(places)):
        trial, support = _take_best(supports)
        leading = max(leading, support)
        if rank >= max(wanted, crowded * (4 + len(places) // 4)) and not support > 0.85 * leading:
            break
        place, pose = places[trial], poses[trial]
        model = models[starts[place] : starts[place + 1]]
        offsets[trial] = _fit(
            model,
            facts[place].step,
            pose,
            edges,
            sizes[trial],
            closely,
            pairs,
            room,
            other,
            report,
            spare,
        )
        if report[SQUEEZE] > flattest - 0.03:
            merits[trial] = report[MERIT] - 10 * _wrong_size(pose, facts[place].mm * pixels_per_mm)

    chosen, kept_poses = np.empty(MOST_KEPT, np.int64), np.empty((MOST_KEPT, 3, 3))
    reports, seen = np.empty((MOST_KEPT, MEASURES)), np.zeros((MOST_KEPT, end - first), np.bool_)
    kept, shapes, leading = 0, 0, -math.inf
    while kept < MOST_KEPT:
        trial, merit = _take_best(merits)
        leading = max(leading, merit)
        contender = merit > leading - 0.15 * abs(leading)
        if not (merit > 0 or (merit > -math.inf and (contender or crowded))):
            break
        if shapes >= wanted and not contender:
            break
        place, size, repeated, new = places[trial], sizes[trial], False, True
        for earlier in chosen[:kept]:
            if places[earlier] == place:
                repeated |= not contender or _same_pose(poses[earlier], poses[trial], size)
                new = False
        if repeated:
            continue
        chosen[kept], pose, closely = trial, kept_poses[kept], contender or crowded
        _copy(poses[trial], pose)
        model, spacing = models[starts[place] : starts[place + 1]], facts[place].step
        offset, report[FREEDOM] = offsets[trial], _freedom(pose)
        if closely:
            offset = _fit(
                model, spacing, pose, edges, size, closely, pairs, room, other, report, spare
            )
        _finish(model, spacing, pose, offset, edges, size, closely, pairs, room, report, seen[kept])
        report[WRONG_SIZE] = _wrong_size(pose, facts[place].mm * pixels_per_mm)
        if report[SQUEEZE] < flattest:
            report[MERIT] = -math.inf
        _copy(report, reports[kept])
        kept, shapes = kept + 1, shapes + new
    for k in range(kept):
        chosen[k] = places[chosen[k]]
    return chosen[:kept], kept_poses[:kept], reports[:kept], seen[:kept]


@step
def _finish(
    model: Array,
    spacing: float,
    pose: Array,
    offset: float,
    edges: Edges,
    size: float,
    closely: bool,
    pairs: Array,
    room: Array,
    report: Array,
    seen: Array,
) -> None:
    """Add the measures that only the final pose needs."""
    count, stride = sample(model, _MANY_POINTS if closely else _FEW_POINTS, pairs)
    tolerance = weigh(
        model, pairs, count, stride, spacing * stride, pose, offset, edges, size, closely, report
    )
    mark_seen(pairs, count, tolerance, edges.marks, seen)
    report[INTRUDING], report[LOOSENESS] = (
        intruding(model, pairs, count, stride, edges, size, seen),
        1,
    )
    if report[VISIBLE] < 0.95:
        # A partial match must pin down more than its own kind of pose needs, or it proves nothing.
        tested = RIGID if report[FREEDOM] == RIGID else PERSPECTIVE
        gap = 4 * report[ERROR] + 0.5
        report[LOOSENESS] = looseness(pairs, count, pose, size, tested, gap, room)
