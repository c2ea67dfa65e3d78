"""Name a blob's best match, or say why not. "Unknown" beats a wrong name."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel
from shapestream.engine.matching.verify import Match
from shapestream.engine.outlines.view import mapped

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
    lead: float = 0.0
    """About the log of how many times closer it lies than any different answer."""


def decide(matches: Sequence[Match], lengths: Array, size: float) -> Verdict:
    """Judge the matches for a blob, of which `lengths` is the outline still unexplained."""
    if not matches:
        return Verdict()
    best, *others = sorted(
        matches, key=lambda match: (match.wrong_size, -match.merit, match.number)
    )
    seen = float(lengths @ best.seen)
    explained = seen / float(lengths.sum())
    rivals = [m for m in others if float(lengths @ (m.seen & best.seen)) > 0.4 * seen]
    ranked = tuple({m.number: m for m in reversed([best, *rivals])}.values())
    ranked = tuple(sorted(ranked, key=lambda m: (m.wrong_size, -m.merit, m.number)))

    lead, alike = 2.0, []
    for rival in rivals:
        behind = (best.merit - rival.merit) * size / (seen + 1e-9)
        if rival.wrong_size or behind >= lead:
            break
        if behind < 0.05 and rival.number != best.number:
            alike.append(rival.model.id)
        if behind > 0.7 or _apart(best, rival) > max(0.7, 0.5 * best.error):
            lead = behind
    doubt, decisive = _doubt(best, explained, seen / size, lead, size)
    return Verdict(ranked, doubt, decisive, tuple(dict.fromkeys(alike)), explained, lead)


def _doubt(best: Match, explained: float, extent: float, lead: float, size: float):
    exact = best.error < 0.2 + 0.0004 * size
    whole = best.visible > 0.9 and explained > 0.9
    if best.wrong_size:
        return "wrong size", False
    if size < SMALLEST:
        return "too small", True
    if whole and exact:
        return None, (best.visible > 0.97 and explained > 0.97) or lead > 0.5
    if best.visible < 0.35:
        return "too little", False
    if best.looseness > 30:
        return "loose", False
    if exact:
        return (None if lead > 0.03 else "ambiguous"), lead > 0.4
    if lead > 0.4 and best.error < 0.005 * size:
        return None, False
    return "poor", False


def _apart(first: Match, second: Match) -> float:
    """The mean distance between two posed outlines, hidden parts included."""
    ours, theirs = (mapped(match.pose, match.model.points[:, :2]) for match in (first, second))
    return max(_mean_distance(ours, theirs), _mean_distance(theirs, ours))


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
