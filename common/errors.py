"""The errors that Shapestream raises on purpose. Their messages are written for users."""


class ShapestreamError(Exception):
    """The base of all of them."""


class BadInput(ShapestreamError, ValueError):
    """A file, frame or option that cannot be used, or is past a stated limit."""
