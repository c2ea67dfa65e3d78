"""Offers clients' streams to viewers. With no viewer, a frame is neither kept nor copied."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from shapestream.common.errors import NotFound
from shapestream.common.inputs import Frame
from shapestream.common.results import Result
from shapestream.common.templates import Census

Answer = TypeVar("Answer", Result, Census)
Viewer = Callable[[Frame, Result | Census], None]
"""Is called in the stream's own threads, so it must neither block nor raise."""


class Broadcast:
    """One client's stream."""

    def __init__(self, number: int) -> None:
        self.number, self.started, self.frames = number, time.monotonic(), 0
        self.ended = False
        self._viewers: tuple[Viewer, ...] = ()  # replaced whole, so reading it needs no lock

    def relayed(self, frame: Frame, answers: Iterator[Answer]) -> Iterator[Answer]:
        """The same answers. Any viewers get each one too, with its frame."""
        self.frames += 1
        return map(partial(self._show, frame), answers) if self._viewers else answers

    @contextmanager
    def watched_by(self, viewer: Viewer) -> Iterator[None]:
        """All viewers must come and go in one thread."""
        self._viewers = (*self._viewers, viewer)
        try:
            yield
        finally:
            self._viewers = tuple(each for each in self._viewers if each is not viewer)

    def _show(self, frame: Frame, answer: Answer) -> Answer:
        for viewer in self._viewers:
            viewer(frame, answer)
        return answer


class Broadcasts:
    """The open streams of one front end."""

    def __init__(self) -> None:
        self._open: dict[int, Broadcast] = {}
        self._numbers = itertools.count(1)

    @contextmanager
    def offering(self) -> Iterator[Broadcast]:
        broadcast = Broadcast(next(self._numbers))
        self._open[broadcast.number] = broadcast
        try:
            yield broadcast
        finally:
            broadcast.ended = True
            del self._open[broadcast.number]

    def all(self) -> list[Broadcast]:
        return list(self._open.copy().values())

    def find(self, number: int) -> Broadcast:
        if (broadcast := self._open.get(number)) is None:
            raise NotFound("that stream has ended")
        return broadcast
