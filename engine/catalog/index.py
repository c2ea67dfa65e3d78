"""Keeps the shards in step with the database. A shape's shard is its number modulo their count."""

import contextlib
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import Unavailable
from shapestream.engine.catalog import merging
from shapestream.engine.catalog.cache import SegmentCache, Stored
from shapestream.engine.catalog.store import Additions, Row, ShapeStore
from shapestream.engine.index import kinds
from shapestream.engine.workers import Workers, in_parallel

_log = logging.getLogger("shapestream")
_SHAPES_A_TASK, _SHAPES_A_SEGMENT = 128, 4096
_IDLE_SECONDS, _IDLE_SECONDS_A_SHAPE = 2.0, 6e-5


class Index:
    """Owns the segments: builds, saves and merges them, and tells each shard which to hold."""

    def __init__(self, store: ShapeStore, workers: Workers, folder: Path) -> None:
        self._store, self.workers, self._cache = store, workers, SegmentCache(folder)
        self._lock = threading.RLock()
        self._shares: list[list[Stored]] = []  # by shard; none until the cache is loaded
        self._held: dict[int, list[Stored]] = {}  # what each shard is known to have been given
        self._unbuilt = Additions.none()
        self._last_number = self._last_removal = 0
        self._version: int | None = None  # of the database; None while the shards are in doubt
        # Two, so that small segments do not pile up while a large merge runs.
        self._mergers = ThreadPoolExecutor(2, "merger")
        self._merging: set[str] = set()
        self._idle_timer: threading.Timer | None = None
        self._changed = self._closed = False

    def follow_others(self) -> None:
        """Take in what other processes have changed. Costs microseconds if that is nothing."""
        if self._store.database.foreign_version() != self._version:
            self.update()

    def doubt(self) -> None:
        """Have the next update tell every shard afresh what to hold."""
        with self._lock:
            self._version, self._held = None, {}

    def update(self) -> None:
        """Make every change so far visible to the next frame."""
        with self._lock:
            try:
                version = self._store.database.foreign_version()
                if not self._shares or any(s.cut_short() for each in self._shares for s in each):
                    self._load()
                self._apply_changes()
                self._version = version
            except BaseException:
                self.doubt()
                raise

    def close(self, tidy: bool = False) -> None:
        """Wait for merges under way. With `tidy`, do those that the next start would have to."""
        with self._lock:
            self._closed = True
            if self._idle_timer:
                self._idle_timer.cancel()
        self._mergers.shutdown(cancel_futures=True)
        for shard in range(len(self._shares)) if tidy and self._changed else ():
            while group := merging.when_idle(self._shares[shard]):
                self._merge(shard, group)

    def _load(self) -> None:
        count, changes = self.workers.shard_count, self._store.changes(0, None)
        cached, self._unbuilt = self._cache.load(changes.added)
        shares: list[list[Stored]] = [[] for _ in range(count)]
        for stored in cached:
            homes = stored.numbers % count
            if (homes == homes[0]).all():
                shares[homes[0]].append(stored)
                continue
            for home in np.unique(homes[stored.alive]):  # saved for another number of shards
                shares[home].append(self._merged([stored], [stored.alive & (homes == home)]))
            self._cache.discard(stored)
        self._shares, self._last_removal = shares, changes.last_removal
        self._last_number = int(changes.added.numbers.max(initial=0))
        self._merge_when_idle()

    def _apply_changes(self) -> None:
        changes = self._store.changes(self._last_number, self._last_removal)
        self._unbuilt = Additions(
            *map(np.concatenate, zip(self._unbuilt, changes.added, strict=True))
        )
        self._last_number = int(changes.added.numbers.max(initial=self._last_number))
        changed = len(self._unbuilt.numbers) or len(changes.removed)
        while len(self._unbuilt.numbers):
            self._add(Additions(*(each[:_SHAPES_A_SEGMENT] for each in self._unbuilt)))
            self._unbuilt = Additions(*(each[_SHAPES_A_SEGMENT:] for each in self._unbuilt))
        self._publish()  # additions come first, so that a replaced shape is never missing
        if len(changes.removed):
            for shard, share in enumerate(self._shares):
                self._swap(shard, share, [stored.without(changes.removed) for stored in share])
            self._publish()
        self._last_removal = changes.last_removal
        if changed:
            self._changed = True
            self._merge_in_background(merging.under_load)
            self._merge_when_idle()

    def _add(self, additions: Additions) -> None:
        def build(task: tuple[int, Array]) -> list[kinds.AnySegment]:
            rows = self._store.numbered(task[1].tolist())  # some may have been removed meanwhile
            return self.workers.fit(_built, rows) if rows else []

        count, tasks = len(self._shares), []
        for shard in range(count):
            numbers = additions.numbers[additions.numbers % count == shard]
            starts = range(0, len(numbers), _SHAPES_A_TASK)
            tasks += [(shard, numbers[start : start + _SHAPES_A_TASK]) for start in starts]
        alike: dict[tuple[int, type], list[kinds.AnySegment]] = {}
        for (shard, _), segments in zip(tasks, in_parallel(build, tasks), strict=True):
            for segment in segments:
                alike.setdefault((shard, type(segment)), []).append(segment)
        for (shard, _), segments in alike.items():
            segment = kinds.merge(segments) if segments[1:] else segments[0]
            digests = additions.digests[additions.numbers.searchsorted(segment.numbers)]
            self._swap(shard, [], [self._cache.save(segment, digests)])
            if group := merging.at_once(self._free(shard)):
                self._swap(shard, group, [self._merged(group)])

    def _swap(self, shard: int, old: Sequence[Stored], new: Sequence[Stored]) -> None:
        """Change a shard's share, and delete the files that it no longer needs."""
        gone = {stored.name for stored in old}
        share = [s for s in self._shares[shard] if s.name not in gone] + [s for s in new if s.size]
        self._shares[shard] = sorted(share, key=lambda stored: stored.numbers[0])
        kept = {stored.name for stored in share}
        for stored in (*old, *new):
            if stored.name not in kept:
                self._cache.discard(stored)

    def _publish(self) -> None:
        for shard, share in enumerate(self._shares):
            if self._held.get(shard) != share:
                self.workers.hold(shard, share)
                self._held[shard] = share

    def _free(self, shard: int) -> list[Stored]:
        return [stored for stored in self._shares[shard] if stored.name not in self._merging]

    def _merge_when_idle(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        due = sum(stored.size for share in self._shares for stored in merging.when_idle(share))
        if due and not self._closed:
            # Wait longer than the merge takes, or a slow import would keep setting it off.
            pause = _IDLE_SECONDS + due * _IDLE_SECONDS_A_SHAPE
            self._idle_timer = threading.Timer(
                pause, self._merge_in_background, [merging.when_idle]
            )
            self._idle_timer.daemon = True
            self._idle_timer.start()

    def _merge_in_background(self, policy: merging.Policy) -> None:
        with self._lock:
            for shard in range(len(self._shares)):
                while not self._closed and (group := policy(self._free(shard))):
                    self._merging |= {stored.name for stored in group}
                    self._mergers.submit(self._merge_and_publish, shard, group)

    def _merge_and_publish(self, shard: int, group: Sequence[Stored]) -> None:
        try:
            self._merge(shard, group)
        except Exception:  # the group stays marked, or it would be tried again and again
            _log.exception("cannot merge the index's segments")
            return
        with self._lock, contextlib.suppress(Unavailable):  # the next frame will find that out
            self._merging -= {stored.name for stored in group}
            self._merge_in_background(merging.under_load)
            self._merge_when_idle()
            if not self._closed:
                self._publish()

    def _merge(self, shard: int, group: Sequence[Stored]) -> None:
        merged = self._merged(group)
        with self._lock:
            now = {stored.name: stored for stored in self._shares[shard]}
            for stored in group:  # leave out what was removed in the meantime
                alive = now[stored.name].alive if stored.name in now else False
                merged = merged.without(stored.numbers[stored.alive & np.logical_not(alive)])
            self._swap(shard, group, [merged])

    def _merged(self, group: Sequence[Stored], keep: Sequence[Array] = ()) -> Stored:
        if any(stored.cut_short() for stored in group):
            raise Unavailable("an index file was cut short")
        keep = keep or [stored.alive for stored in group]
        numbers = np.concatenate([s.numbers[mask] for s, mask in zip(group, keep, strict=True)])
        digests = np.concatenate([s.digests[mask] for s, mask in zip(group, keep, strict=True)])
        segment = kinds.merge([stored.segment for stored in group], keep)
        return self._cache.save(segment, digests[numbers.argsort()])


def _built(rows: Sequence[tuple[int, Row]]) -> list[kinds.AnySegment]:
    return kinds.build([(number, row.shape()) for number, row in rows])
