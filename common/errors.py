"""The errors that Shapestream raises on purpose. Their messages are written for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class ShapestreamError(Exception):
    """The base of all of them."""


class BadInput(ShapestreamError, ValueError):
    """A file, frame or option that cannot be used, or is past a stated limit."""


class NotFound(ShapestreamError, LookupError):
    """The catalog holds nothing under that id."""


class CatalogError(ShapestreamError):
    """The data folder cannot be read or written."""


class Unavailable(ShapestreamError, ConnectionError):
    """The server, or one of its actors, cannot be reached. Trying again may work."""


class DeadlineExceeded(ShapestreamError, TimeoutError):
    """A call took longer than it was allowed."""


class Overloaded(ShapestreamError):
    """The server is at a stated limit. Trying again later may work."""


class Unauthenticated(ShapestreamError, PermissionError):
    """The caller gave no token, or one that the server does not know."""


class Forbidden(ShapestreamError, PermissionError):
    """The caller's token does not allow the call."""


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Have any BadInput say which file it is about."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from error
