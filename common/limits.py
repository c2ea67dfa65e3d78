"""Limits that both ends of a connection know."""

from shapestream.common.errors import BadInput

MAX_MESSAGE_BYTES = 256 * 2**20
MAX_INPUT_BYTES = 240 * 2**20  # leaves room in a message for the rest of a batch
MAX_PAGE = 1000
FRAMES_IN_FLIGHT = 4
"""How many of a stream's frames may be worked on, or wait to be read, at once."""


def check_size(size: int) -> None:
    """Refuse a file or frame that would not fit in a message, in process too."""
    if size > MAX_INPUT_BYTES:
        raise BadInput(f"{size:,} bytes are more than the limit of {MAX_INPUT_BYTES >> 20} MiB")
