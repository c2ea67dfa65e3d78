"""Shapes in the catalog's database."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.catalog import Entry, Status
from shapestream.common.errors import NotFound
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.engine.catalog.database import Database

_CONTENT = "id, mm_per_unit, y_up, from_photo, ring_sizes, points"
_COORDINATE_BYTES, _SIZE_BYTES = 8, 4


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

    def put(self, shapes: Iterable[Shape | Solid], *, replace: bool, dry_run: bool) -> list[Status]:
        """Store shapes in one transaction. One whose id is taken is refused, unless `replace`."""
        with self.database.transaction(write=True) as connection:
            statuses = [_put(connection, shape, replace) for shape in shapes]
            if dry_run:
                connection.rollback()
        return statuses

    def remove(self, ids: Iterable[str]) -> list[bool]:
        """Whether each id was enrolled."""
        with self.database.transaction(write=True) as connection:
            return [_remove(connection, id) for id in ids]

    def get(self, id: str) -> Shape | Solid:
        with self.database.transaction() as connection:
            row = connection.execute(f"SELECT {_CONTENT} FROM shapes WHERE id = ?", [id]).fetchone()
        if row is None:
            raise NotFound(f"no shape has the id {id!r}")
        return _shape(*row)

    def numbered(self, numbers: Sequence[int]) -> list[tuple[int, Shape | Solid]]:
        """Those of the numbered shapes that are still there."""
        with self.database.transaction() as connection:
            rows = connection.execute(
                f"SELECT number, {_CONTENT} FROM shapes"
                " WHERE number IN (SELECT value FROM json_each(?)) ORDER BY number",
                [json.dumps(numbers)],
            ).fetchall()
        return [(number, _shape(*content)) for number, *content in rows]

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


def digest(shape: Shape | Solid) -> int:
    """64 bits that differ between any two shapes that are stored differently."""
    return _digest(*_content(shape))


def _digest(*content: Any) -> int:
    *facts, sizes, points = content
    header = json.dumps([*facts, sizes.hex()]).encode()
    return int.from_bytes(hashlib.sha256(header + points).digest()[:8], signed=True)


def _put(connection: sqlite3.Connection, shape: Shape | Solid, replace: bool) -> Status:
    content = _content(shape)
    new = _digest(*content)
    old = connection.execute("SELECT digest FROM shapes WHERE id = ?", [shape.id]).fetchone()
    if old == (new,):
        return Status.UNCHANGED
    if old and not replace:
        return Status.REFUSED
    if old:
        _remove(connection, shape.id)
    connection.execute(
        f"INSERT INTO shapes (digest, {_CONTENT}) VALUES (?, ?, ?, ?, ?, ?, ?)", [new, *content]
    )
    return Status.REPLACED if old else Status.ADDED


def _remove(connection: sqlite3.Connection, id: str) -> bool:
    connection.execute("INSERT INTO removals (number) SELECT number FROM shapes WHERE id = ?", [id])
    return connection.execute("DELETE FROM shapes WHERE id = ?", [id]).rowcount > 0


def _entry(id: str, coordinates: int, rings: int, scale: float | None) -> Entry:
    if not rings:
        return Entry(id, coordinates // 3, 0, scale, solid=True)
    return Entry(id, coordinates // 2, rings - 1, scale)


def _content(shape: Shape | Solid) -> tuple[str, float | None, bool, bool, bytes, bytes]:
    if isinstance(shape, Solid):
        return shape.id, None, False, False, b"", shape.points.astype("<f8").tobytes()
    rings = (shape.outline, *shape.holes)
    sizes = np.array([len(ring) for ring in rings], "<u4")
    points = np.concatenate(rings, dtype="<f8")
    scale = None if shape.mm_per_unit is None else float(shape.mm_per_unit)
    return (
        shape.id,
        scale,
        bool(shape.y_up),
        bool(shape.from_photo),
        sizes.tobytes(),
        points.tobytes(),
    )


def _shape(
    id: str, scale: float | None, y_up: int, from_photo: int, sizes: bytes, points: bytes
) -> Shape | Solid:
    if not sizes:
        return Solid(id, np.frombuffer(points, "<f8").reshape(-1, 3).astype(float))
    xy = np.frombuffer(points, "<f8").reshape(-1, 2).astype(float)
    ends = accumulate(np.frombuffer(sizes, "<u4").tolist(), initial=0)
    outline, *holes = (xy[start:end] for start, end in pairwise(ends))
    return Shape(id, outline, tuple(holes), scale, bool(y_up), bool(from_photo))
