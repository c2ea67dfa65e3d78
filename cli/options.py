"""Options that several commands share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

from shapestream.common.addresses import DEFAULT_ADDRESS
from shapestream.common.errors import BadInput
from shapestream.common.tokens import token_text

if TYPE_CHECKING:
    from shapestream.client import Client
    from shapestream.common.plane import Plane
    from shapestream.common.recognizer import Recognizer


@Parameter(name="*", group="Where")
@dataclass(frozen=True, kw_only=True)
class Server:
    server: str | None = None
    """HOST:PORT of a running server. Default: 127.0.0.1:7150."""
    token_file: Path | None = None
    """A file that holds the server's token. Default: the variable SHAPESTREAM_TOKEN."""
    tls_ca: Path | None = None
    """Use TLS, and trust this PEM certificate. Default: public ones, beyond loopback."""
    plaintext: bool = False
    """Send the token without TLS, even to another machine."""

    def connect(self) -> "Client":
        from shapestream.client import Client

        if self.tls_ca and self.plaintext:
            raise BadInput("give --tls-ca or --plaintext, not both")
        token = os.environ.get("SHAPESTREAM_TOKEN", "")
        if self.token_file:
            token = token_text(self.token_file)
        tls = False if self.plaintext else self.tls_ca
        return Client(self.server or DEFAULT_ADDRESS, token=token.strip() or None, tls=tls)


@Parameter(name="*", group="Where")
@dataclass(frozen=True, kw_only=True)
class Catalog(Server):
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
        return self.connect()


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


DEFAULT_SERVER, OWN_CATALOG, NO_SCALE = Server(), Catalog(), Scale()
