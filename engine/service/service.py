"""One catalog, and the workers that search it."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shapestream.common.catalog import Description, Entry
from shapestream.common.errors import BadInput, Unavailable
from shapestream.common.limits import MAX_PAGE
from shapestream.common.shapes import Shape
from shapestream.engine.catalog.database import Database
from shapestream.engine.catalog.ids import checked_id
from shapestream.engine.catalog.store import ShapeStore
from shapestream.engine.service.populations import PopulationService
from shapestream.engine.service.templates import StartTemplateWorkers, TemplateService, in_process

if TYPE_CHECKING:  # these import Numba, which listing and removing shapes can do without
    from shapestream.engine.catalog.index import Index
    from shapestream.engine.workers import Workers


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

    def get(self, id: str) -> Shape:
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
