"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

from shapestream.common.errors import BadInput

if TYPE_CHECKING:
    from shapestream.common.plane import Plane
    from shapestream.common.recognizer import Recognizer


@Parameter(name="*", group="Which catalog")
@dataclass(frozen=True, kw_only=True)
class Catalog:
    server: str | None = None
    """HOST:PORT of a running server. Without it, the command works in process."""
    data: Path | None = None
    """The data folder to work on in process. Default: the user's own."""

    def open(self) -> "Recognizer":
        if self.server is None:
            from shapestream.engine.local import Local

            return Local(self.data)
        if self.data is not None:
            raise BadInput("give --server or --data, not both: a server has its own data folder")
        from shapestream.client import Client

        return Client(self.server)


@Parameter(name="*", group="Millimeters")
@dataclass(frozen=True, kw_only=True)
class Scale:
    mm_per_pixel: float | None = None
    """The pictures' scale, for a camera that looks straight down."""
    plane: Path | None = None
    """A file written by `shapestream calibrate`, for a camera at any angle."""

    def load(self) -> "Plane | None":
        from shapestream.common.plane import Plane

        if self.mm_per_pixel is None:
            return None if self.plane is None else Plane.load(self.plane)
        if self.plane is not None:
            raise BadInput("give --mm-per-pixel or --plane, not both")
        return Plane.from_scale(self.mm_per_pixel)


OWN_CATALOG, NO_SCALE = Catalog(), Scale()
