"""Templates, and the populations that they measured, in the catalog's database."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.catalog import Status
from shapestream.common.errors import BadInput, NotFound
from shapestream.common.populations import PopulationEntry
from shapestream.common.templates import TemplateEntry
from shapestream.engine.catalog.database import Database

_ENTRY = """SELECT name, parameters, examples, has_appearance,
    (SELECT count(*) FROM populations WHERE template = templates.key) FROM templates"""


class Learned(NamedTuple):
    entry: TemplateEntry
    data: bytes


class Measured(NamedTuple):
    """What is kept of a picture."""

    table: Array
    """float32: a row for each whole object, and a column for each parameter and measure."""
    unit: str
    thumbnail: bytes


class TemplateStore:
    """Each learning gives a new key, so what a worker holds under a key is never stale."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def holds(self, name: str, course: str, replace: bool) -> bool:
        """Whether the name was learned from this very course. Refuses to displace another."""
        with self._database.transaction() as connection:
            return _holds(connection, name, course, replace)

    def put(self, learned: Learned, course: str, replace: bool) -> None:
        entry, data = learned
        with self._database.transaction(write=True) as connection:
            if _holds(connection, entry.name, course, replace) and not replace:
                return
            _remove(connection, entry.name)
            connection.execute(
                "INSERT INTO templates VALUES (hex(randomblob(16)), ?, ?, ?, ?, ?, ?)",
                [
                    entry.name,
                    course,
                    json.dumps(entry.parameters),
                    entry.examples,
                    entry.has_appearance,
                    data,
                ],
            )

    def find(self, name: str) -> tuple[str, TemplateEntry]:
        """A template's key and entry."""
        with self._database.transaction() as connection:
            key = connection.execute("SELECT key FROM templates WHERE name = ?", [name]).fetchone()
            if key is None:
                raise NotFound(f"no template is named {name!r}; see `shapestream learn`")
            return key[0], _entry(*connection.execute(f"{_ENTRY} WHERE key = ?", key).fetchone())

    def data(self, key: str) -> bytes:
        with self._database.transaction() as connection:
            _check_present(connection, key)
            rows = connection.execute("SELECT data FROM templates WHERE key = ?", [key])
            return rows.fetchone()[0]

    def entries(self) -> list[TemplateEntry]:
        with self._database.transaction() as connection:
            return [_entry(*row) for row in connection.execute(f"{_ENTRY} ORDER BY name")]

    def remove(self, names: Sequence[str]) -> list[bool]:
        with self._database.transaction(write=True) as connection:
            return [_remove(connection, name) for name in names]


class PopulationStore:
    """Every call takes the key of a template."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, key: str, name: str, measured: Measured, replace: bool) -> Status:
        table, unit, thumbnail = measured
        content = len(table), unit, table.astype("<f4").tobytes(), thumbnail
        with self._database.transaction(write=True) as connection:
            _check_present(connection, key)
            _check_unit(connection, key, unit)
            old = connection.execute(
                "SELECT objects, unit, measures, thumbnail FROM populations"
                " WHERE template = ? AND name = ?",
                [key, name],
            ).fetchone()
            if old == content:
                return Status.UNCHANGED
            if old and not replace:
                raise BadInput(
                    f"a different picture is stored as {name!r}; rename this one, or use --replace"
                )
            connection.execute(
                "REPLACE INTO populations VALUES (?, ?, ?, ?, ?, ?)", [key, name, *content]
            )
        return Status.REPLACED if old else Status.ADDED

    def tables(self, key: str, unit: str) -> dict[str, Array]:
        with self._database.transaction() as connection:
            _check_unit(connection, key, unit)
            rows = connection.execute(
                "SELECT name, objects, measures FROM populations WHERE template = ? ORDER BY name",
                [key],
            )
            return {
                name: np.frombuffer(data, "<f4").reshape(count, -1) for name, count, data in rows
            }

    def thumbnail(self, key: str, name: str) -> bytes:
        """Empty if the picture has just been removed."""
        with self._database.transaction() as connection:
            row = connection.execute(
                "SELECT thumbnail FROM populations WHERE template = ? AND name = ?", [key, name]
            ).fetchone()
        return row[0] if row else b""

    def entries(self, key: str) -> list[PopulationEntry]:
        with self._database.transaction() as connection:
            rows = connection.execute(
                "SELECT name, objects, unit FROM populations WHERE template = ? ORDER BY name",
                [key],
            )
            return [PopulationEntry(*row) for row in rows]

    def remove(self, key: str, names: Sequence[str]) -> list[bool]:
        delete = "DELETE FROM populations WHERE template = ? AND name = ?"
        with self._database.transaction(write=True) as connection:
            return [connection.execute(delete, [key, name]).rowcount > 0 for name in names]


def _entry(name: str, parameters: str, examples: int, looks: int, pictures: int) -> TemplateEntry:
    return TemplateEntry(name, tuple(json.loads(parameters)), examples, bool(looks), pictures)


def _holds(connection: sqlite3.Connection, name: str, course: str, replace: bool) -> bool:
    old = connection.execute("SELECT course FROM templates WHERE name = ?", [name]).fetchone()
    if old and old != (course,) and not replace:
        raise BadInput(
            f"{name!r} was learned from something else; choose another name, or use --replace,"
            " which also removes its stored populations"
        )
    return old == (course,)


def _remove(connection: sqlite3.Connection, name: str) -> bool:
    connection.execute(
        "DELETE FROM populations WHERE template IN (SELECT key FROM templates WHERE name = ?)",
        [name],
    )
    return connection.execute("DELETE FROM templates WHERE name = ?", [name]).rowcount > 0


def _check_present(connection: sqlite3.Connection, key: str) -> None:
    if not connection.execute("SELECT 1 FROM templates WHERE key = ?", [key]).fetchone():
        raise NotFound("the template has just been removed or replaced")


def _check_unit(connection: sqlite3.Connection, key: str, unit: str) -> None:
    stored = connection.execute("SELECT unit FROM populations WHERE template = ?", [key]).fetchone()
    if stored and stored != (unit,):
        remedy = "give its scale" if unit == "px" else "leave out its scale"
        raise BadInput(
            f"the stored pictures are measured in {stored[0]}, and this one in {unit}; {remedy}"
        )
