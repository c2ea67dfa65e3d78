"""Shapes in the catalog's database."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shapestream.common.catalog import Entry, Status
from shapestream.common.errors import NotFound
from shapestream.common.shapes import Shape
from shapestream.engine.catalog.database import Database

_CONTENT = "id, mm_per_unit, y_up, ring_sizes, points"
_POINT_BYTES, _SIZE_BYTES = 16, 4


@dataclass(frozen=True)
class Changes:
    """What happened to the catalog after a given point."""

    added: dict[int, int]
    """The digests of the new shapes that are still there, by number."""
    removed: list[int]
    last_removal: int


class ShapeStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def __len__(self) -> int:
        with self.database.transaction() as connection:
            return connection.execute("SELECT count(*) FROM shapes").fetchone()[0]

    def put(self, shapes: Iterable[Shape], *, replace: bool, dry_run: bool) -> list[Status]:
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

    def get(self, id: str) -> Shape:
        with self.database.transaction() as connection:
            row = connection.execute(f"SELECT {_CONTENT} FROM shapes WHERE id = ?", [id]).fetchone()
        if row is None:
            raise NotFound(f"no shape has the id {id!r}")
        return _shape(*row)

    def numbered(self, numbers: Sequence[int]) -> list[tuple[int, Shape]]:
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
                f"SELECT id, length(points) / {_POINT_BYTES},"
                f" length(ring_sizes) / {_SIZE_BYTES} - 1,"
                " mm_per_unit FROM shapes WHERE id > ? ORDER BY id LIMIT ?",
                [after, size],
            )
            return [Entry(*row) for row in rows]

    def changes(self, after_number: int, after_removal: int | None) -> Changes:
        """With no `after_removal`, the caller holds nothing yet, and so has nothing to remove."""
        with self.database.transaction() as connection:
            added = connection.execute(
                "SELECT number, digest FROM shapes WHERE number > ? ORDER BY number", [after_number]
            ).fetchall()
            removed = connection.execute(
                "SELECT number FROM removals WHERE sequence > ?", [after_removal]
            ).fetchall()
            (last,) = connection.execute("SELECT max(sequence) FROM removals").fetchone()
        return Changes(dict(added), [number for (number,) in removed], last or 0)


def digest(shape: Shape) -> int:
    """64 bits that differ between any two shapes that are stored differently."""
    return _digest(*_content(shape))


def _digest(id: str, mm_per_unit: float | None, y_up: bool, sizes: bytes, points: bytes) -> int:
    header = json.dumps([id, mm_per_unit, y_up, sizes.hex()]).encode()
    return int.from_bytes(hashlib.sha256(header + points).digest()[:8], signed=True)


def _put(connection: sqlite3.Connection, shape: Shape, replace: bool) -> Status:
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
        f"INSERT INTO shapes (digest, {_CONTENT}) VALUES (?, ?, ?, ?, ?, ?)", [new, *content]
    )
    return Status.REPLACED if old else Status.ADDED


def _remove(connection: sqlite3.Connection, id: str) -> bool:
    connection.execute("INSERT INTO removals (number) SELECT number FROM shapes WHERE id = ?", [id])
    return connection.execute("DELETE FROM shapes WHERE id = ?", [id]).rowcount > 0


def _content(shape: Shape) -> tuple[str, float | None, bool, bytes, bytes]:
    rings = (shape.outline, *shape.holes)
    sizes = np.array([len(ring) for ring in rings], "<u4")
    points = np.concatenate(rings, dtype="<f8")
    scale = None if shape.mm_per_unit is None else float(shape.mm_per_unit)
    return shape.id, scale, bool(shape.y_up), sizes.tobytes(), points.tobytes()


def _shape(id: str, mm_per_unit: float | None, y_up: int, sizes: bytes, points: bytes) -> Shape:
    xy = np.frombuffer(points, "<f8").reshape(-1, 2).astype(float)
    outline, *holes = np.split(xy, np.cumsum(np.frombuffer(sizes, "<u4"))[:-1])
    return Shape(id, outline, tuple(holes), mm_per_unit, bool(y_up))
