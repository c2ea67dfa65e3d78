"""Index segments on disk, so that opening a catalog refits nothing.

A file is never changed, and records the digest of each shape in it. So whatever is stale, damaged
or deleted by another process is simply passed over, and built again from the database.
"""

import contextlib
import logging
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.catalog.files import cut_short, map_arrays, write_arrays
from shapestream.engine.catalog.store import Additions
from shapestream.engine.index.kinds import AnySegment, kind_of
from shapestream.engine.index.segment import INDEX_VERSION

_log = logging.getLogger("shapestream")
_ABANDONED_SECONDS = 600


@dataclass(frozen=True, eq=False)
class Stored:
    """A segment, and which of its shapes are still in the catalog."""

    name: str
    path: Path | None
    """None if it could not be saved, and is in memory alone."""
    segment: AnySegment
    numbers: Array
    """A copy of the segment's, which is safe to read whatever happens to the file."""
    digests: Array
    alive: Array

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.alive))

    def without(self, numbers: Array) -> "Stored":
        places = self.numbers.searchsorted(numbers) % len(self.numbers)
        places = places[self.numbers[places] == numbers]
        if not self.alive[places].any():
            return self
        alive = self.alive.copy()
        alive[places] = False
        return replace(self, alive=alive)

    def cut_short(self) -> bool:
        return cut_short(self.segment.numbers)


class SegmentCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    def load(self, catalog: Additions) -> tuple[list[Stored], Additions]:
        """What is cached of the catalog's shapes, each once, and the rest. Deletes the useless."""
        files = []
        for path in sorted(self._folder.glob("*")):
            if stored := _open(path, verify=True):
                files.append(stored)
            elif path.suffix != ".partial" or _abandoned(path):
                _delete(path)
        files.sort(key=lambda file: (-len(file.numbers), file.numbers[0]))
        used, missing = [], np.ones(len(catalog.numbers), bool)
        for file in files:
            alive = np.zeros(len(file.numbers), bool)
            if len(missing):
                places = catalog.numbers.searchsorted(file.numbers) % len(missing)
                alive = missing[places] & (catalog.numbers[places] == file.numbers)
                alive &= catalog.digests[places] == file.digests
                missing[places[alive]] = False
            if alive.any():
                used.append(replace(file, alive=alive))
            else:
                self.discard(file)
        return used, Additions(catalog.numbers[missing], catalog.digests[missing])

    def save(self, segment: AnySegment, digests: Array) -> Stored:
        """If it cannot be written, nothing is lost but memory, and time at the next start."""
        name = uuid.uuid4().hex
        partial = self._folder / f"{name}.partial"
        try:
            self._folder.mkdir(exist_ok=True)
            write_arrays(partial, {**segment.arrays(), "digests": digests})
            if stored := _open(partial.rename(partial.with_suffix(_suffix())), verify=False):
                return stored
        except OSError as error:
            _log.warning("cannot save the index, so the next start will rebuild it: %s", error)
            _delete(partial)
        return Stored(name, None, segment, segment.numbers, digests, np.ones(len(digests), bool))

    def discard(self, stored: Stored) -> None:
        if stored.path:
            _delete(stored.path)


def _suffix() -> str:
    return f".segment{INDEX_VERSION}"


def _open(path: Path, verify: bool) -> Stored | None:
    with contextlib.suppress(FileNotFoundError):
        if path.suffix == _suffix() and (arrays := map_arrays(path, verify)):
            segment, digests = kind_of(arrays).from_arrays(arrays), arrays["digests"].copy()
            numbers, alive = segment.numbers.copy(), np.ones(len(digests), bool)
            return Stored(path.stem, path, segment, numbers, digests, alive)
    return None


def _abandoned(path: Path) -> bool:
    """Whether no other process can still be writing it."""
    with contextlib.suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime > _ABANDONED_SECONDS
    return False


def _delete(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
