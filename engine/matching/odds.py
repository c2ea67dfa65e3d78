"""How strongly a match says that the object is this shape, and not one that is not enrolled.

Both measures are log odds, linear in what was measured. Their weights come from logistic regression
on labelled matches, with the true shape sometimes left out; docs/how-it-works.md has the data.
"""

import math

from shapestream.engine.matching.align import PERSPECTIVE
from shapestream.engine.matching.verify import Match

_PLENTY = 2.5  # sizes of detailed outline; beyond that, more adds little


def exact_odds(match: Match, explained: float, size: float) -> float:
    """For clean outlines. A hidden part leaves the rest exact, so closeness counts most."""
    chance_error = max(min(0.5, 0.003 * size), 0.0012 * size)  # what the best wrong shape reaches
    closeness = math.log(chance_error / (match.error + 0.03))
    unseen, covered, both = _missing(match)
    return (
        -5.9
        + min(match.detail, _PLENTY) * (1.2 + 3.6 * max(closeness, 0))
        + 4.8 * math.log(max(match.detail / _PLENTY, 1))
        + 0.9 * closeness
        + 0.6 * explained
        - (1.3 * unseen + 1.0 * covered + 11.7 * both)
        - 1.2 * min(match.odd, 4)
        - 2.8 * max(0.55 - match.visible, 0)
        - 0.3 * math.log(min(max(match.looseness, 1), 100))
        - (1.5 * _tilted(match) + 3.2 * (1 - match.squeeze))
        - 5.4 * (match.freedom == PERSPECTIVE)
        - 1.0 * match.mirrored
    )


def rough_odds(match: Match, explained: float) -> float:
    """For outlines that shadow, thickness or a lens have bent. Extent counts most."""
    unseen, covered, both = _missing(match)
    return (
        -6.3
        + 1.45 * match.merit
        + 3.4 * explained
        + 0.9 * (min(match.visible, explained) > 0.97)
        - (0.55 * unseen + 2.2 * covered + 7.4 * both)
        - (1.8 * _tilted(match) + 4.3 * (1 - match.squeeze))
    )


def _missing(match: Match) -> tuple[float, float, float]:
    """Outline that is missing over the background, over the blob, and both: an occluder does one."""
    covered = match.covered * match.length
    unseen = max(1 - match.visible, 0) * match.length - covered
    return min(unseen, 1.5), min(covered, 1.5), min(unseen, covered, 0.3)


def _tilted(match: Match) -> float:
    return min((1 - match.squeeze) / 0.01, 1)
