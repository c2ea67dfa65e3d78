"""What a search by likeness returns."""

from dataclasses import dataclass

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput

DEFAULT_TOP, MAX_TOP = 10, 1000
DUPLICATE_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class LookAlike:
    """A catalog shape that resembles a query."""

    id: str
    score: float
    """1 for the same outline, falling toward 0. Shapes of one kind mostly score above 0.5."""
    rings: tuple[Array, ...] = ()
    """If asked for: the outline, then the holes, each (n, 2), at an arbitrary scale, y down."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """The catalog's shapes that are most like one query."""

    candidates: tuple[LookAlike, ...]
    """Best first."""
    rings: tuple[Array, ...] = ()
    """If asked for: the query as it was read."""


@dataclass(frozen=True)
class Duplicate:
    """Two catalog shapes that nearly coincide, once moved, turned, scaled and perhaps flipped."""

    first: str
    second: str
    gap: float
    """The farthest that an edge of one lies from the other's edges, as a share of their length."""
    mirrored: bool
    """Whether one must be flipped over."""


def check_top(top: int) -> None:
    if not 1 <= top <= MAX_TOP:
        raise BadInput(f"top must be from 1 to {MAX_TOP}, not {top}")
