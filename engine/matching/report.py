"""Findings in the terms that users asked in: frame pixels, degrees and millimeters."""

import math
from collections import ChainMap, Counter
from collections.abc import Sequence
from itertools import accumulate

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.plane import Plane
from shapestream.common.results import Candidate, Detection, Pose
from shapestream.engine.index.model import REACH
from shapestream.engine.index.shard import Shard
from shapestream.engine.matching.coincide import coincide
from shapestream.engine.matching.finding import Finding
from shapestream.engine.matching.verify import Match
from shapestream.engine.outlines.view import linear_part, mapped
from shapestream.engine.stages import Stages

CANDIDATES = 5
_ORIGIN = np.zeros(2)


def detection(finding: Finding, plane: Plane | None, angle: float = 0.0) -> Detection:
    """Of a symmetric part's equal poses, the one nearest to `angle` is given."""
    view, verdict, candidates = finding.view, finding.verdict, verified_candidates(finding)
    outline, *holes = finding.rings()
    if verdict.doubt:
        name, score, pose = None, 0.0, None
        center = outline.mean(axis=0)
    else:
        best = verdict.ranked[0]
        name, score = best.model.id, candidates[0].score
        posed = view.to_frame.dot(best.pose)
        posed = _turned(best, posed / posed.item(2, 2), angle)
        pose, center = _pose(best, posed), posed[:2, 2]
    center_mm = size_mm = None
    if plane is not None:
        x, y = mapped(plane.matrix, center[None])[0].tolist()
        _, sides, _ = cv2.minAreaRect((mapped(plane.matrix, outline) - (x, y)).astype(np.float32))
        center_mm, size_mm = (x, y), (max(sides), min(sides))
    return Detection(
        id=name,
        score=score,
        candidates=candidates,
        center=(center.item(0), center.item(1)),
        outline=outline,
        holes=tuple(holes),
        pose=pose,
        alike=verdict.alike,
        reason=verdict.doubt,
        center_mm=center_mm,
        size_mm=size_mm,
    )


def verified_candidates(finding: Finding) -> tuple[Candidate, ...]:
    """In the verdict's order, so none scores above one that it lost to."""
    ranked = finding.verdict.ranked[:CANDIDATES]
    scores = accumulate(map(_score, ranked), min)
    return tuple(Candidate(m.model.id, score) for m, score in zip(ranked, scores, strict=True))


def voted_candidates(
    tallies: Sequence[Counter[int]], stages: Stages
) -> list[tuple[Candidate, ...]]:
    """The leaders of each tally by T(c)."""
    leaders = [tally.most_common(CANDIDATES) for tally in tallies]
    numbers = np.array([number for each in leaders for number, _ in each], np.int64)
    ids = ChainMap(*stages.ask(Shard.ids, numbers))
    return [
        tuple(Candidate(ids[n], votes / tally.total()) for n, votes in each if n in ids)
        for tally, each in zip(tallies, leaders, strict=True)
    ]


def ranking(candidates: tuple[Candidate, ...], points: Array) -> Detection:
    """A provisional answer about the object that has these points."""
    x, y = points.mean(axis=0).tolist()
    return Detection(None, 0.0, candidates, (x, y))


def _score(match: Match) -> float:
    """1 for an exact match in full view; it falls with the hidden share and with the error."""
    return match.visible / (1 + (match.error / (0.005 * match.size + 0.5)) ** 2)


def _decomposed(linear: Array) -> tuple[float, float, float, bool]:
    """Angle in radians, largest and smallest stretch, and whether x is flipped before turning."""
    (a, b), (c, d) = linear.tolist()
    mirrored = a * d < b * c
    if mirrored:
        a, c = -a, -c
    turning, shearing = math.hypot(a + d, c - b) / 2, math.hypot(a - d, c + b) / 2
    return math.atan2(c - b, a + d), turning + shearing, turning - shearing, mirrored


def _turned(match: Match, posed: Array, wanted: float) -> Array:
    points, symmetry = match.model.points, match.model.facts.symmetry
    if symmetry == 1:
        return posed
    angle, _, _, mirrored = _decomposed(linear_part(posed, _ORIGIN))
    turn = math.radians(wanted) - angle
    if symmetry:
        turn = round(turn * symmetry / math.tau) * math.tau / symmetry
    cos, sin = math.cos(turn), math.sin(-turn if mirrored else turn)
    turning = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    # A part that is only nearly symmetric keeps the pose that fits, if the picture can tell.
    same = coincide(points, match.pose, points, match.pose @ turning, 0.3 + 1.5 * match.error)
    return posed @ turning if same else posed


def _pose(match: Match, posed: Array) -> Pose:
    from_file, affine, homography = match.model.from_file(), posed[:2], None
    if math.hypot(*posed[2, :2].tolist()) * REACH > 1e-6:
        homography = posed @ from_file
        points = np.column_stack([match.model.points[:, :2], np.ones(len(match.model.points))])
        affine = np.linalg.lstsq(points, mapped(posed, points[:, :2]))[0].T
    angle, longest, shortest, mirrored = _decomposed(affine[:, :2])
    return Pose(
        matrix=affine.dot(from_file),
        angle=math.degrees(angle),
        scale=longest / match.model.facts.unit,
        tilt=math.degrees(math.acos(min(shortest / longest, 1))),
        mirrored=mirrored,
        visible=match.visible,
        symmetry=match.model.facts.symmetry,
        homography=homography,
    )
