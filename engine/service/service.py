"""One catalog, and the workers that search it."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from shapestream.common.catalog import Description, Entry
from shapestream.common.errors import BadInput, Unavailable
from shapestream.common.inputs import ReadOptions
from shapestream.common.likeness import DEFAULT_TOP, DUPLICATE_TOLERANCE, Duplicate, Ranking
from shapestream.common.limits import MAX_PAGE, RECOVERY_SECONDS
from shapestream.common.polynomials import Comparison, Fit, Over
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid, SolidMatch
from shapestream.common.toolkit import Geometry
from shapestream.engine.catalog.database import Database
from shapestream.engine.catalog.ids import checked_id
from shapestream.engine.catalog.store import ShapeStore
from shapestream.engine.service.populations import PopulationService
from shapestream.engine.service.templates import StartTemplateWorkers, TemplateService, in_process

if TYPE_CHECKING:  # these import Numba, which listing and removing shapes can do without
    from shapestream.engine.catalog.index import Index
    from shapestream.engine.stages import Stages
    from shapestream.engine.workers import Workers

P = ParamSpec("P")
T = TypeVar("T")


class Service:
    """Its calls block, and may come from any thread. `start_workers` is called on first need."""

    def __init__(
        self,
        folder: Path,
        start_workers: Callable[[], "Workers"],
        start_template_workers: StartTemplateWorkers = in_process,
    ) -> None:
        self.folder = folder
        self.database = Database(folder)
        self.store = ShapeStore(self.database)
        self.templates = TemplateService(self.database, start_template_workers)
        self.populations = PopulationService(self.database, self.templates)
        self._start_workers = start_workers
        self._starting = threading.Lock()
        self._index: Index | None = None

    @property
    def index(self) -> "Index":
        with self._starting:
            if self._index is None:
                from shapestream.engine.catalog.index import Index

                self._index = Index(self.store, self._start_workers(), self.folder / "index")
            return self._index

    @property
    def workers(self) -> "Workers":
        return self.index.workers

    def get(self, id: str) -> Shape | Solid:
        return self.store.get(checked_id(id))

    def page(self, token: str = "", size: int = 0) -> tuple[list[Entry], str]:
        """Some entries, and the token of the next page, which is empty after the last."""
        if size > MAX_PAGE:
            raise BadInput(f"a page holds at most {MAX_PAGE:,} shapes")
        size = size or MAX_PAGE
        entries = self.store.page(token, size + 1)
        return entries[:size], entries[size - 1].id if len(entries) > size else ""

    def remove(self, ids: Sequence[str]) -> list[str]:
        found = self.store.remove([checked_id(id) for id in ids])
        self.publish()
        return [id for id, was_enrolled in zip(ids, found, strict=True) if was_enrolled]

    def describe(self) -> Description:
        from shapestream.engine.readers.shapes import LOADERS

        shards = self._index.workers.shard_count if self._index else 1
        return Description(len(self.store), shards, frozenset(LOADERS))

    def similar(
        self,
        query: Geometry,
        top: int = DEFAULT_TOP,
        *,
        outlines: bool = False,
        read: ReadOptions | None = None,
    ) -> Ranking:
        from shapestream.engine.likeness.search import similar

        return self._search(similar, query, top, outlines=outlines, options=read)

    def near_duplicates(
        self, tolerance: float = DUPLICATE_TOLERANCE, abandoned: threading.Event | None = None
    ) -> list[Duplicate]:
        from shapestream.engine.likeness.duplicates import near_duplicates

        return self._search(near_duplicates, tolerance, abandoned)

    def recognize_solid(self, scan: Geometry) -> SolidMatch:
        from shapestream.engine.solids.search import recognize_solid

        return self._search(recognize_solid, scan)

    def fit(self, data: Geometry, degree: int | None, affine: bool, read: ReadOptions) -> Fit:
        from shapestream.engine.implicit.tasks import fit_geometry

        return self.workers.fit(fit_geometry, data, degree, affine, read)

    def compare(self, first: Fit, second: Fit, over: Over) -> Comparison:
        from shapestream.engine.implicit.pim import compare

        return self.workers.fit(compare, first, second, over)

    def _search(
        self, search: Callable[Concatenate["Stages", P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        (found,) = self.patiently(lambda: [search(self.workers, *args, **kwargs)])
        return found

    def patiently(self, search: Callable[[], Iterable[T]]) -> Iterator[T]:
        """What a search of the current index yields. It begins again while a shard is missing."""
        deadline, pause = None, 0.0
        while True:
            try:
                self.index.follow_others()
                yield from search()
                return
            except Unavailable:
                deadline = deadline or time.monotonic() + RECOVERY_SECONDS
                if time.monotonic() > deadline:
                    raise
            time.sleep(pause)
            pause = 0.1
            self.index.doubt()

    def publish(self) -> None:
        """Make what was just stored visible to the next frame."""
        if self._index:
            # The change is safe on disk, and no frame is answered until the index has caught up.
            with contextlib.suppress(Unavailable):
                self._index.update()

    def close(self, tidy: bool = False) -> None:
        """With `tidy`, take the time to merge the index now, rather than after the next start."""
        if self._index:
            self._index.close(tidy)
        self.database.close()
