"""Cameras and network streams, read in the background so that only the newest frame waits."""

import contextlib
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer

SCHEMES = ("rtsp", "rtsps", "http", "https")
TIMEOUT = 5.0
"""Seconds to wait for a connection, or for more data, before trying afresh."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_MAX_BACKLOG = 3
_MAX_BACKLOG_WITHOUT_KEY = 300  # some encoders refresh gradually, and send no key frames

Connection = Generator[tuple[Callable[[], Array], int]]
"""Frames until the link breaks: how to get each one's pixels, and how many were skipped before it.

Color conversion is put off because a frame that is dropped needs none.
"""


class NewestFrame:
    """Reads a connection on a thread, opens another when it breaks, and keeps its last frame."""

    def __init__(self, name: str, first: Connection, reconnect: Callable[[], Connection]) -> None:
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._newest: Callable[[], Array] | None = None
        self._dropped = 0
        self._started = False
        self._failure: str | None = None
        self._name = name
        self._reader = threading.Thread(
            target=self._read, args=(first, reconnect), name="live source", daemon=True
        )
        self._reader.start()

    def take(self, patience: float | None) -> tuple[Array, int] | None:
        """The next frame and the count of drops so far, or None once closed.

        Raises BadInput if no frame comes for `patience` seconds.
        """
        with self._changed:
            if not self._changed.wait_for(lambda: self._newest or self._closed.is_set(), patience):
                cause = f": {self._failure}" if self._failure else ""
                raise BadInput(f"{self._name} sent no frame for {patience:g} s{cause}")
            if self._closed.is_set() or self._newest is None:
                return None
            pixels, self._newest, dropped = self._newest, None, self._dropped
            self._started = True
        return pixels(), dropped

    def close(self) -> None:
        self._closed.set()
        with self._changed:
            self._changed.notify_all()
        # A reader that is stuck on a silent link ends by itself, at its time-out.
        self._reader.join(0.5)

    def _read(self, connection: Connection, reconnect: Callable[[], Connection]) -> None:
        pause = _FIRST_PAUSE
        while True:
            try:
                with contextlib.closing(connection):
                    for pixels, skipped in connection:
                        if self._closed.is_set():
                            return
                        self._offer(pixels, skipped)
                        pause = _FIRST_PAUSE
            except Exception as error:  # a thread's traceback would print the URL
                self._failure = cause_of(error)
            if self._closed.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE)
            connection = reconnect()

    def _offer(self, pixels: Callable[[], Array], skipped: int) -> None:
        with self._changed:
            if self._started:  # frames from before anyone asked are no loss
                self._dropped += skipped + (self._newest is not None)
            self._newest, self._failure = pixels, None
            self._changed.notify_all()


def public_name(url: str) -> str:
    """The URL without the places where cameras take credentials: user info, query, parameters."""
    scheme, _, rest = url.partition("://")
    before, _, rest = rest.rpartition("@")
    if re.search(r"[/?#]", before):  # no telling whether this @ ends a password or lies in one
        return f"{scheme}://..."
    return f"{scheme}://{re.split(r'[?#;&]|/[^/?#;&]*=', rest)[0]}"


def cause_of(error: Exception) -> str:
    """Why reading failed. The error's own text is left out, as FFmpeg puts the URL in it."""
    if isinstance(error, BadInput):
        return str(error)
    return getattr(error, "strerror", None) or type(error).__name__


def open_url(url: str) -> "InputContainer":
    """Connect to a stream that holds video. No error, nor any chained to it, holds the URL."""
    import av

    scheme = url.partition("://")[0]
    if scheme not in SCHEMES:
        raise BadInput(f"a URL must start with one of {', '.join(SCHEMES)}")
    if not _has_address(url):
        raise BadInput("the URL is malformed; in credentials, write / ? # @ as %2F %3F %23 %40")
    av.logging.set_level(None)  # FFmpeg's log repeats URLs and authorization headers
    # TCP, as lost UDP packets smear the picture; a short analysis, as it delays the first frame.
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "300000"}
    deadline = time.monotonic() + TIMEOUT
    try:
        container = av.open(url, options=options, timeout=TIMEOUT)
    except (av.FFmpegError, OSError, ValueError) as error:
        late = time.monotonic() >= deadline  # FFmpeg calls an RTSP time-out "invalid data"
        cause = f"no answer within {TIMEOUT:g} s" if late else cause_of(error)
    else:
        if container.streams.video and container.streams.video[0].codec_context:
            return container
        container.close()
        cause = "it holds no video that can be decoded"
    raise BadInput(cause)


def _has_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        # An @ further on may end a password, whose start would then be taken for the host.
        return (
            bool(parts.hostname) and parts.port != 0 and url.count("@") == parts.netloc.count("@")
        )
    except ValueError:
        return False


def stream_frames(url: str, opened: "InputContainer | None" = None) -> Connection:
    """One connection to a network stream."""
    import av

    container = opened or open_url(url)
    decoder = container.streams.video[0].codec_context
    decoder.thread_type = "SLICE"  # frame threads would hold back a frame each
    with contextlib.closing(_fresh_packets(container)) as packets:
        lost = 0
        for packet, skipped in packets:
            lost += skipped
            try:
                frames = decoder.decode(packet)
            except av.InvalidDataError:
                lost += 1
                continue
            for frame in frames:
                yield partial(upright_pixels, frame), lost
                lost = 0


def _fresh_packets(container: "InputContainer") -> Generator[tuple["Packet", int]]:
    """Packets, each with the count skipped before it. Closes the container.

    A thread keeps the socket empty, so a decoder that is too slow for the stream jumps to the
    newest key frame instead of falling ever further behind.
    """
    backlog: deque[Packet] = deque()
    changed = threading.Condition()
    ended = False
    skipped = 0

    def receive() -> None:
        nonlocal ended, skipped
        # Whatever broke the link, the answer is to connect again.
        with contextlib.suppress(Exception), container:
            for packet in container.demux(video=0):
                with changed:
                    if ended:
                        break
                    limit = _MAX_BACKLOG if packet.is_keyframe else _MAX_BACKLOG_WITHOUT_KEY
                    if len(backlog) > limit:
                        skipped += len(backlog)
                        backlog.clear()
                    backlog.append(packet)
                    changed.notify()
        with changed:
            ended = True
            changed.notify()

    receiver = threading.Thread(target=receive, name="live source packets", daemon=True)
    receiver.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: backlog or ended)
                if not backlog:
                    return
                item, skipped = (backlog.popleft(), skipped), 0
            yield item
    finally:
        ended = True
        receiver.join()


def upright_pixels(frame: "VideoFrame") -> Array:
    """BGR pixels, turned as a player would show them."""
    pixels = frame.to_ndarray(format="bgr24")
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def open_camera(index: int) -> Any:
    """An open `cv2.VideoCapture`."""
    import cv2

    camera = cv2.VideoCapture(index)
    if not camera.isOpened():
        raise BadInput("it is not connected, is in use, or this program may not use it")
    return camera


def camera_frames(index: int, opened: Any = None) -> Connection:
    """One connection to a camera on this machine."""
    camera = opened or open_camera(index)
    try:
        while (pixels := camera.read()[1]) is not None:
            yield pixels.view, 0
    finally:
        camera.release()
