"""Why an object was given its name, or none. Coordinates are frame pixels."""

from dataclasses import dataclass

from shapestream.common.arrays import Array
from shapestream.common.results import Detection


@dataclass(frozen=True, eq=False)
class Stretch:
    """A patch: the part of the seen outline to which one polynomial was fitted."""

    points: Array
    vote: str
    """The shape that got most of its vote."""
    weight: float
    """That shape's share of it."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A catalog shape, laid over the seen outline."""

    id: str
    score: float
    rings: tuple[Array, ...]
    """The outline, then the holes, each (n, 3): x, y, and the distance to the nearest seen edge."""
    visible: float
    """The share of its outline that lies on an edge."""
    error: float
    """The mean gap over that share."""


@dataclass(frozen=True, eq=False)
class Explanation:
    detection: Detection
    seen: tuple[Array, ...]
    """The outline and holes of the whole blob that the object lies in."""
    patches: tuple[Stretch, ...]
    fits: tuple[Fit, ...]
    """The best shape, then the runner-up, if there are that many."""
    unteachable: str | None
    """Why `seen` must not be enrolled as this object's shape; None if it may."""
