"""What recognition returns."""

from dataclasses import dataclass

from shapestream.common.arrays import Array


@dataclass(frozen=True)
class Candidate:
    """A catalog shape that an object may be."""

    id: str
    score: float
    """0 to 1: the share of the vote, T(c), while provisional; the quality of fit when final."""


@dataclass(frozen=True, eq=False)
class Pose:
    """Where a catalog shape lies in a frame."""

    matrix: Array
    """(2, 3): the enrolled file's coordinates to frame pixels."""
    angle: float
    """Degrees clockwise on the screen, from the way the part was enrolled."""
    scale: float
    """Pixels per enrolled unit, along the direction that tilt does not shorten."""
    tilt: float
    """Degrees between the line of sight and the part's normal."""
    mirrored: bool
    visible: float
    """The share of the shape's outline that was seen."""
    symmetry: int
    """How many turns of the shape look the same: 1 for most, 4 for a square, 0 for a disc."""
    homography: Array | None = None
    """(3, 3), given where perspective fits clearly better than `matrix`."""


@dataclass(frozen=True, eq=False)
class Detection:
    """One object in a frame."""

    id: str | None
    """None for an unknown object, and in provisional rankings."""
    score: float
    candidates: tuple[Candidate, ...]
    """Best first."""
    center: tuple[float, float]
    outline: Array | None = None
    """(n, 2) in pixels: the whole shape's, hidden part included, or what was seen of an unknown."""
    holes: tuple[Array, ...] = ()
    pose: Pose | None = None
    alike: tuple[str, ...] = ()
    """Other catalog shapes that the picture cannot tell from the first candidate."""
    reason: str | None = None
    """Why the object is unknown."""
    track: int | None = None
    counted: bool = False
    """True in exactly one frame of a track: the one in which its identity settles."""
    center_mm: tuple[float, float] | None = None
    size_mm: tuple[float, float] | None = None
    """Length and width of the smallest rectangle around the outline."""


@dataclass(frozen=True, eq=False)
class Result:
    """A frame's provisional ranking, or its one final answer."""

    objects: tuple[Detection, ...] = ()
    final: bool = True
    frame: int = 0
    """The frame's place in its stream, from 0."""
    error: str | None = None
    """Why this frame could not be used. The stream goes on."""
    dropped: int = 0
    """How many frames a live source has skipped so far."""
