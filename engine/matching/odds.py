"""How strongly a match says that the object is this shape, and not one that is not enrolled.

Both measures are log odds, linear in what was measured. Their weights come from logistic regression
on labelled matches, with the true shape sometimes left out; docs/how-it-works.md has the data.
"""

import math

from shapestream.engine.matching.align import PERSPECTIVE
from shapestream.engine.matching.verify import Match

_PLENTY = 2.5  # sizes of detailed outline; beyond that, more adds little
_SMALL = 70  # pixels; any smaller smudge resembles something


def closeness(match: Match) -> float:
    """The log of how many times closer it lies than the best of many wrong shapes would."""
    return math.log(max(min(0.5, 0.003 * match.size), 0.0012 * match.size) / (match.error + 0.03))


def exact_odds(match: Match, explained: float) -> float:
    """For clean outlines. A hidden part leaves the rest exact, so closeness counts most."""
    close = closeness(match)
    unseen, covered, both, intruding = _flaws(match)
    return (
        -5.9
        + min(match.detail, _PLENTY) * (1.5 + 3.0 * max(close, 0))
        + 4.4 * math.log(max(match.detail / _PLENTY, 1))
        + 1.0 * close
        + 2.0 * explained
        - (1.0 * min(unseen / 0.1, 1) + 0.2 * unseen + 1.5 * covered + 11 * both)
        - (8 * intruding + 4 * min(intruding, 0.12))
        - 0.85 * min(match.odd, 4)
        - 7.0 * max(0.55 - match.visible, 0)
        - 0.65 * _loose(match)
        - (2.3 * _tilted(match) + 2.6 * (1 - match.squeeze))
        - 5.4 * (match.freedom == PERSPECTIVE)
        - 1.0 * match.mirrored
    )


def rough_odds(match: Match, explained: float) -> float:
    """For outlines that shadow, thickness or a lens have bent. Extent counts most."""
    unseen, covered, both, intruding = _flaws(match)
    return (
        -6.3
        + 1.55 * match.merit
        + 3.5 * explained
        + 0.6 * (min(match.visible, explained) > 0.97)
        - (0.9 * unseen + 3.5 * covered + 7.0 * both + 5.0 * intruding)
        - (1.7 * _tilted(match) + 4.0 * (1 - match.squeeze))
        - 15 * max(0.6 - match.visible, 0)
        - 0.8 * _loose(match)
        - 5.0 * max(math.log(_SMALL / match.size), 0)
    )


def intrusion(match: Match) -> float:
    """The edge inside the part, beyond what an occluder's own edge accounts for."""
    return max(match.intruding - 1.1 * (1 - match.visible - match.covered) * match.length, 0)


def _flaws(match: Match) -> tuple[float, float, float, float]:
    """Outline missing over background, over blob, and over both, as no one occluder leaves it."""
    covered = match.covered * match.length
    unseen = max(1 - match.visible, 0) * match.length - covered
    return (
        min(unseen, 1.5),
        min(covered, 1.5),
        min(unseen, covered, 0.3),
        min(intrusion(match), 2),
    )


def _loose(match: Match) -> float:
    return math.log(min(max(match.looseness, 1), 100))


def _tilted(match: Match) -> float:
    return min((1 - match.squeeze) / 0.01, 1)
