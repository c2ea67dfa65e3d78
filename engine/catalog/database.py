"""The catalog's SQLite file: its format, and transactions on it."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shapestream.common.errors import CatalogError

FILE_NAME = "catalog.sqlite"
_APPLICATION_ID = int.from_bytes(b"SHPS")
_BUSY_SECONDS, _GLANCE_SECONDS = 30, 0.0002

# The statements that lead from each format to the next. Append; never edit a released entry.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE shapes (
            number INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, even by a replacement
            id TEXT NOT NULL UNIQUE,
            digest INTEGER NOT NULL,                   -- of the columns but `number`
            mm_per_unit REAL,
            y_up INTEGER NOT NULL,
            from_photo INTEGER NOT NULL,
            ring_sizes BLOB NOT NULL,                  -- little-endian uint32; the outline's first.
                                                       -- Empty for a 3D object
            points BLOB NOT NULL                       -- little-endian float64: x, y (, z), x, ...
        )""",
        # These two let an index catch up without reading the whole catalog.
        "CREATE INDEX digests ON shapes (number, digest)",
        """CREATE TABLE removals (
            sequence INTEGER PRIMARY KEY AUTOINCREMENT,
            number INTEGER NOT NULL
        )""",
        """CREATE TABLE templates (
            key TEXT PRIMARY KEY,             -- random hexadecimal digits
            name TEXT NOT NULL UNIQUE,
            course TEXT NOT NULL,             -- a digest of what it was learned from
            parameters TEXT NOT NULL,         -- their names, as a JSON array
            examples INTEGER NOT NULL,
            has_appearance INTEGER NOT NULL,
            data BLOB NOT NULL                -- a NumPy archive
        )""",
        """CREATE TABLE populations (
            template TEXT NOT NULL,           -- its key
            name TEXT NOT NULL,
            objects INTEGER NOT NULL,
            unit TEXT NOT NULL,
            measures BLOB NOT NULL,           -- little-endian float32, a row an object
            thumbnail BLOB NOT NULL,          -- JPEG
            PRIMARY KEY (template, name)
        )""",
    ),
)


class Database:
    """One connection, shared by threads. SQLite's own locks keep processes apart."""

    def __init__(self, folder: Path) -> None:
        self._path = folder.absolute() / FILE_NAME
        self._lock = threading.RLock()
        self._version_while_writing: int | None = None
        with self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self._path.as_uri(),
                _BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            try:
                self._inode = self._path.stat().st_ino
                self._connection.execute("PRAGMA synchronous = FULL")
                self._upgrade()
            except BaseException:
                self._connection.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """One consistent view. What it wrote is on disk when the block ends."""
        with self._lock, self._explained(), self._connection as connection:
            self._check_in_place()
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                if write:
                    self._version_while_writing = self._data_version()
                yield connection
                connection.commit()
            finally:
                self._version_while_writing = None

    def attach(self, uri: str, name: str) -> None:
        with self._lock, self._explained():
            self._connection.execute("ATTACH ? AS ?", [uri, name])

    def foreign_version(self) -> int:
        """A number that changes whenever another connection commits."""
        # No other can while this one writes, so frames need not wait for a long enrollment.
        while not self._lock.acquire(timeout=_GLANCE_SECONDS):
            if (version := self._version_while_writing) is not None:
                return version
        try:
            with self._explained():
                self._check_in_place()
                return self._data_version()
        finally:
            self._lock.release()

    def _check_in_place(self) -> None:
        """SQLite would go on writing to a deleted file, and all of it would be lost."""
        with suppress(FileNotFoundError):
            if self._path.stat().st_ino == self._inode:
                return
        raise CatalogError(f"{self._path} was deleted or replaced while in use; restart")

    def _data_version(self) -> int:
        return self._connection.execute("PRAGMA data_version").fetchone()[0]

    def _upgrade(self) -> None:
        with self.transaction():
            if format_of(self._connection, self._path) == len(MIGRATIONS):
                return
        self._use_write_ahead_log()
        with self.transaction(write=True) as connection:
            for migration in MIGRATIONS[
                format_of(self._connection, self._path) :
            ]:  # another process may have been first
                for statement in migration:
                    connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _use_write_ahead_log(self) -> None:
        """This pragma can fail at once, without waiting, while another process opens the file."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise CatalogError(f"cannot use the catalog {self._path}: {error}") from error


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise CatalogError(f"{path} is another program's database")
    if version > len(MIGRATIONS):
        raise CatalogError(
            f"{path} has format {version}, and this release reads up to format"
            f" {len(MIGRATIONS)}; upgrade Shapestream"
        )
    return version
