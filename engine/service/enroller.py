"""One run of enrollments."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from shapestream.common.catalog import Enrollment, EnrollOptions, Item, Status
from shapestream.common.errors import Unavailable
from shapestream.common.inputs import ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.common.uploads import source_of
from shapestream.engine.catalog.store import digest
from shapestream.engine.readers.shapes import Reading, read_enrollable
from shapestream.engine.service.faults import explain
from shapestream.engine.service.service import Service
from shapestream.engine.workers import in_parallel

_SHAPES_A_TASK = 64


class Enroller:
    """Within a run, an id keeps its first shape: one file never overwrites another's."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._taken: dict[str, tuple[int, str]] = {}  # the digest and source, by id

    def enroll(
        self, items: Sequence[Item | Enrollment], options: EnrollOptions
    ) -> list[Enrollment]:
        """Store a batch in one transaction. Refusals among the items keep their place."""
        tasks = in_parallel(lambda task: self._read(task, options.read), _tasks(items))
        read = itertools.chain.from_iterable(tasks)
        found = [
            (item, reading)
            for item, readings in zip(items, read, strict=True)
            for reading in readings
        ]
        enrollments = [self._claim(reading, item) for item, reading in found]
        shapes = {
            place: reading
            for place, (_, reading) in enumerate(found)
            if isinstance(reading, Shape | Solid) and not enrollments[place].error
        }
        statuses = self._service.store.put(
            shapes.values(), replace=options.replace, dry_run=options.dry_run
        )
        self._service.publish()
        for (place, shape), status in zip(shapes.items(), statuses, strict=True):
            enrollments[place] = replace(
                enrollments[place],
                status=status,
                error=_conflict(shape.id) if status is Status.REFUSED else None,
                shape=shape if options.outlines and isinstance(shape, Shape) else None,
            )
            if status is Status.REFUSED:
                self._taken.pop(shape.id, None)
        return enrollments

    def _read(
        self, items: Sequence[Item | Enrollment], options: ReadOptions
    ) -> list[list[Reading]]:
        try:
            return self._service.workers.fit(_read_each, items, options)
        except Unavailable:  # no fault of these items'
            raise
        except Exception as error:
            if len(items) == 1:
                return [[Enrollment.refusal(source_of(items[0]), explain(error))]]
        return [self._read([item], options)[0] for item in items]

    def _claim(self, reading: Reading, item: Item | Enrollment) -> Enrollment:
        if isinstance(reading, Enrollment):
            return reading
        source, content = source_of(item), digest(reading)
        first_content, first_source = self._taken.setdefault(reading.id, (content, source))
        if first_content == content:
            return Enrollment(source, Status.ADDED, reading.id)
        error = f"{first_source} has just given the id {reading.id!r} to a different shape"
        return Enrollment.refusal(source, f"{error}; rename one of them", reading.id)


def _tasks(items: Sequence[Item | Enrollment]) -> list[list[Item | Enrollment]]:
    """A file is a task of its own. A ready outline costs less than the call to a worker."""
    tasks: list[list[Item | Enrollment]] = []
    for ready, run in itertools.groupby(items, lambda item: isinstance(item, Shape)):
        alike, size = list(run), _SHAPES_A_TASK if ready else 1
        tasks += [alike[start : start + size] for start in range(0, len(alike), size)]
    return tasks


def _read_each(items: Sequence[Item | Enrollment], options: ReadOptions) -> list[list[Reading]]:
    return [[i] if isinstance(i, Enrollment) else read_enrollable(i, options) for i in items]


def _conflict(id: str) -> str:
    return f"a different shape is enrolled as {id!r}; rename this one, or enroll with --replace"
