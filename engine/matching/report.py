"""Findings in the terms that users asked in: frame pixels, degrees and millimeters."""

import math

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.plane import Plane
from shapestream.common.results import Candidate, Detection, Pose
from shapestream.engine.index.model import REACH
from shapestream.engine.matching.search import Finding
from shapestream.engine.matching.verify import Match
from shapestream.engine.outlines.view import View, linear_part, mapped

CANDIDATES = 5
_ORIGIN = np.zeros(2)


def detection(finding: Finding, view: View, plane: Plane | None, angle: float = 0.0) -> Detection:
    """Of a symmetric part's equal poses, the one nearest to `angle` is given."""
    verdict, size = finding.verdict, float(view.scene.sizes[finding.blob])
    candidates = tuple(
        Candidate(match.model.id, _score(match, size)) for match in verdict.ranked[:CANDIDATES]
    )
    if verdict.doubt:
        name, score, pose = None, 0.0, None
        outline, *holes = (mapped(view.to_frame, ring) for ring in view.scene.rings(finding.blob))
        center = outline.mean(axis=0)
    else:
        best = verdict.ranked[0]
        name, score = best.model.id, candidates[0].score
        posed = view.to_frame @ best.pose
        posed = _turned(posed / posed[2, 2], int(best.model.facts["symmetry"]), angle)
        outline, *holes = (mapped(posed, ring) for ring in best.model.rings())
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
        center=(float(center[0]), float(center[1])),
        outline=outline,
        holes=tuple(holes),
        pose=pose,
        alike=verdict.alike,
        reason=verdict.doubt,
        center_mm=center_mm,
        size_mm=size_mm,
    )


def _score(match: Match, size: float) -> float:
    """1 for an exact match in full view; it falls with the hidden share and with the error."""
    return match.visible / (1 + (match.error / (0.005 * size + 0.5)) ** 2)


def _decomposed(linear: Array) -> tuple[float, float, float, bool]:
    """Angle in radians, largest and smallest stretch, and whether x is flipped before turning."""
    (a, b), (c, d) = linear.tolist()
    mirrored = a * d < b * c
    if mirrored:
        a, c = -a, -c
    turning, shearing = math.hypot(a + d, c - b) / 2, math.hypot(a - d, c + b) / 2
    return math.atan2(c - b, a + d), turning + shearing, turning - shearing, mirrored


def _turned(posed: Array, symmetry: int, wanted: float) -> Array:
    if symmetry == 1:
        return posed
    angle, _, _, mirrored = _decomposed(linear_part(posed, _ORIGIN))
    turn = math.radians(wanted) - angle
    if symmetry:
        turn = round(turn * symmetry / math.tau) * math.tau / symmetry
    cos, sin = math.cos(turn), math.sin(-turn if mirrored else turn)
    return posed @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _pose(match: Match, posed: Array) -> Pose:
    from_file, affine, homography = match.model.from_file(), posed[:2], None
    if math.hypot(posed[2, 0], posed[2, 1]) * REACH > 1e-6:
        homography = posed @ from_file
        points = np.column_stack([match.model.points[:, :2], np.ones(len(match.model.points))])
        affine = np.linalg.lstsq(points, mapped(posed, points[:, :2]))[0].T
    angle, longest, shortest, mirrored = _decomposed(affine[:, :2])
    return Pose(
        matrix=affine @ from_file,
        angle=math.degrees(angle),
        scale=longest / float(match.model.facts["unit"]),
        tilt=math.degrees(math.acos(min(shortest / longest, 1))),
        mirrored=mirrored,
        visible=match.visible,
        symmetry=int(match.model.facts["symmetry"]),
        homography=homography,
    )
