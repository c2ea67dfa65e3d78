"""Learning, keeping and using deformable templates."""

import hashlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from shapestream.common.catalog import Item
from shapestream.common.detector import Templates
from shapestream.common.errors import BadInput, CatalogError, Unavailable
from shapestream.common.frames import Outgoing
from shapestream.common.inputs import ContourBatch, Frame, Picture
from shapestream.common.lessons import Course, Progress
from shapestream.common.plane import Plane
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.common.templates import MAX_RIVALS, Census, DetectOptions, TemplateEntry
from shapestream.engine.catalog.database import Database
from shapestream.engine.catalog.ids import checked_id
from shapestream.engine.catalog.templates import Learned, Measured, TemplateStore
from shapestream.engine.service.faults import explain


class TemplateWorkers(Protocol):
    """A `Workbench`, or the actors that each have one."""

    def learn(self, course: Course) -> Iterator[Progress | Learned]: ...
    def detect(self, keys: Sequence[str], picture: Picture, options: DetectOptions) -> Census: ...
    def survey(self, key: str, picture: Picture, plane: Plane | None) -> Measured: ...


StartTemplateWorkers = Callable[[Callable[[str], bytes]], TemplateWorkers]
"""Is given the function that loads a template by its key."""


def in_process(load: Callable[[str], bytes]) -> TemplateWorkers:
    from shapestream.engine.templates.workbench import Workbench  # imports Numba

    return Workbench(load)


class TemplateService(Templates):
    """Its calls block, and may come from any thread. The workers are started on first need."""

    def __init__(self, database: Database, start_workers: StartTemplateWorkers) -> None:
        self.store = TemplateStore(database)
        self._start_workers, self._starting = start_workers, threading.Lock()
        self._workers: TemplateWorkers | None = None

    @property
    def workers(self) -> TemplateWorkers:
        with self._starting:
            if self._workers is None:
                self._workers = self._start_workers(self.store.data)
            return self._workers

    def study(self, course: Course) -> Iterator[Progress | TemplateEntry]:
        course = replace(course, name=checked_id(course.name))
        digest = _digest(course)
        if not self.store.holds(course.name, digest, course.replace) or course.replace:
            for step in self.workers.learn(course):
                if isinstance(step, Learned):
                    self.store.put(step, digest, course.replace)
                else:
                    yield step
        yield self.find(course.name)[1]

    def find(self, name: str) -> tuple[str, TemplateEntry]:
        return self.store.find(checked_id(name))

    def remove(self, *names: str) -> Sequence[str]:
        found = self.store.remove([checked_id(name) for name in names])
        return tuple(itertools.compress(names, found))

    def list(self) -> Sequence[TemplateEntry]:
        return self.store.entries()

    def _stream(
        self, options: DetectOptions, outgoing: Iterator[Outgoing], window: int
    ) -> Iterator[tuple[Outgoing, Census]]:
        session = DetectSession(self, options)
        for number, sent in enumerate(outgoing):
            yield sent, session.detect(sent.frame, number)


class DetectSession:
    """One stream. It keeps to the templates that had the names when it began."""

    def __init__(self, service: TemplateService, options: DetectOptions) -> None:
        names = dict.fromkeys(options.templates)
        if not 1 <= len(names) <= MAX_RIVALS:
            raise BadInput(f"name from 1 to {MAX_RIVALS} templates, not {len(names)}")
        if options.labelled and len(names) > 1:
            raise BadInput("label masks are measured with one template")
        self._keys = [service.find(name)[0] for name in names]
        self._workers, self._options = service.workers, options

    def detect(self, frame: Frame, number: int) -> Census:
        """Frames may be given side by side, from any thread."""
        try:
            census = self._workers.detect(self._keys, picture_in(frame), self._options)
        except (CatalogError, Unavailable):
            raise
        except Exception as error:
            census = Census(error=explain(error))
        return replace(census, frame=number)


def picture_in(frame: Frame) -> Picture:
    if isinstance(frame, ContourBatch):
        raise BadInput("templates need a picture, not contours")
    return frame


def _digest(course: Course) -> str:
    """The same for the same content, wherever its files lie."""

    def of(item: Item | None) -> str:
        if item is None:
            return ""
        if isinstance(item, Solid):
            raise BadInput("a template is learned from pictures or an outline, not a 3D object")
        content = item.outline if isinstance(item, Shape) else item.data
        if isinstance(content, bytes):
            return hashlib.sha256(content).hexdigest()
        return f"{content.shape} {hashlib.sha256(np.ascontiguousarray(content).data).hexdigest()}"

    parts = [
        course.steps,
        of(course.outline),
        [[of(part) for part in each] for each in course.examples],
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
