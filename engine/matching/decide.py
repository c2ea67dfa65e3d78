"""Name a blob's best match, or say why not. "Unknown" beats a wrong name."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel
from shapestream.engine.matching.odds import exact_odds, rough_odds
from shapestream.engine.matching.verify import Match
from shapestream.engine.outlines.view import View, mapped

SMALLEST = 16.0
"""Pixels. A smaller blob has no shape to speak of."""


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


_EXACT = _Bar(exact=True, odds=0, lead=0.3, tie=0.7)
_IN_A_PHOTO = _Bar(exact=False, odds=-0.7, lead=0.7, tie=2.5)
_INEXACT = _Bar(exact=False, odds=1, lead=2, tie=1)  # clean outlines should have fitted better
_TRACK_BONUS = 3
_CLEAR_LEAD = 3


class _Scored(NamedTuple):
    rank: float
    odds: float
    explained: float
    match: Match


def decide(matches: Sequence[Match], view: View, blob: int, followed: bool = False) -> Verdict:
    """Judge the matches for what is still unexplained of a blob.

    A match that is `followed` from earlier frames needs less evidence from this one.
    """
    lengths, size = view.scene.lengths[view.scene.span(blob)], float(view.scene.sizes[blob])
    # A fragment is walked along both of its sides, and a part lies on one.
    total = float(lengths.sum()) / (2 if blob == view.scene.fragments else 1)
    if not matches or not total:
        return Verdict()
    shares = [min(float(lengths @ match.seen) / total, 1) for match in matches]
    verdicts = []
    for bar in (_IN_A_PHOTO, _EXACT) if view.rough else (_EXACT, _INEXACT):
        scored = [_scored(*pair, size, bar) for pair in zip(matches, shares, strict=True)]
        scored.sort(key=lambda each: (each.match.wrong_size, -each.rank, each.match.number))
        verdicts.append(
            _judged(scored, lengths, bar._replace(odds=bar.odds - _TRACK_BONUS * followed))
        )
        if not verdicts[-1].doubt:
            return verdicts[-1]
    return max(verdicts, key=lambda verdict: verdict.support)


def _scored(match: Match, explained: float, size: float, bar: _Bar) -> _Scored:
    if not bar.exact:
        odds = rough_odds(match, explained)
        return _Scored(odds, odds, explained, match)
    # The odds level off as evidence abounds. Merit does not, so one small hole still decides.
    odds = exact_odds(match, explained, size)
    return _Scored(odds + match.merit * explained**4, odds, explained, match)


def _judged(scored: Sequence[_Scored], lengths: Array, bar: _Bar) -> Verdict:
    first, *others = scored
    claimed = lengths * first.match.seen
    least = 0.4 * float(claimed.sum())
    rivals = [each for each in others if claimed @ each.match.seen > least]

    lead, ties = math.inf, [first]
    for rival in rivals:
        behind = first.rank - rival.rank
        if rival.match.wrong_size or behind >= _CLEAR_LEAD:
            break
        same_shape = not bar.exact and rival.match.number == first.match.number
        if not (same_shape or _same_outline(first.match, rival.match)):
            lead = min(lead, behind)
        elif behind < bar.tie:
            ties.append(rival)
        if behind >= bar.tie and lead < math.inf:
            break
    best = min(ties, key=lambda each: each.match.mirrored)
    match = best.match
    ranked = {match.number: match}
    for each in (first, *rivals):
        ranked.setdefault(each.match.number, each.match)
    alike = [each for each in ties if each.match.mirrored == match.mirrored]

    doubt = None
    if first.odds < bar.odds:
        poor = match.visible > 0.5 or best.explained < 0.5
        doubt = "no enrolled shape fits it well" if poor else "too little of it is in view"
    elif match.wrong_size:
        doubt = f"it has the outline of {match.model.id}, but not the size"
    elif lead < bar.lead:
        doubt = "several enrolled shapes fit what is in view"
        alike += [each for each in rivals if first.rank - each.rank < bar.lead]
    # Under a free pose many shapes look alike, and the right one may not have had its trial yet.
    plain = bar.exact and min(match.visible, best.explained) > 0.97 and match.squeeze > 0.99
    decisive = first.odds > bar.odds + (1.5 if plain else 4) and (plain or lead > 1.5)
    return Verdict(
        tuple(ranked.values()),
        doubt,
        decisive,
        tuple({each.match.model.id: 0 for each in alike if each.match.number != match.number}),
        best.explained,
        rough_odds(first.match, first.explained),
    )


def _same_outline(first: Match, second: Match) -> bool:
    """Whether two posed outlines, hidden parts included, are as close as the picture can tell."""
    ours, theirs = (mapped(match.pose, match.model.points[:, :2]) for match in (first, second))
    limit = max(0.7, 0.5 * first.error)
    return _mean_distance(ours, theirs) < limit and _mean_distance(theirs, ours) < limit


@kernel
def _mean_distance(points: Array, path: Array) -> float:
    total = count = 0.0
    for i in range(0, len(points), len(points) // 48 + 1):
        x, y = points[i, 0], points[i, 1]
        nearest, least = 0, math.inf
        for j in range(0, len(path), 2):
            squares = (path[j, 0] - x) ** 2 + (path[j, 1] - y) ** 2
            if squares < least:
                nearest, least = j, squares
        for j in (nearest - 1, (nearest + 1) % len(path)):
            dx, dy = path[j, 0] - path[nearest, 0], path[j, 1] - path[nearest, 1]
            ux, uy = x - path[nearest, 0], y - path[nearest, 1]
            share = min(max((ux * dx + uy * dy) / (dx * dx + dy * dy + 1e-12), 0), 1)
            least = min(least, (ux - share * dx) ** 2 + (uy - share * dy) ** 2)
        total, count = total + math.sqrt(least), count + 1
    return total / count
