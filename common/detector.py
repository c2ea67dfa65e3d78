"""The calls on deformable templates, whether they go to a server or work in process."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace as changed
from typing import TypeVar

from shapestream.common.errors import BadInput
from shapestream.common.frames import Feed, FrameLike, Outgoing
from shapestream.common.lessons import (
    DEFAULT_STEPS,
    Course,
    Outline,
    Pictures,
    Progress,
    gather_examples,
    gather_outline,
)
from shapestream.common.plane import Plane
from shapestream.common.templates import Census, DetectOptions, TemplateEntry

F = TypeVar("F", bound=FrameLike)
Names = str | Sequence[str]
"""One template, or several that compete."""
Watcher = Callable[[Progress], object]


class Templates(ABC):
    def learn(
        self,
        name: str,
        images: Pictures,
        masks: Pictures | None = None,
        *,
        replace: bool = False,
        steps: int = DEFAULT_STEPS,
        progress: Watcher | None = None,
    ) -> TemplateEntry:
        """Learn from pictures and their label masks or, without masks, from lone objects."""
        return self._finish(
            Course(name, gather_examples(images, masks), None, steps, replace), progress
        )

    def learn_outline(self, name: str, outline: Outline, *, replace: bool = False) -> TemplateEntry:
        """A template with default priors, which finds objects of any size by their contrast."""
        return self._finish(Course(name, outline=gather_outline(outline), replace=replace), None)

    def detect(
        self,
        templates: Names,
        picture: FrameLike,
        *,
        plane: Plane | None = None,
        labelled: bool = False,
    ) -> Census:
        """The objects of one picture. Raises BadInput if it cannot be used."""
        (census,) = self.stream(templates, [picture], plane=plane, labelled=labelled)
        return usable(census)

    def stream(
        self,
        templates: Names,
        frames: Iterable[FrameLike],
        *,
        plane: Plane | None = None,
        labelled: bool = False,
    ) -> Iterator[Census]:
        """A census a frame, in order. A bad frame's has `error`, and the stream goes on."""
        pairs = self.stream_pairs(templates, frames, plane=plane, labelled=labelled)
        return (census for _, census in pairs)

    def stream_pairs(
        self,
        templates: Names,
        frames: Iterable[F],
        *,
        plane: Plane | None = None,
        labelled: bool = False,
    ) -> Iterator[tuple[F, Census]]:
        """As `stream`, with each census beside the frame that it answers."""
        feed, options = Feed(frames, False, plane), detect_options(templates, plane, labelled)
        for sent, census in self._stream(options, map(feed.prepare, frames), feed.window):
            yield sent.given, completed(sent, census)

    @abstractmethod
    def remove(self, *names: str) -> Sequence[str]:
        """Remove templates with their populations, and return those of the names that existed."""

    @abstractmethod
    def list(self) -> Sequence[TemplateEntry]:
        """All templates, in the order of their names."""

    @abstractmethod
    def study(self, course: Course) -> Iterator[Progress | TemplateEntry]:
        """Learn as it is iterated. The last item is the template's entry, once that is stored."""

    @abstractmethod
    def _stream(
        self, options: DetectOptions, outgoing: Iterator[Outgoing], window: int
    ) -> Iterator[tuple[Outgoing, Census]]: ...

    def _finish(self, course: Course, progress: Watcher | None) -> TemplateEntry:
        for step in self.study(course):
            if progress and isinstance(step, Progress):
                progress(step)
        assert isinstance(step, TemplateEntry)
        return step


def detect_options(templates: Names, plane: Plane | None, labelled: bool) -> DetectOptions:
    names = (templates,) if isinstance(templates, str) else tuple(templates)
    return DetectOptions(names, plane, labelled)


def completed(sent: Outgoing, census: Census) -> Census:
    """Add what only the sender knows."""
    dropped = getattr(sent.given, "dropped", 0)
    return changed(census, error=sent.error or census.error, dropped=dropped)


def usable(census: Census) -> Census:
    if census.error:
        raise BadInput(census.error)
    return census
