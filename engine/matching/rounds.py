"""The rounds of a search, cheapest first, and the steps of one: fit, look up, vote, verify."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapestream.engine.index.segment import Hits
from shapestream.engine.index.shard import Shard
from shapestream.engine.matching.align import RIGID
from shapestream.engine.matching.verify import Match, Trial, verify
from shapestream.engine.matching.votes import POSES, Votes, cast_votes, hypotheses
from shapestream.engine.outlines.scene import Scene
from shapestream.engine.outlines.view import View
from shapestream.engine.patches.describe import Patches, query_patches
from shapestream.engine.patches.keys import Kind
from shapestream.engine.stages import LocalStages, Stages


class Round(NamedTuple):
    kind: Kind
    patches: int
    """How many the query takes from an outline the length of a typical part's."""
    nearest: int
    """How many catalog patches each query patch votes for."""
    regions: int
    """How many regions of the tree it may visit."""
    tried: int
    """How many hypotheses are verified."""
    heap: bool = False
    """Whether it is only for heaps of many parts."""
    least: int = 0
    """It is only for segments of so many shapes, in which a true twin may lie regions away."""
    poses: int = POSES
    """How many poses of one shape may be verified: a round one would take every place."""
    faintest: float = 0.0
    """A hypothesis with a smaller share of the leader's votes is not verified."""


ROUNDS = (
    Round(Kind.WHOLE, 0, 16, 32, 16, faintest=0.1),
    Round(Kind.PATCH, 120, 8, 10, 32),
    Round(Kind.PATCH, 80, 6, 10, 64, heap=True),
    Round(Kind.PATCH, 24, 64, 40, 200),  # plain corners match so many shapes that all must be tried
    Round(Kind.PATCH_AFFINE, 160, 8, 12, 48),
    Round(Kind.MAXIMAL, 24, 16, 16, 64),
    Round(Kind.PATCH, 240, 8, 100, 64, least=20_000),
)
_THRONG = Round(Kind.WHOLE, 0, 192, 96, 192, poses=2)
"""The first round again, for an outline that more shapes resemble than that round can try."""
_INDISTINCT, _MANY_SHAPES = 8, 12  # so many within that squared distance between keys are a throng


class Ballot(NamedTuple):
    """One blob's patches, and the nearest to each in every segment of every shard."""

    patches: Patches
    hits: Hits
    nearest: int

    def votes(self) -> Votes:
        return cast_votes(*self)


def fit_patches(scene: Scene, blobs: Sequence[int], round_: Round) -> list[Patches]:
    return query_patches(scene, blobs, round_.kind, round_.patches, round_.heap)


def vote(stages: Stages, batches: Sequence[Patches], round_: Round) -> list[Votes]:
    """The votes of each batch, from one look-up on every shard; none if the catalog is empty."""
    return [
        ballot.votes() for ballot in _ballots(batches, _look_up(stages, batches, round_), round_)
    ]


def play(
    stages: Stages, view: View, blobs: Sequence[int], batches: Sequence[Patches], round_: Round
) -> tuple[list[Ballot], list[list[Match]]]:
    """Each blob's ballot and matches; none if the catalog is empty."""
    if round_.kind != Kind.WHOLE:
        return _play(stages, view, blobs, batches, round_)
    if view.rough:  # keys are less exact, and time matters less
        nearest, tried = 4 * round_.nearest, 3 * round_.tried
        round_ = round_._replace(nearest=nearest, tried=tried, poses=2, faintest=0.0)
    # A whole outline has few hypotheses, so each shard can try its own, which saves a round trip.
    answers = [each for each in stages.ask(_play_alone, view, blobs, batches, round_) if each[0]]
    if len(answers) == 1:
        return answers[0]
    ballots = [
        Ballot(batch, _side_by_side([each[place].hits for each, _ in answers]), round_.nearest)
        for place, batch in enumerate(batches if answers else ())
    ]
    return ballots, _pooled([matches for _, matches in answers])


def try_out(stages: Stages, view: View, trials: Sequence[Trial]) -> list[list[Match]]:
    """Each trial's matches, from all shards."""
    return _pooled(stages.ask(verify, view, trials)) if trials else []


def _play(
    stages: Stages, view: View, blobs: Sequence[int], batches: Sequence[Patches], round_: Round
) -> tuple[list[Ballot], list[list[Match]]]:
    ballots, trials = _ballots(batches, _look_up(stages, batches, round_), round_), []
    for blob, ballot in zip(blobs, ballots, strict=False):
        lengths, size = view.scene.lengths, view.scene.sizes.item(blob)
        leaders = hypotheses(
            ballot.votes(), lengths, size, round_.tried, round_.poses, round_.faintest
        )
        trials.append(Trial(blob, leaders, round_.kind != Kind.WHOLE or view.rough))
    return ballots, try_out(stages, view, trials)


def _play_alone(
    shard: Shard, view: View, blobs: Sequence[int], batches: Sequence[Patches], round_: Round
) -> tuple[list[Ballot], list[list[Match]]]:
    stages = LocalStages(shard)
    ballots, matches = _play(stages, view, blobs, batches, round_)
    for blob, ballot, found in zip(blobs, ballots, matches, strict=False):
        if not view.rough and not any(map(_is_exact, found)) and _is_thronged(ballot.hits):
            found += _play(stages, view, [blob], [ballot.patches], _THRONG)[1][0]
    return ballots, matches


def _is_exact(match: Match) -> bool:
    """Without a tilt, under which any of the throng may fit."""
    return match.freedom == RIGID and match.error < 0.06


def _is_thronged(hits: Hits) -> bool:
    return len(set(hits.numbers[hits.distances < _INDISTINCT].tolist())) >= _MANY_SHAPES


def _look_up(stages: Stages, batches: Sequence[Patches], round_: Round) -> list[Hits]:
    keys = np.concatenate([batch.keys for batch in batches]) if batches[1:] else batches[0].keys
    answers = stages.ask(Shard.lookup, keys, round_.nearest, round_.regions, round_.least)
    return [hits for answer in answers for hits in answer]


def _ballots(batches: Sequence[Patches], found: Sequence[Hits], round_: Round) -> list[Ballot]:
    if not found:
        return []
    hits, ballots, end = _side_by_side(found), [], 0
    for batch in batches:
        start, end = end, end + len(batch.keys)
        ballots.append(Ballot(batch, Hits(*(each[start:end] for each in hits)), round_.nearest))
    return ballots


def _side_by_side(found: Sequence[Hits]) -> Hits:
    if len(found) == 1:
        return found[0]
    return Hits(*(np.concatenate(each, axis=1) for each in zip(*found, strict=True)))


def _pooled(answers: Sequence[list[list[Match]]]) -> list[list[Match]]:
    return [[match for part in parts for match in part] for parts in zip(*answers, strict=True)]
