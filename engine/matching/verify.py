"""On a shard: turn hypotheses about its shapes into measured matches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.model import REACH, Model
from shapestream.engine.index.shard import Part, Shard
from shapestream.engine.matching import align as icp
from shapestream.engine.matching.edges import Edges, edges_around
from shapestream.engine.matching.votes import Hypotheses
from shapestream.engine.outlines.view import View

_KEPT = 5
_MOST_KEPT = 12
_ALL = 1 << 30
_SIZE_TOLERANCE = 0.035
_FLATTEST, _FLATTEST_ON_A_PLANE = 0.5, 0.95  # the cosine of the steepest tilt


class Match(NamedTuple):
    number: int
    model: Model
    pose: Array
    """(3, 3): model to scene."""
    seen: Array
    """Which of the blob's points it explains."""
    freedom: int
    looseness: float
    wrong_size: bool
    merit: float
    length: float
    """Of the posed model's outline, in sizes of the blob."""
    visible: float
    """The share of that outline that lies on an edge."""
    covered: float
    """The share that does not, but lies where it could not be seen anyway."""
    detail: float
    """The length of the visible share, with long straight edges counting for little."""
    error: float
    """The mean gap over the visible share, in pixels."""
    breaks: float
    """How many long stretches are unseen."""
    odd: float
    """How many of their ends do not look like an edge passing behind something."""
    squeeze: float
    """The cosine of the tilt."""
    mirrored: float


class Trial(NamedTuple):
    blob: int
    hypotheses: Hypotheses
    crowded: bool
    """Whether the hypotheses come from parts of the outline, and may be about several objects."""


def verify(shard: Shard, view: View, trials: Sequence[Trial]) -> list[list[Match]]:
    """For each trial, the best few of the hypotheses that are about this shard's shapes."""
    parts = shard.parts
    return [_verify(parts, view, trial) for trial in trials]


def _verify(parts: Sequence[Part], view: View, trial: Trial) -> list[Match]:
    edges = None
    rough: list[tuple[float, int, Part, int, Array]] = []
    for part in parts:
        segment, numbers = part.segment, trial.hypotheses.numbers
        places, mine = part.find(numbers)
        poses = trial.hypotheses.poses[mine]
        if not len(places):
            continue
        edges = edges or edges_around(view.scene, trial.blob, view.bounds)
        facts = segment.facts[places]
        steps = facts["step"].copy()
        reports = icp.screen(segment.points, segment.point_starts, steps, places, poses, edges)
        merits = reports[:, icp.MERIT] - 100 * (reports[:, icp.SQUEEZE] < _flattest(view) - 0.03)
        if view.pixels_per_mm:
            merits -= 10 * _wrong_size(view, poses, facts["mm"])
        rough += zip(
            -merits, numbers[mine].tolist(), [part] * len(places), places, poses, strict=True
        )
    if edges is None:
        return []
    rough.sort(key=lambda entry: entry[:2])
    matches = [match for match in _refined(rough, view, edges, trial.crowded) if match]
    return [match for match in matches if match.merit > 0 and match.squeeze >= _flattest(view)]


def _refined(
    rough: Sequence[tuple[float, int, Part, int, Array]], view: View, edges: Edges, crowded: bool
) -> Iterator[Match]:
    """Measure the leaders. Only those with a chance to win are worth aligning closely."""
    best, done = -rough[0][0], list[tuple[int, list[float]]]()
    for cost, number, part, place, pose in rough:
        contender = -cost > best - 0.15 * abs(best)
        if cost > 50 or len(done) >= (_MOST_KEPT if contender else _KEPT):
            return
        landmarks = [*(pose[:2, :2].ravel() * REACH).tolist(), pose[0, 2], pose[1, 2]]
        twins = [other for taken, other in done if taken == number]
        if twins and (not contender or any(_close(landmarks, other, edges) for other in twins)):
            continue
        done.append((number, landmarks))
        yield _measured(number, part.segment.model(place), pose, view, edges, contender or crowded)


def _close(first: Sequence[float], second: Sequence[float], edges: Edges) -> bool:
    return max(abs(a - b) for a, b in zip(first, second, strict=True)) < 0.01 * edges.size


def _measured(
    number: int, model: Model, pose: Array, view: View, edges: Edges, closely: bool
) -> Match:
    """The simplest kind of pose that fits as well as any."""
    points, step = model.points, model.facts["step"]

    def fitted(start: Array, freedom: int) -> tuple[float, int, Array, Array, Array]:
        pose, seen = start.copy(), np.zeros(edges.end - edges.first, bool)
        offset = icp.align(points, step, pose, edges, freedom, 200, 8) if closely else 0.0
        report = icp.weigh(points, step, pose, offset, edges, _ALL, seen)
        return report[icp.MERIT], freedom, pose, seen, report

    rigid = _nearest_rigid(pose)
    squeezed = np.abs(rigid - pose).max() / np.abs(pose[:2, :2]).max()
    best = fitted(pose, icp.RIGID if squeezed < 1e-3 else icp.AFFINE)
    looseness = np.inf
    if closely:
        if 1e-3 <= squeezed < 0.05:
            best = max(best, fitted(rigid, icp.RIGID), key=lambda fit: fit[0])
        elif squeezed < 1e-3 and best[4][icp.ERROR] > 0.12:
            best = max(best, fitted(best[2], icp.AFFINE), key=lambda fit: fit[0])
        if best[4][icp.ERROR] > 0.001 * edges.size and best[4][icp.VISIBLE] > 0.7:
            deep = fitted(best[2], icp.PERSPECTIVE)
            best = deep if deep[0] > best[0] and _mild(deep[2]) else best
    _, freedom, pose, seen, report = best
    if closely:
        # A partial match must pin down more than its own kind of pose needs, or it proves nothing.
        tested = freedom if freedom != icp.AFFINE else icp.PERSPECTIVE
        looseness = (
            1.0
            if report[icp.VISIBLE] > 0.95
            else icp.looseness(points, step, pose, edges, tested, 4 * report[icp.ERROR] + 0.5)
        )
    wrong_size = bool(view.pixels_per_mm and _wrong_size(view, pose, model.facts["mm"]))
    return Match(number, model, pose, seen, freedom, looseness, wrong_size, *report.tolist())


def _nearest_rigid(pose: Array) -> Array:
    (a, b, x), (c, d, y), _ = pose.tolist()
    handed = 1 if a * d > b * c else -1
    cos, sin = (a + handed * d) / 2, (c - handed * b) / 2
    return np.array([[cos, -handed * sin, x], [sin, handed * cos, y], [0, 0, 1]])


def _mild(pose: Array) -> bool:
    """Whether the camera is at least about twice the part's reach away along the slope."""
    return np.hypot(pose[2, 0], pose[2, 1]) * REACH < 0.3 * pose[2, 2]


def _flattest(view: View) -> float:
    return _FLATTEST_ON_A_PLANE if view.pixels_per_mm else _FLATTEST


def _wrong_size(view: View, poses: Array, mm: Array) -> Array:
    """Whether each pose's scale is not the one that the model's real size calls for."""
    area = np.abs(np.linalg.det(poses) / poses[..., 2, 2] ** 3)
    wanted = mm * view.pixels_per_mm
    return (mm > 0) & (np.abs(np.sqrt(area) - wanted) > _SIZE_TOLERANCE * wanted + 0.7 / REACH)
