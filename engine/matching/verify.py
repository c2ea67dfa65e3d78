"""On a shard: turn hypotheses about its shapes into measured matches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.model import Model
from shapestream.engine.index.shard import Part, Shard
from shapestream.engine.matching.trials import try_poses
from shapestream.engine.matching.votes import Hypotheses
from shapestream.engine.matching.weigh import INTRUDING, MERIT
from shapestream.engine.outlines.view import View

_NOWHERE = np.zeros(4)  # as bounds: around fragments, any part of a shape may be hidden


class Match(NamedTuple):
    number: int
    model: Model
    pose: Array
    """(3, 3): model to scene."""
    seen: Array
    """Which of the blob's points it explains."""
    merit: float
    length: float
    """Of the posed model's outline."""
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
    intruding: float
    """The length of edge that is seen where the model is solid."""
    freedom: float
    """RIGID, AFFINE or PERSPECTIVE."""
    looseness: float
    """How freely the hidden part could move; 1 in full view."""
    wrong_size: float
    size: float
    """The unit of the lengths above, in pixels: the blob's size, or less in a heap of parts."""


class Trial(NamedTuple):
    blob: int
    hypotheses: Hypotheses
    crowded: bool
    """Whether any may matter, not only the leader: they are of several objects, or in a photo."""


def verify(shard: Shard, view: View, trials: Sequence[Trial]) -> list[list[Match]]:
    """For each trial, the best few of the hypotheses that are about this shard's shapes."""
    parts = shard.parts
    return [[match for part in parts for match in _verify(part, view, trial)] for trial in trials]


def _verify(part: Part, view: View, trial: Trial) -> list[Match]:
    places, here = part.find(trial.hypotheses.numbers)
    if not len(places):
        return []
    segment, scene, span = part.segment, view.scene, view.scene.span(trial.blob)
    places, poses, reports, seen = try_poses(
        segment.points,
        segment.point_starts,
        segment.facts,
        places,
        trial.hypotheses.poses[here],
        scene.points,
        scene.lengths,
        scene.starts,
        span.start,
        span.stop,
        scene.sizes.item(trial.blob),
        _NOWHERE if trial.blob == scene.fragments else view.bounds,
        view.pixels_per_mm,
        trial.crowded,
    )
    if trial.blob == scene.fragments:  # the far side of a fragment is no second edge
        reports[:, INTRUDING] = 0
    return [
        Match(segment.numbers.item(place), segment.model(place), poses[k], seen[k], *report)
        for k, (place, report) in enumerate(zip(places.tolist(), reports.tolist(), strict=True))
        if report[MERIT] > 0
    ]
