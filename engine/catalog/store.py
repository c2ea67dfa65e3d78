"""Shapes in the catalog's database."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.catalog import Entry, Status
from shapestream.common.errors import NotFound
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.engine.catalog.database import Database

_ROW = "id, mm_per_unit, y_up, from_photo, ring_sizes, points, digest"
_AMONG = "IN (SELECT value FROM json_each(?))"
_COORDINATE_BYTES, _SIZE_BYTES = 8, 4


class Row(NamedTuple):
    """A shape as it is stored. Workers make and read these, which spares the front end."""

    id: str
    mm_per_unit: float | None
    y_up: int
    from_photo: int
    ring_sizes: bytes
    points: bytes
    digest: int
    """64 bits that differ between any two shapes that are stored differently."""

    @classmethod
    def of(cls, shape: Shape | Solid) -> "Row":
        facts: tuple[str, float | None, bool, bool] = shape.id, None, False, False
        if isinstance(shape, Solid):
            sizes, points = b"", shape.points.astype("<f8").tobytes()
        else:
            rings = (shape.outline, *shape.holes)
            sizes = np.array([len(ring) for ring in rings], "<u4").tobytes()
            points = np.concatenate(rings, dtype="<f8").tobytes()
            scale = None if shape.mm_per_unit is None else float(shape.mm_per_unit)
            facts = shape.id, scale, bool(shape.y_up), bool(shape.from_photo)
        digest = hashlib.sha256(json.dumps([*facts, sizes.hex()]).encode() + points).digest()
        return cls(*facts, sizes, points, int.from_bytes(digest[:8], signed=True))

    def shape(self) -> Shape | Solid:
        coordinates = np.frombuffer(self.points, "<f8").astype(float)
        if not self.ring_sizes:
            return Solid(self.id, coordinates.reshape(-1, 3))
        ends = accumulate(np.frombuffer(self.ring_sizes, "<u4").tolist(), initial=0)
        outline, *holes = (coordinates.reshape(-1, 2)[start:end] for start, end in pairwise(ends))
        flags = bool(self.y_up), bool(self.from_photo)
        return Shape(self.id, outline, tuple(holes), self.mm_per_unit, *flags)


class Additions(NamedTuple):
    """Shapes' numbers, ascending, and their digests."""

    numbers: Array
    digests: Array

    @classmethod
    def none(cls) -> "Additions":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64))


class Changes(NamedTuple):
    """What happened to the catalog after a given point."""

    added: Additions
    """The new shapes that are still there."""
    removed: Array
    last_removal: int


class ShapeStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def __len__(self) -> int:
        with self.database.transaction() as connection:
            return connection.execute("SELECT count(*) FROM shapes").fetchone()[0]

    def put(self, rows: Sequence[Row], *, replace: bool, dry_run: bool) -> list[Status]:
        """Store shapes in one transaction. One whose id is taken is refused, unless `replace`."""
        with self.database.transaction(write=True) as connection:
            ids = json.dumps([row.id for row in rows])
            held = dict(
                connection.execute(f"SELECT id, digest FROM shapes WHERE id {_AMONG}", [ids])
            )
            statuses = [_put(connection, row, held, replace) for row in rows]
            if dry_run:
                connection.rollback()
        return statuses

    def remove(self, ids: Iterable[str]) -> list[bool]:
        """Whether each id was enrolled."""
        with self.database.transaction(write=True) as connection:
            return [_remove(connection, id) for id in ids]

    def get(self, id: str) -> Shape | Solid:
        with self.database.transaction() as connection:
            row = connection.execute(f"SELECT {_ROW} FROM shapes WHERE id = ?", [id]).fetchone()
        if row is None:
            raise NotFound(f"no shape has the id {id!r}")
        return Row(*row).shape()

    def numbered(self, numbers: Sequence[int]) -> list[tuple[int, Row]]:
        """Those of the numbered shapes that are still there."""
        with self.database.transaction() as connection:
            rows = connection.execute(
                f"SELECT number, {_ROW} FROM shapes WHERE number {_AMONG} ORDER BY number",
                [json.dumps(numbers)],
            ).fetchall()
        return [(number, Row(*content)) for number, *content in rows]

    def page(self, after: str, size: int) -> list[Entry]:
        with self.database.transaction() as connection:
            rows = connection.execute(
                f"SELECT id, length(points) / {_COORDINATE_BYTES},"
                f" length(ring_sizes) / {_SIZE_BYTES},"
                " mm_per_unit FROM shapes WHERE id > ? ORDER BY id LIMIT ?",
                [after, size],
            )
            return [_entry(*row) for row in rows]

    def changes(self, after_number: int, after_removal: int | None) -> Changes:
        """With no `after_removal`, the caller holds nothing yet, and so has nothing to remove."""
        with self.database.transaction() as connection:
            rows = connection.execute(
                "SELECT number, digest FROM shapes INDEXED BY digests"
                " WHERE number > ? ORDER BY number",
                [after_number],
            )
            added = Additions(*np.fromiter(rows, (np.int64, 2)).T.copy())
            rows = connection.execute(
                "SELECT number FROM removals WHERE sequence > ?", [after_removal]
            )
            removed = np.fromiter((number for (number,) in rows), np.int64)
            (last,) = connection.execute("SELECT max(sequence) FROM removals").fetchone()
        return Changes(added, removed, last or 0)


def _put(connection: sqlite3.Connection, row: Row, held: dict[str, int], replace: bool) -> Status:
    """`held` has the digest of each id that is taken."""
    old = held.get(row.id)
    if old == row.digest:
        return Status.UNCHANGED
    if old is not None:
        if not replace:
            return Status.REFUSED
        _remove(connection, row.id)
    connection.execute(f"INSERT INTO shapes ({_ROW}) VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    held[row.id] = row.digest
    return Status.ADDED if old is None else Status.REPLACED


def _remove(connection: sqlite3.Connection, id: str) -> bool:
    connection.execute("INSERT INTO removals (number) SELECT number FROM shapes WHERE id = ?", [id])
    return connection.execute("DELETE FROM shapes WHERE id = ?", [id]).rowcount > 0


def _entry(id: str, coordinates: int, rings: int, scale: float | None) -> Entry:
    if not rings:
        return Entry(id, coordinates // 3, 0, scale, solid=True)
    return Entry(id, coordinates // 2, rings - 1, scale)
