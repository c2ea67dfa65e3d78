"""Copying a catalog to a file and back, while others go on using it."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from shapestream.common.errors import BadInput, CatalogError
from shapestream.engine.catalog.database import FILE_NAME, MIGRATIONS, Database, format_of


class Restored(NamedTuple):
    added: int
    removed: int


def back_up(folder: Path, target: Path, replace: bool = False) -> None:
    """The catalog at one instant. The file appears only once it is whole and on disk."""
    if not (folder / FILE_NAME).exists():
        raise BadInput(f"{folder} holds no catalog")
    if target.resolve().parent == folder.resolve() and target.name.startswith(FILE_NAME):
        raise BadInput(f"{target} is the catalog itself")
    if target.exists() and not replace:
        raise BadInput(f"{target} exists; choose another name, or use --replace")
    with (
        tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch,
        closing(Database(folder)) as database,
        database.transaction() as connection,
    ):
        partial = Path(scratch, FILE_NAME)
        with closing(sqlite3.connect(partial)) as copy:
            connection.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # so that it is one file, for good
        with partial.open("r+b") as file:
            os.fsync(file)
        partial.replace(target)


def restore(folder: Path, source: Path, replace: bool = False) -> Restored:
    """Make the catalog equal to a backup, in one transaction. Equal shapes are not refitted.

    Without `replace`, it refuses to remove or change anything.
    """
    uri = f"{source.absolute().as_uri()}?mode=ro"
    _check(source, uri)
    with closing(Database(folder)) as database:
        database.attach(uri, "backup")
        with database.transaction(write=True) as connection:
            removed = connection.execute(
                "INSERT INTO main.removals (number) SELECT number FROM main.shapes AS own WHERE"
                " digest IS NOT (SELECT digest FROM backup.shapes WHERE id = own.id)"
            ).rowcount
            lost = removed + sum(_lacking(connection, t) for t in ("templates", "populations"))
            if lost and not replace:
                raise BadInput(
                    f"the backup lacks {lost:,} of the catalog's shapes, templates and"
                    " populations; use --replace to give those up"
                )
            connection.execute(
                "DELETE FROM main.shapes WHERE number IN (SELECT number FROM main.removals)"
            )
            # New numbers, as a running index has forgotten the old ones for good.
            names = connection.execute("SELECT name FROM pragma_table_info('shapes', 'main')")
            columns = ", ".join(name for (name,) in names if name != "number")
            added = connection.execute(
                f"INSERT INTO main.shapes ({columns}) SELECT {columns} FROM backup.shapes"
                " WHERE id NOT IN (SELECT id FROM main.shapes) ORDER BY number"
            ).rowcount
            for table in ("templates", "populations"):
                connection.execute(f"DELETE FROM main.{table}")
                connection.execute(f"INSERT INTO main.{table} SELECT * FROM backup.{table}")
    return Restored(added, removed)


def _lacking(connection: sqlite3.Connection, table: str) -> int:
    difference = f"SELECT * FROM main.{table} EXCEPT SELECT * FROM backup.{table}"
    return connection.execute(f"SELECT count(*) FROM ({difference})").fetchone()[0]


def _check(source: Path, uri: str) -> None:
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            if format_of(connection, source) != len(MIGRATIONS):
                raise CatalogError(f"{source} is not a backup in this release's format")
            if connection.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise CatalogError(f"{source} is damaged")
    except sqlite3.Error as error:
        raise CatalogError(f"cannot read the backup {source}: {error}") from error
