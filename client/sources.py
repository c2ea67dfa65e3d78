"""Where frames come from: a picture, a folder, a video file, a camera or a network stream."""

import itertools
import re
import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from shapestream.client import live
from shapestream.client.live import Connection, NewestFrame
from shapestream.common.errors import BadInput
from shapestream.common.formats import PICTURE_SUFFIXES, pictures_in
from shapestream.common.inputs import Picture
from shapestream.common.limits import check_size

if TYPE_CHECKING:
    from av.container import InputContainer

FIRST_FRAME_TIMEOUT = 20.0
"""Seconds. A stream shows nothing until its next key frame, which some cameras send rarely."""

# One slash is enough, since a URL that has been through `Path` has lost the other.
_URL = re.compile(r"\s*([a-z][a-z0-9+.-]+):/+(.*?)\s*", re.IGNORECASE | re.DOTALL)
_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,2})")


@dataclass(frozen=True, eq=False)
class Capture:
    """One frame of a source."""

    name: str
    """A picture file's path, or else the source's name."""
    index: int
    """The frame's place among those given, from 0. Always 0 for a picture file."""
    picture: Picture
    """A picture file's bytes, or BGR pixels. Empty if there is an error."""
    dropped: int = 0
    """How many frames a live source has skipped so far."""
    error: str | None = None
    """Why this frame could not be read. The source goes on."""


class Source:
    """An open source of frames, to be iterated once. Raises BadInput if it cannot be opened.

    Files drop nothing. A live source gives its newest frame, and reconnects until it is closed or
    has been silent for `patience` seconds. A list of picture files is read like a folder.
    """

    name = "the source"
    """Safe to print: a URL's credentials are left out."""
    live = False
    moving = False
    """Whether the frames follow one another in time."""
    fps: float | None = None
    """The frame rate that a moving source declares."""
    total: int | None = None
    """The number of frames that a file or folder declares."""

    def __init__(
        self, spec: str | int | Path | list[str], *, patience: float | None = None
    ) -> None:
        self._patience = patience
        self._reading = threading.Lock()
        self._closed = False
        self._feed: NewestFrame | None = None
        self._video: InputContainer | None = None
        if isinstance(spec, list):
            self.name, self.total = "pictures", len(spec)
            self._captures: Generator[Capture] = (_read_picture(name) for name in spec)
            return
        text = str(spec)
        try:
            if url := _URL.fullmatch(text):
                self._captures = self._open_url(f"{url[1].lower()}://{url[2]}")
            elif (camera := _CAMERA.fullmatch(text)) and not _is_on_disk(spec):
                self._captures = self._open_camera(int(camera[1]))
            else:
                self._captures = self._open_path(text)
        except BadInput as error:
            raise BadInput(f"cannot open {self.name}: {error}") from None
        except OSError as error:
            raise BadInput(f"cannot open {self.name}: {error.strerror}") from None

    def __iter__(self) -> Iterator[Capture]:
        while True:
            with self._reading:
                capture = None if self._closed else next(self._captures, None)
            if capture is None:
                return
            yield capture

    def close(self) -> None:
        """End the iteration and let go of the source. Any thread may call it, more than once."""
        self._closed = True
        if self._feed:
            self._feed.close()
        with self._reading:
            self._captures.close()
            if self._video:
                self._video.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Source({self.name!r})"

    def _open_path(self, text: str) -> Generator[Capture]:
        # A mistyped URL ends up here.
        looks_secret = re.search(r":.*@|\?.*=", text) and not _is_on_disk(text)
        self.name = live.public_name(f"://{text}")[3:] if looks_secret else text
        path = Path(text)
        if not text or not path.exists():
            raise BadInput("no such file or folder")
        if path.is_dir():
            names = [str(file) for file in pictures_in(path)]
            if not names:
                raise BadInput("the folder holds no pictures (folders inside it are not read)")
        elif path.suffix.lower() in PICTURE_SUFFIXES:
            names = [text]
        else:
            container = _open_video(path)
            if not _is_still(container):
                return self._play(container)
            container.close()
            names = [text]
        self.total = len(names)
        return (_read_picture(name) for name in names)

    def _open_url(self, url: str) -> Generator[Capture]:
        self.name = live.public_name(url)
        container = live.open_url(url)
        if url.startswith("http") and container.duration and not _is_still(container):
            return self._play(container)  # a file on a web server
        self.fps = _frame_rate(container)
        return self._follow(live.stream_frames(url, container), partial(live.stream_frames, url))

    def _open_camera(self, index: int) -> Generator[Capture]:
        import cv2

        self.name = f"camera {index}"
        camera = live.open_camera(index)
        self.fps = max(camera.get(cv2.CAP_PROP_FPS), 0) or None
        return self._follow(live.camera_frames(index, camera), partial(live.camera_frames, index))

    def _play(self, container: "InputContainer") -> Generator[Capture]:
        self._video, self.moving = container, True
        self.fps, self.total = _frame_rate(container), container.streams.video[0].frames or None
        return (
            Capture(self.name, index, picture, error=error)
            for index, (picture, error) in enumerate(_decode(container))
        )

    def _follow(self, first: Connection, reconnect: Callable[[], Connection]) -> Generator[Capture]:
        self.live = self.moving = True
        self._feed = NewestFrame(self.name, first, reconnect)
        return self._take(self._feed)

    def _take(self, feed: NewestFrame) -> Generator[Capture]:
        for index in itertools.count():
            taken = feed.take(self._patience if index else FIRST_FRAME_TIMEOUT)
            if taken is None:
                return
            yield Capture(self.name, index, *taken)


