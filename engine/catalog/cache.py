"""Index segments on disk, so that opening a catalog refits nothing.

A file is never changed, and records the digest of each shape in it. So whatever is stale, cut
short or deleted by another process is simply passed over, and built again from the database.
"""

import contextlib
import logging
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.segment import INDEX_VERSION, Segment

_log = logging.getLogger("shapestream")
_VERSION, _DIGESTS = "cache_version", "cache_digests"
_SPARE_FILES = 4


class SegmentCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, digests: Mapping[int, int], shard_count: int) -> list[Segment]:
        """What is cached of the catalog's shapes, each once. Tidies the folder as it goes."""
        paths = sorted(self._folder.glob("*.npz"))
        files = [(path, *content) for path in paths if (content := _read(path))]
        files.sort(key=lambda file: (-len(file[2]), file[2].tolist()[:1]))
        wanted, segments, used, stored = dict(digests), [], set(), 0
        for path, segment, its_digests in files:
            pairs = zip(segment.numbers.tolist(), its_digests.tolist(), strict=True)
            numbers = [number for number, digest in pairs if wanted.get(number) == digest]
            for number in numbers:
                del wanted[number]
            if numbers:
                segments.append(segment.select(numbers))
                used.add(path)
                stored += len(its_digests)
        if len(used) > shard_count + _SPARE_FILES or stored > 1.25 * (len(digests) - len(wanted)):
            segments = [Segment.merge(parts) for parts in divide(segments, shard_count) if parts]
            if all(self.save(segment, digests) for segment in segments):
                used.clear()
        for path in set(paths) - used:
            with contextlib.suppress(OSError):
                path.unlink()
        return segments

    def save(self, segment: Segment, digests: Mapping[int, int]) -> bool:
        """Whether it could be written. If not, nothing is lost but time at the next start."""
        path = self._folder / f"{uuid.uuid4().hex}.partial"
        arrays: dict = {
            **segment.arrays(),
            _VERSION: INDEX_VERSION,
            _DIGESTS: np.array([digests[number] for number in segment.numbers.tolist()], np.int64),
        }
        try:
            self._folder.mkdir(exist_ok=True)
            with path.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
            path.rename(path.with_suffix(".npz"))
        except OSError as error:
            _log.warning("cannot save the index, so the next start will rebuild it: %s", error)
            with contextlib.suppress(OSError):
                path.unlink()
            return False
        return True


def divide(segments: list[Segment], shard_count: int) -> list[list[Segment]]:
    """Each shard's part of the segments. A shape's shard is its number modulo their count."""
    shares: list[list[Segment]] = [[] for _ in range(shard_count)]
    for segment in segments:
        homes = segment.numbers % shard_count
        for home in np.unique(homes):
            shares[home].append(segment.select(segment.numbers[homes == home]))
    return shares


def _read(path: Path) -> tuple[Segment, Array] | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            if archive[_VERSION] != INDEX_VERSION:
                return None
            arrays = dict(archive)  # the archive's checksums are verified here
        del arrays[_VERSION]
        digests = arrays.pop(_DIGESTS)
        return Segment.from_arrays(arrays), digests
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None
