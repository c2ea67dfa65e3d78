"""What goes into the catalog, and what it says in return."""

from dataclasses import dataclass, field
from enum import StrEnum

from shapestream.common.inputs import Picture, ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid


@dataclass(frozen=True, eq=False)
class Upload:
    """A file to enroll, held in memory."""

    name: str
    """The suffix gives the format, and the stem the id. For pixels, the whole name is the id."""
    data: Picture
    lines_before: int = 0
    """For JSON Lines sent in pieces: how many lines came before this piece."""


@dataclass(frozen=True)
class EnrollOptions:
    """How to turn files into shapes, and what to do with them."""

    read: ReadOptions = field(default_factory=ReadOptions)
    replace: bool = False
    """Overwrite a different shape of the same id, rather than refuse the new one."""
    dry_run: bool = False
    """Say what would happen, and store nothing."""
    outlines: bool = False
    """Return each shape as it was read."""


class Status(StrEnum):
    ADDED = "added"
    REPLACED = "replaced"
    UNCHANGED = "unchanged"
    REFUSED = "refused"


@dataclass(frozen=True, eq=False)
class Enrollment:
    """What became of one shape, or of a file or line that gave none."""

    source: str
    status: Status
    id: str | None = None
    error: str | None = None
    shape: Shape | None = None

    @classmethod
    def refusal(cls, source: str, error: object, id: str | None = None) -> "Enrollment":
        return cls(source, Status.REFUSED, id, str(error))


@dataclass(frozen=True)
class Entry:
    """A shape, without its coordinates."""

    id: str
    points: int
    holes: int
    mm_per_unit: float | None
    solid: bool = False
    """Whether it is a 3D object."""


@dataclass(frozen=True)
class Description:
    """What a recognizer holds and reads."""

    shapes: int
    shards: int
    suffixes: frozenset[str]
    """The file types that can be enrolled, such as ".png"."""


Item = Upload | Shape | Solid
"""One thing to enroll."""
