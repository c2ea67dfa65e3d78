"""How a shard actor comes by its segments: it maps their files if it can, or else is sent them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import Unavailable
from shapestream.engine.catalog.cache import Stored
from shapestream.engine.catalog.files import cut_short, map_arrays
from shapestream.engine.index.kinds import AnySegment, kind_of
from shapestream.engine.index.shard import Part, Shard

_PIECE_BYTES = 32 * 2**20


class Holding(NamedTuple):
    name: str
    path: Path | None
    removed: Array
    """The places of the shapes that have left the catalog."""


class Piece(NamedTuple):
    """Some rows of one of a segment's arrays."""

    name: str
    array: str
    length: int
    start: int
    rows: Array


def pieces(stored: Stored) -> Iterator[Piece]:
    for key, array in stored.segment.arrays().items():
        step = _PIECE_BYTES // max(array[:1].nbytes, 1)
        for start in range(0, max(len(array), 1), step):
            yield Piece(stored.name, key, len(array), start, array[start : start + step])


class Holdings:
    def __init__(self) -> None:
        self._held: tuple[Shard, list[AnySegment]] = Shard(), []
        self._segments: dict[str, AnySegment] = {}
        self._arriving: dict[str, dict[str, Array]] = {}
        self._rows_due: dict[tuple[str, str], int] = {}

    def hold(self, holdings: Sequence[Holding]) -> list[str]:
        """Hold these and no others, or else name those that must first be sent."""
        found = {each.name: self._segment(each) for each in holdings}
        segments = {name: segment for name, segment in found.items() if segment}
        self._arriving, self._rows_due = {}, {}
        if len(segments) < len(found):
            self._segments |= segments
            return list(found.keys() - segments.keys())
        parts = [Part.whole(segments[each.name]) for each in holdings]
        for part, each in zip(parts, holdings, strict=True):
            part.alive[each.removed] = False
        self._segments, self._held = segments, (Shard(parts), list(segments.values()))
        return []

    @contextmanager
    def reading(self) -> Iterator[Shard]:
        """Before a query, a file that has shrunk would crash it. After, it may have read zeros."""
        shard, segments = self._held
        _check_whole(segments)
        yield shard
        _check_whole(segments)

    def receive(self, piece: Piece) -> None:
        arrays, rows = self._arriving.setdefault(piece.name, {}), piece.rows
        if piece.array not in arrays:
            arrays[piece.array] = np.empty((piece.length, *rows.shape[1:]), rows.dtype)
            self._rows_due[piece.name, piece.array] = piece.length
        arrays[piece.array][piece.start : piece.start + len(rows)] = rows
        self._rows_due[piece.name, piece.array] -= len(rows)

    def _segment(self, holding: Holding) -> "AnySegment | None":
        if holding.name in self._segments:
            return self._segments[holding.name]
        arrays = self._arriving.get(holding.name)
        if arrays is None:
            arrays = map_arrays(holding.path, verify=False) if holding.path else None
        elif any(
            self._rows_due.get((holding.name, key), 1)
            for key in kind_of(arrays).__dataclass_fields__
        ):
            return None  # this actor was restarted halfway
        return kind_of(arrays).from_arrays(arrays) if arrays else None


def _check_whole(segments: Sequence[AnySegment]) -> None:
    if any(cut_short(segment.numbers) for segment in segments):
        raise Unavailable("an index file was cut short")
