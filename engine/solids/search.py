"""3D recognition: patches vote through the shards' region trees, and the leaders are verified."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.results import Candidate
from shapestream.common.solids import SolidMatch
from shapestream.common.toolkit import Geometry
from shapestream.engine.implicit.files import scan_of
from shapestream.engine.index.segment import Hits
from shapestream.engine.index.shard import Shard
from shapestream.engine.solids.align import align, coverage, misfit, scale_of
from shapestream.engine.solids.patches import KEY_BYTES, Patches, query_patches
from shapestream.engine.solids.segment import SolidModel
from shapestream.engine.solids.surface import Surface, surface_points
from shapestream.engine.solids.votes import NEAREST, Hypothesis, hypotheses
from shapestream.engine.stages import Stages

_REGIONS = 24
_HYPOTHESES = 90
_FINALISTS = 5
_LEAST_VISIBLE = 0.3
_CLEAR_LEAD = 1.15


class Verdict(NamedTuple):
    id: str
    error: float
    """In the scan's radii."""
    visible: float
    to_scan: Array
    """(4, 4): the enrolled file's coordinates to the scan's surface."""


def recognize_solid(stages: Stages, scan: Geometry) -> SolidMatch:
    """Name the one object in a scan, whole or in part, at any turn and scale. Raises BadInput."""
    surface, patches = stages.fit(describe_scan, scan)
    hits = [each for found in stages.ask(look_up, patches.keys) for each in found]
    if not hits:
        return SolidMatch(None, 0.0, reason="no 3D object is enrolled")
    leaders = hypotheses(patches.frames, hits, _HYPOTHESES)
    verdicts = [each for found in stages.ask(verify, surface.points, leaders) for each in found]
    return _decide(surface, sorted(verdicts, key=lambda each: (each.error, each.id))[:_FINALISTS])


def describe_scan(scan: Geometry) -> tuple[Surface, Patches]:
    """A fitting task."""
    surface = Surface.of(surface_points(scan_of(scan)))
    return surface, query_patches(surface)


def look_up(shard: Shard, keys: Array) -> list[Hits]:
    """A shard query: the nearest keys in each segment."""
    flat = keys.reshape(-1, KEY_BYTES)
    return [segment.lookup(alive, flat, NEAREST, _REGIONS) for segment, alive in shard.solids]


def verify(shard: Shard, scan: Array, leaders: Sequence[Hypothesis]) -> list[Verdict]:
    """A shard query: align its own leaders roughly, and the best pose of the best few closely."""
    rough = []
    for number, pose, _ in leaders:
        if model := _find(shard, number):
            rough.append((align(scan[:160], model.points[:2048], pose, 4), model))
    verdicts: dict[str, Verdict] = {}
    for found, model in sorted(rough, key=lambda pair: pair[0].error):
        if model.id not in verdicts and len(verdicts) < _FINALISTS:
            pose = align(scan[:500], model.points, found.pose, 4).pose
            close = align(scan, model.points, pose, 1)
            to_scan = np.linalg.inv(model.to_file @ np.vstack([close.pose, (0, 0, 0, 1)]))
            visible = coverage(scan, model.points, close.pose)
            verdicts[model.id] = Verdict(model.id, misfit(scan, close), visible, to_scan)
    return list(verdicts.values())


def _find(shard: Shard, number: int) -> SolidModel | None:
    for part in shard.solids:
        for place in part.find(np.array([number]))[0]:
            return part.segment.model(place)
    return None


def _decide(surface: Surface, verdicts: Sequence[Verdict]) -> SolidMatch:
    if not verdicts:
        return SolidMatch(None, 0.0, reason="no enrolled object is like it")
    # The error that the right model would leave, given the scan's noise and the points' spacing.
    allowed = math.hypot(0.42 * min(surface.roughness, 0.025), 0.004)
    candidates = tuple(
        Candidate(each.id, 1 / (1 + (each.error / allowed) ** 4 / 4)) for each in verdicts
    )
    best, score = verdicts[0], candidates[0].score
    if best.error > allowed:
        return SolidMatch(None, score, candidates, reason="no enrolled object fits closely enough")
    if best.visible < _LEAST_VISIBLE:
        return SolidMatch(None, score, candidates, reason="too little of the object is seen")
    if len(verdicts) > 1 and verdicts[1].error < _CLEAR_LEAD * best.error:
        reason = f"what is seen fits both {best.id} and {verdicts[1].id}"
        return SolidMatch(None, score, candidates, reason=reason)
    matrix = (surface.to_file @ best.to_scan)[:3]
    return SolidMatch(best.id, score, candidates, matrix, scale_of(matrix), best.visible)
