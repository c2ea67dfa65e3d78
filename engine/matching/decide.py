"""Name a blob's best match, or say why not. "Unknown" beats a wrong name."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.matching.coincide import coincide
from shapestream.engine.matching.odds import closeness, exact_odds, intrusion, rough_odds
from shapestream.engine.matching.verify import Match
from shapestream.engine.outlines.view import View

SMALLEST = 16.0
"""Pixels. A smaller blob has no shape to speak of."""

TIED = "several enrolled shapes fit what is in view"


class Verdict(NamedTuple):
    ranked: tuple[Match, ...] = ()
    """The best match, then the other shapes that compete for the same outline."""
    doubt: str | None = "no enrolled shape resembles it"
    """Why the best match is not named; None if it is."""
    decisive: bool = False
    """Whether more patches could not change this."""
    alike: tuple[str, ...] = ()
    explained: float = 0.0
    """The share of the blob's unexplained outline that the best match explains."""
    support: float = -math.inf
    """Rough odds, by which matches in different readings of a picture can be compared."""

    def whole(self, share: float) -> bool:
        """Whether so much of the model is seen, and so much of the blob is explained."""
        return min(self.ranked[0].visible, self.explained) > share


class _Bar(NamedTuple):
    """What a match must reach, in log odds."""

    exact: bool
    odds: float
    lead: float
    """Over any different answer."""
    tie: float
    """Shapes with one outline and less than this between them cannot be told apart."""
    lead_worth: float = 0
    """How much of a lead makes up for odds that fall short."""


_EXACT = _Bar(exact=True, odds=0, lead=0.3, tie=0.7)
_IN_A_PHOTO = _Bar(exact=False, odds=0, lead=0.7, tie=3, lead_worth=0.4)
_INEXACT = _Bar(exact=False, odds=1, lead=2, tie=1)  # clean outlines should have fitted better
_TRACK_BONUS = 3
_SHOWN_IN_A_PHOTO = 2  # such a part is at hand, and a photo of it fits another less than exactly
_CLEAR_LEAD = 5
_LOOSEST = 12


class _Scored(NamedTuple):
    rank: float
    """The odds, and a prior that counts only between rivals."""
    odds: float
    explained: float
    match: Match


def decide(matches: Sequence[Match], view: View, blob: int, followed: bool = False) -> Verdict:
    """Judge the matches for what is still unexplained of a blob.

    A match that is `followed` from earlier frames needs less evidence from this one.
    """
    lengths = view.scene.lengths[view.scene.span(blob)]
    # A fragment is walked along both of its sides, and a part lies on one.
    total = float(lengths.sum()) / (2 if blob == view.scene.fragments else 1)
    if not matches or not total:
        return Verdict()
    # In a heap, a part need explain no more than it would beside one other.
    shares = [
        min(float(lengths.dot(m.seen)) / min(total, 2 * m.length * m.size), 1) for m in matches
    ]
    verdicts = []
    shown = max(matches, key=lambda match: match.merit).model.facts.from_photo
    inexact = _IN_A_PHOTO if shown else _INEXACT
    for bar in (_IN_A_PHOTO, _EXACT) if view.rough else (_EXACT, inexact):
        scored = [_scored(*pair, bar, view.rough) for pair in zip(matches, shares, strict=True)]
        scored.sort(key=lambda each: (each.match.wrong_size, -each.rank, each.match.number))
        lowered = bar._replace(odds=bar.odds - _TRACK_BONUS) if followed else bar
        verdicts.append(_judged(scored, lengths, lowered))
        if not verdicts[-1].doubt:
            return verdicts[-1]
    return max(verdicts, key=lambda verdict: (verdict.doubt == TIED, verdict.support))


def _scored(match: Match, explained: float, bar: _Bar, in_a_photo: bool) -> _Scored:
    odds = (exact_odds if bar.exact else rough_odds)(match, explained)
    if in_a_photo and match.model.facts.from_photo:
        return _Scored(odds + _SHOWN_IN_A_PHOTO, odds, explained, match)
    return _Scored(odds, odds, explained, match)


def _judged(scored: Sequence[_Scored], lengths: Array, bar: _Bar) -> Verdict:
    first, *others = scored
    claimed = np.logical_and(lengths, first.match.seen)
    least = 0.4 * np.count_nonzero(claimed)
    rivals = [each for each in others if np.count_nonzero(claimed & each.match.seen) > least]

    lead, ties = math.inf, [first]
    for rival in rivals:
        behind = first.rank - rival.rank
        if rival.match.wrong_size or behind >= _CLEAR_LEAD:
            break
        # Two poses of one shape are two answers only if they disagree about a hidden part.
        same_shape = rival.match.number == first.match.number and (
            not bar.exact or (first.explained > 0.97 and lengths.all())
        )
        if not (same_shape or _same_outline(first.match, rival.match)):
            lead = min(lead, 0 if _fits_as_well(rival, first) else behind)
        elif behind < bar.tie:
            ties.append(rival)
    best = min(ties, key=lambda each: (each.rank == each.odds, each.match.mirrored))
    match = best.match
    ranked = {match.number: match}
    for each in (first, *rivals):
        ranked.setdefault(each.match.number, each.match)
    alike = [each for each in ties if each.match.mirrored <= match.mirrored]

    doubt = None
    if first.odds + bar.lead_worth * min(lead, _CLEAR_LEAD) < bar.odds:
        poor = match.visible > 0.5 or best.explained < 0.5
        doubt = "no enrolled shape fits it well" if poor else "too little of it is in view"
    elif match.visible < 0.55 and match.looseness > _LOOSEST:
        doubt = "too little of it is in view"
    elif match.wrong_size:
        doubt = f"it has the outline of {match.model.id}, but not the size"
    elif lead < bar.lead:
        doubt = TIED
        alike += [r for r in rivals if first.rank - r.rank < bar.lead or _fits_as_well(r, first)]
    # Under a free pose many shapes look alike, and the right one may not have had its trial yet.
    plain = bar.exact and min(match.visible, best.explained) > 0.97 and match.squeeze > 0.99
    margin = first.odds - bar.odds
    decisive = margin > 1.5 if plain else lead > 1.5 and margin + min(lead, 5) > 5.5
    decisive &= intrusion(first.match) < 0.1
    decisive &= closeness(first.match) > (0.5 if bar.exact else -0.7)
    return Verdict(
        tuple(ranked.values()),
        doubt,
        decisive,
        tuple({each.match.model.id: 0 for each in alike if each.match.number != match.number}),
        best.explained,
        rough_odds(first.match, first.explained) + first.rank - first.odds,
    )


def _fits_as_well(rival: _Scored, first: _Scored) -> bool:
    """Whether only a guess about the hidden part would set the two apart."""
    theirs, ours = rival.match, first.match
    return (
        ours.visible < 0.9
        and rival.explained > first.explained - 0.005
        and theirs.error < 1.03 * ours.error + 0.015
        and (theirs.freedom, theirs.mirrored) <= (ours.freedom, ours.mirrored)
        and theirs.odd <= ours.odd
        and theirs.covered * (1 - theirs.visible - theirs.covered) < 0.01
    )


def _same_outline(first: Match, second: Match) -> bool:
    """Whether two posed outlines, hidden parts included, are as close as the picture can tell."""
    limit = max(0.7, 0.5 * first.error)
    return coincide(first.model.points, first.pose, second.model.points, second.pose, limit)
