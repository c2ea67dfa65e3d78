"""What the catalog holds."""

from dataclasses import dataclass

from shapestream.common.arrays import Array


@dataclass(frozen=True, eq=False)
class Shape:
    """A part's outline, in the coordinates of the file that it came from.

    Rings are (n, 2) arrays of x, y. They may run either way round, and close by themselves.
    """

    id: str
    outline: Array
    holes: tuple[Array, ...] = ()
    mm_per_unit: float | None = None
    """The part's real size, if known."""
    y_up: bool = False
    """Whether y points up, as in a DXF, rather than down, as in a picture."""
    from_photo: bool = False
    """Whether shadow and glare may have bent the outline, so that a looser fit is forgiven."""
