"""One run of enrollments."""

import itertools
from collections.abc import Sequence

from shapestream.common.catalog import Enrollment, EnrollOptions, Item, Status
from shapestream.common.errors import Unavailable
from shapestream.common.inputs import ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.uploads import source_of
from shapestream.engine.catalog.store import Row
from shapestream.engine.readers.shapes import read_enrollable
from shapestream.engine.service.faults import explain
from shapestream.engine.service.service import Service
from shapestream.engine.workers import in_parallel

_SHAPES_A_TASK = 64
Readings = list[Row | Enrollment]
"""What one item holds: shapes, and refusals."""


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
        read = zip(items, itertools.chain.from_iterable(tasks), strict=True)
        found = [
            (source, self._claim(reading, source))
            for item, readings in read
            for source in [source_of(item)]
            for reading in readings
        ]
        rows = [reading for _, reading in found if isinstance(reading, Row)]
        store = self._service.store
        statuses = iter(store.put(rows, replace=options.replace, dry_run=options.dry_run))
        self._service.publish()
        return [
            self._outcome(each, source, next(statuses), options) if isinstance(each, Row) else each
            for source, each in found
        ]

    def _read(self, items: Sequence[Item | Enrollment], options: ReadOptions) -> list[Readings]:
        try:
            return self._service.workers.fit(_read_each, items, options)
        except Unavailable:  # no fault of these items'
            raise
        except Exception as error:
            if len(items) == 1:
                return [[Enrollment.refusal(source_of(items[0]), explain(error))]]
        return [self._read([item], options)[0] for item in items]

    def _claim(self, reading: Row | Enrollment, source: str) -> Row | Enrollment:
        if isinstance(reading, Enrollment):
            return reading
        first_digest, first_source = self._taken.setdefault(reading.id, (reading.digest, source))
        if first_digest == reading.digest:
            return reading
        error = f"{first_source} has just given the id {reading.id!r} to a different shape"
        return Enrollment.refusal(source, f"{error}; rename one of them", reading.id)

    def _outcome(self, row: Row, source: str, status: Status, options: EnrollOptions) -> Enrollment:
        error, shape = None, row.shape() if options.outlines else None
        if status is Status.REFUSED:
            self._taken.pop(row.id, None)
            error = _conflict(row.id)
        return Enrollment(
            source, status, row.id, error, shape if isinstance(shape, Shape) else None
        )


def _tasks(items: Sequence[Item | Enrollment]) -> list[list[Item | Enrollment]]:
    """A file is a task of its own. A ready outline costs less than the call to a worker."""
    tasks: list[list[Item | Enrollment]] = []
    for ready, run in itertools.groupby(items, lambda item: isinstance(item, Shape)):
        alike, size = list(run), _SHAPES_A_TASK if ready else 1
        tasks += [alike[start : start + size] for start in range(0, len(alike), size)]
    return tasks


def _read_each(items: Sequence[Item | Enrollment], options: ReadOptions) -> list[Readings]:
    read = ([i] if isinstance(i, Enrollment) else read_enrollable(i, options) for i in items)
    return [[r if isinstance(r, Enrollment) else Row.of(r) for r in readings] for readings in read]


def _conflict(id: str) -> str:
    return f"a different shape is enrolled as {id!r}; rename this one, or enroll with --replace"
