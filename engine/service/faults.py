"""Keeps one item's failure from ending its stream."""

import logging

from shapestream.common.errors import ShapestreamError

_log = logging.getLogger("shapestream")


def explain(error: Exception) -> str:
    """The message for the user. An error that nobody foresaw is logged with its traceback."""
    if isinstance(error, ShapestreamError):
        return str(error)
    _log.error("internal error", exc_info=error)
    return f"internal error ({type(error).__name__}); the log has its traceback"