def stem_of(source: Source) -> str:
    """The source's name, fit for a file."""
    return re.sub(r"\W+", "-", source.name).strip("-") if source.live else Path(source.name).stem


def _is_on_disk(spec: str | int | Path) -> bool:
    return not isinstance(spec, int) and (Path(spec).is_dir() or Path(spec).is_file())


def _read_picture(name: str) -> Capture:
    path = Path(name)
    try:
        check_size(path.stat().st_size)
        return Capture(name, 0, path.read_bytes())
    except BadInput as error:
        cause = str(error)
    except OSError as error:
        cause = str(error.strerror)
    return Capture(name, 0, b"", error=f"cannot read the file: {cause}")


def _open_video(path: Path) -> "InputContainer":
    import av

    unusable = "it is not a picture or a video in a known format, or it is damaged"
    try:
        # Absolute, so that FFmpeg does not take a colon in the name for a protocol.
        container = av.open(str(path.absolute()))
    except PermissionError:
        raise
    except av.FFmpegError as error:
        raise BadInput(unusable) from error
    videos = container.streams.video
    if not videos or not videos[0].codec_context or container.format.name == "tty":  # a text file
        container.close()
        raise BadInput(unusable)
    return container


def _is_still(container: "InputContainer") -> bool:
    return container.format.name == "image2" or container.format.name.endswith("_pipe")


def _frame_rate(container: "InputContainer") -> float | None:
    stream = container.streams.video[0]
    return float(stream.average_rate or stream.guessed_rate or 0) or None


def _decode(container: "InputContainer") -> Iterator[tuple[Picture, str | None]]:
    """Every frame of a recording, with an error in the place of each that is damaged or missing."""
    import av

    stream = container.streams.video[0]
    last_time = None
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                yield b"", "this frame of the video is damaged"
                continue
            for frame in frames:
                last_time = frame.time or 0
                yield live.upright_pixels(frame), None
    except av.FFmpegError as error:
        yield b"", f"the rest of the video cannot be read: {live.cause_of(error)}"
        return
    if last_time is None:
        yield b"", "the video has no frames"
    elif stream.frames and container.format.name.startswith("mov"):
        # An MP4 lists its frames up front, so one that was copied in part ends without an error.
        last = stream.index_entries[-1]
        if 0 < (container.size or 0) < last.pos + last.size:
            yield b"", f"the video is cut short after {last_time:.1f} s"
