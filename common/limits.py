"""Limits that both ends of a connection know."""

from shapestream.common.errors import BadInput

MAX_MESSAGE_BYTES = 256 * 2**20
MAX_INPUT_BYTES = 240 * 2**20  # leaves room in a message for the rest of a batch
MAX_PAGE = 1000
FRAMES_IN_FLIGHT = 4
"""How many of a stream's frames may be worked on, or wait to be read, at once."""
MAX_STREAMS = 256
"""How many streams and other calls a server has open at once, unless it is told otherwise."""
MAX_WAITING_BYTES = 2 * 2**30
"""Of all streams' unanswered frames."""
RECOVERY_SECONDS = 30.0
"""How long a frame waits for an actor that is being restarted."""


def check_size(size: int) -> None:
    """Refuse a file or frame that would not fit in a message, in process too."""
    if size > MAX_INPUT_BYTES:
        raise BadInput(f"{size:,} bytes are more than the limit of {MAX_INPUT_BYTES >> 20} MiB")
