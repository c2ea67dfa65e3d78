"""What users send: frames, contours, and the options that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass

from shapestream.common.arrays import Array
from shapestream.common.plane import Plane


@dataclass(frozen=True, eq=False)
class Contour:
    """An (n, 2) array of x, y along an edge, in pixels, running either way."""

    points: Array
    closed: bool = True
    """False for a fragment. A closed contour inside another is a hole in it."""


@dataclass(frozen=True, eq=False)
class ContourBatch:
    """Contours in place of a picture."""

    contours: Sequence[Contour]
    more: bool = False
    """Whether the next batch goes on with the same frame. Evidence accumulates until the last."""


Picture = bytes | Array
"""An encoded picture file, or pixels as OpenCV holds them: gray, BGR or BGRA."""

Frame = Picture | ContourBatch


@dataclass(frozen=True)
class RecognizeOptions:
    """Settings for a stream of frames."""

    track: bool = False
    """Whether the frames follow one another in time, so that objects keep a track id."""
    plane: Plane | None = None
    """Gives results in millimeters, and rejects parts of the wrong size."""


@dataclass(frozen=True)
class ReadOptions:
    """How to turn a file into shapes."""

    several: bool = False
    """Take each object of a picture as a shape. Without it, a picture of several is refused."""
    plane: Plane | None = None
    """The plane that a picture shows; gives its shapes a size."""
    units: str | None = None
    """The unit of a drawing's or an outline's coordinates, such as "mm" or "in"."""
    layers: tuple[str, ...] = ()
    """The layers of a drawing to read; all visible ones if empty."""
