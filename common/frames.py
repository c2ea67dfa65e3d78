"""Whatever a caller gives as a frame, in the one form that both the engine and the wire take."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour, ContourBatch, Frame, Picture, RecognizeOptions
from shapestream.common.limits import FRAMES_IN_FLIGHT, MAX_INPUT_BYTES, check_size
from shapestream.common.plane import Plane
from shapestream.common.results import Result


@runtime_checkable
class Captured(Protocol):
    """A frame from a `Source`."""

    @property
    def picture(self) -> Picture: ...
    @property
    def dropped(self) -> int: ...
    @property
    def error(self) -> str | None: ...


FrameLike = Frame | str | os.PathLike[str] | Captured
"""A frame, the path of a picture, or a capture."""

END_OF_FRAME = ContourBatch(())


@dataclass(frozen=True, eq=False)
class Outgoing:
    """One message of a stream, with what only its sender knows."""

    given: Any
    frame: Frame
    error: str | None = None
    """Why `given` could not be sent. `frame` then stands in for it, and is sure to be refused."""

    def ends_with(self, result: Any) -> bool:
        """Whether a result, or its message, is the last that answers this one."""
        return result.final or continues(self.frame)


class Feed:
    """The sender's side of one stream of frames."""

    def __init__(self, frames: object, track: bool | None, plane: Plane | None) -> None:
        if isinstance(frames, str | bytes | os.PathLike):
            raise TypeError("a stream takes a Source or an iterable of frames, not one frame")
        moving = getattr(frames, "moving", False)
        self.options = RecognizeOptions(moving if track is None else track, plane)
        self.live: bool = getattr(frames, "live", False)
        # A live frame is taken only once the last is answered, so that lag cannot build up.
        self.window = 1 if self.live else FRAMES_IN_FLIGHT
        self._last: Outgoing | None = None
        self._error: str | None = None

    def prepare(self, given: FrameLike) -> Outgoing:
        try:
            self._last = Outgoing(given, checked_frame(given))
        except BadInput as error:
            unusable = ContourBatch([Contour(np.full((1, 2), np.nan))], more=True)
            self._last = Outgoing(given, unusable if continues(given) else b"", str(error))
        return self._last

    def ending(self) -> list[Outgoing]:
        """What closes a frame that the last batch left open."""
        if self._last and continues(self._last.frame):
            return [Outgoing(self._last.given, END_OF_FRAME)]
        return []

    def outgoing(self, frames: Iterable[FrameLike]) -> Iterator[Outgoing]:
        yield from map(self.prepare, frames)
        yield from self.ending()

    def complete(self, sent: Outgoing, result: Result) -> Result:
        """Add what the sender knows to a result. Call it on results in their order."""
        error = self._error or sent.error
        self._error = None if result.final else error
        dropped = getattr(sent.given, "dropped", 0)
        if error or dropped:
            return replace(result, error=error or result.error, dropped=dropped)
        return result


def continues(frame: object) -> bool:
    """Whether this is a batch of contours that more will follow."""
    return isinstance(frame, ContourBatch) and frame.more


def checked_frame(given: FrameLike) -> Frame:
    if isinstance(given, str | os.PathLike):
        return read_file(given)
    if isinstance(given, ContourBatch):
        contours = [Contour(ring(each.points), bool(each.closed)) for each in given.contours]
        check_size(sum(contour.points.nbytes for contour in contours))
        return ContourBatch(contours, bool(given.more))
    if isinstance(given, bytes | np.ndarray) or not isinstance(given, Captured):
        return checked_picture(given)
    if given.error:
        raise BadInput(given.error)
    return checked_picture(given.picture)


def checked_picture(picture: object) -> Picture:
    """Bytes, or (h, w, channels) pixels of a depth that the wire carries."""
    if isinstance(picture, bytes | bytearray | memoryview):
        check_size(len(picture))
        return bytes(picture)
    if not isinstance(picture, np.ndarray):
        raise BadInput(f"a picture must be bytes or a NumPy array, not {type(picture).__name__}")
    pixels = picture[..., None] if picture.ndim == 2 else picture
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.dtype.kind not in "buif":
        raise BadInput(f"pixels must be gray, BGR or BGRA, not {picture.dtype} {picture.shape}")
    depth = np.dtype({"b1": "u1", "u1": "u1", "u2": "<u2"}.get(pixels.dtype.str[1:], "<f4"))
    check_size(pixels.size * depth.itemsize)
    return pixels.astype(depth, copy=False)


def ring(points: object) -> Array:
    """A new (n, 2) float array. OpenCV's (n, 1, 2) contours are taken too."""
    try:
        array = np.array(points, float, order="C")
    except (OverflowError, TypeError, ValueError) as error:
        raise BadInput("points must be pairs of numbers, [[x, y], ...]") from error
    if array.size and array.shape[1:] not in ((2,), (1, 2)):
        raise BadInput("points must be pairs of numbers, [[x, y], ...]")
    check_size(array.nbytes)
    return array.reshape(-1, 2)


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (a Path costs more than the reading)
            size = os.fstat(file.fileno()).st_size
            check_size(size)
            data = file.read(size or MAX_INPUT_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise BadInput(f"cannot read the file: {error.strerror}") from error
    check_size(len(data))
    return data
