"""Keeps the shards in step with the database."""

import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.catalog.cache import SegmentCache, divide
from shapestream.engine.catalog.store import ShapeStore
from shapestream.engine.index.segment import Segment
from shapestream.engine.index.shard import Shard
from shapestream.engine.workers import Workers, in_parallel

_SHAPES_A_TASK = 128


class Index:
    def __init__(self, store: ShapeStore, workers: Workers, folder: Path) -> None:
        self._store, self.workers, self._cache = store, workers, SegmentCache(folder)
        self._lock = threading.Lock()
        self._last_numbers: dict[int, int] = {}  # by shard; a shard that holds nothing has none
        self._last_removal: int | None = None
        self._version: int | None = None  # of the database; None while the shards are in doubt

    def follow_others(self) -> None:
        """Take in what other processes have changed. Costs microseconds if that is nothing."""
        if self._store.database.foreign_version() != self._version:
            self.update()

    def doubt(self) -> None:
        """Have the next update look for shards that lost their state."""
        with self._lock:
            self._version = None

    def update(self) -> None:
        """Make every change so far visible to the next frame."""
        with self._lock:
            try:
                version = self._store.database.foreign_version()
                if self._version is None:
                    for shard in self.workers.empty_shards():
                        self._last_numbers.pop(shard, None)
                self._apply_changes()
                self._version = version
            except BaseException:
                self._version = None
                raise

    def tidy(self) -> None:
        """Merge the cache's files now, rather than at the next start."""
        with self._lock:
            self._cache.load(self._store.changes(0, None).added, self.workers.shard_count)

    def _apply_changes(self) -> None:
        count = self.workers.shard_count
        after = [self._last_numbers.get(shard, 0) for shard in range(count)]
        changes = self._store.changes(min(after), self._last_removal)
        new = {n: digest for n, digest in changes.added.items() if n > after[n % count]}
        # Only an empty shard reads the cache, which costs as much as the whole catalog is large.
        cached = self._cache.load(changes.added, count) if len(self._last_numbers) < count else []
        shares = [
            [] if shard in self._last_numbers else share
            for shard, share in enumerate(divide(cached, count))
        ]
        for share in shares:
            for segment in share:
                for number in segment.numbers.tolist():
                    del new[number]
        for share, built in zip(shares, divide(self._build(new), count), strict=True):
            share += built
        # Additions come first, so that a replaced shape is never missing.
        for shard, share in enumerate(shares):
            if share or shard not in self._last_numbers:
                self.workers.add(shard, share, first=shard not in self._last_numbers)
            self._last_numbers[shard] = max(after[shard], max(changes.added, default=0))
        if changes.removed:
            self.workers.ask(_remove, np.array(changes.removed))
        self._last_removal = changes.last_removal

    def _build(self, digests: Mapping[int, int]) -> list[Segment]:
        def build(numbers: list[int]) -> Segment | None:
            if not (shapes := self._store.numbered(numbers)):
                return None  # removed meanwhile
            segment = self.workers.fit(Segment.build, shapes)
            self._cache.save(segment, digests)
            return segment

        count, tasks = self.workers.shard_count, []
        for shard in range(count):
            numbers = [number for number in digests if number % count == shard]
            starts = range(0, len(numbers), _SHAPES_A_TASK)
            tasks += [numbers[start : start + _SHAPES_A_TASK] for start in starts]
        return [segment for segment in in_parallel(build, tasks) if segment is not None]


def _remove(shard: Shard, numbers: Array) -> None:
    shard.remove(numbers)
