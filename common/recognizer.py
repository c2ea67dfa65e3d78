"""The calls that a recognizer answers, whether it is a server's client or works in process."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace as changed
from typing import Self, TypeVar

from shapestream.common.catalog import Description, Enrollment, EnrollOptions, Entry
from shapestream.common.detector import Templates
from shapestream.common.errors import BadInput
from shapestream.common.frames import Feed, FrameLike, Outgoing, checked_frame
from shapestream.common.inputs import ContourBatch, Frame, ReadOptions
from shapestream.common.plane import Plane
from shapestream.common.populations import Populations
from shapestream.common.results import Result
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.common.toolkit import Toolkit
from shapestream.common.uploads import Batch, Enrollable, batches

F = TypeVar("F", bound=FrameLike)
_REFUSALS_SHOWN = 10


class Recognizer(Toolkit):
    """Safe to share between threads. Use it in a `with` block, or close it."""

    templates: Templates
    populations: Populations

    def enroll(
        self, *things: Enrollable, replace: bool = False, read: ReadOptions | None = None
    ) -> list[str]:
        """Enroll files, folders, uploads and shapes, and return their ids.

        Whatever can be enrolled is; if anything was refused, BadInput then says what and why.
        """
        options = EnrollOptions(read or ReadOptions(), replace)
        return enrolled_ids(self.enroll_stream(things, options))

    def enroll_stream(
        self, things: Iterable[Enrollable], options: EnrollOptions | None = None
    ) -> Iterator[Enrollment]:
        """Enroll in batches as it is iterated, and say what became of each shape."""
        ready = batches(things, lambda: self.describe().suffixes)
        for batch, enrollments in self._enroll(ready, options or EnrollOptions()):
            yield from batch.refusals
            yield from enrollments

    def recognize(self, frame: FrameLike, *, plane: Plane | None = None) -> Result:
        """The final answer for one frame. Raises BadInput if the frame cannot be used."""
        return usable(self._recognize(whole_frame(frame), plane))

    def stream(
        self,
        frames: Iterable[FrameLike],
        *,
        track: bool | None = None,
        plane: Plane | None = None,
        provisional: bool = False,
    ) -> Iterator[Result]:
        """One final result a frame, in order; with `provisional`, rankings before each.

        A bad frame's result has `error`, and the stream goes on. `track` is on by default for a
        Source that is a video or live.
        """
        pairs = self.stream_pairs(frames, track=track, plane=plane, provisional=provisional)
        return (result for _, result in pairs)

    def stream_pairs(
        self,
        frames: Iterable[F],
        *,
        track: bool | None = None,
        plane: Plane | None = None,
        provisional: bool = False,
    ) -> Iterator[tuple[F, Result]]:
        """As `stream`, with each result beside the frame that it answers."""
        feed = Feed(frames, track, plane)
        for sent, answer in self._stream(feed, feed.outgoing(frames), provisional):
            result = feed.complete(sent, answer)
            if provisional or result.final:
                yield sent.given, result

    @abstractmethod
    def get(self, id: str) -> Shape | Solid:
        """The shape as it was enrolled, or the points kept of a 3D object. Raises NotFound."""

    @abstractmethod
    def list_shapes(self) -> Iterator[Entry]:
        """The whole catalog in the order of ids, fetched a page at a time."""

    @abstractmethod
    def remove(self, *ids: str) -> list[str]:
        """Remove shapes, and return those of the ids that were enrolled."""

    @abstractmethod
    def describe(self) -> Description:
        """How many shapes there are, and which types of file can be enrolled."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _enroll(
        self, batches: Iterator[Batch], options: EnrollOptions
    ) -> Iterator[tuple[Batch, list[Enrollment]]]: ...

    @abstractmethod
    def _recognize(self, frame: Frame, plane: Plane | None) -> Result: ...

    @abstractmethod
    def _stream(
        self, feed: Feed, outgoing: Iterator[Outgoing], provisional: bool
    ) -> Iterator[tuple[Outgoing, Result]]: ...


def enrolled_ids(enrollments: Iterable[Enrollment]) -> list[str]:
    ids, errors = [], []
    for enrollment in enrollments:
        if enrollment.error:
            errors.append(f"{enrollment.source}: {enrollment.error}")
        elif enrollment.id:
            ids.append(enrollment.id)
    if errors:
        summary = f"{len(errors)} refused, {len(ids)} enrolled:"
        raise BadInput("\n".join([summary, *errors[:_REFUSALS_SHOWN]]))
    return ids


def whole_frame(given: FrameLike) -> Frame:
    frame = checked_frame(given)
    return changed(frame, more=False) if isinstance(frame, ContourBatch) else frame


def usable(result: Result) -> Result:
    if result.error:
        raise BadInput(result.error)
    return result
