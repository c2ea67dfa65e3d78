"""What the commands that go through sources share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from shapestream.cli.terminal import complain, progress
from shapestream.client.sources import Capture, Source, stem_of
from shapestream.common.errors import BadInput
from shapestream.common.formats import PICTURE_SUFFIXES

if TYPE_CHECKING:
    from shapestream.cli.overlay import Overlay

Sources = Annotated[
    list[str],
    Parameter(
        name="SOURCE",
        help="Pictures, folders, video files, camera numbers, or RTSP or HTTP addresses.",
    ),
]


class Failures:
    """Reports bad inputs, so that none spoils another, and gives the exit status."""

    status = 0

    def note(self, message: object) -> None:
        self.status = 1
        complain(message)

    def note_file(self, path: str, error: object) -> None:
        self.note(f"{path}: {error}")

    def note_frame(self, source: Source, capture: Capture, error: object) -> None:
        place = f", frame {capture.index}" if source.moving else ""
        self.note(f"{capture.name}{place}: {error}")

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            self.note(error)


def bundled(specs: Iterable[str]) -> Iterator[str | list[str]]:
    """Picture files in a row become one source, so that a server works on several at once."""

    def is_picture(spec: str) -> bool:
        return Path(spec).suffix.lower() in PICTURE_SUFFIXES and Path(spec).is_file()

    for pictures, run in groupby(specs, is_picture):
        names = list(run)
        yield from [names] if pictures else names


@contextmanager
def opened(spec: str | list[str]) -> Iterator[tuple[Source, Callable[[int, str], None]]]:
    """A source, and the function that advances its progress bar."""
    with Source(spec) as source, progress(source.name, source.total, source.total != 1) as advance:
        yield source, advance


def overlay_for(folder: Path | None, source: Source) -> AbstractContextManager["Overlay | None"]:
    if folder is None:
        return nullcontext()
    from shapestream.cli.overlay import Overlay  # imports OpenCV

    return Overlay(folder, source)


def frame_name(source: Source, capture: Capture) -> str:
    """A picture's stem, or a video's with the frame's number."""
    return f"{stem_of(source)}-{capture.index:06}" if source.moving else Path(capture.name).stem
