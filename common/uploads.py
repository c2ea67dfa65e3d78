"""Paths, arrays and shapes to batches of items that are ready to enroll."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.catalog import Enrollment, Item, Upload
from shapestream.common.errors import BadInput
from shapestream.common.frames import checked_picture, read_file, ring
from shapestream.common.limits import MAX_INPUT_BYTES, check_size
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid

JSON_LINES_SUFFIXES = frozenset({".jsonl", ".ndjson"})
_BATCH_ITEMS = 128
_BATCH_BYTES = 4 * 2**20
_PIECE_BYTES = 2**19

Enrollable = str | os.PathLike[str] | Item
"""A file, a folder, a file in memory, an outline, or a 3D object's points."""


@dataclass
class Batch:
    """What is stored in one transaction."""

    items: list[Item] = field(default_factory=list)
    refusals: list[Enrollment] = field(default_factory=list)
    """For what could not even be sent."""


def batches(
    things: Iterable[Enrollable], suffixes: Callable[[], Collection[str]]
) -> Iterator[Batch]:
    """Reads files only as batches are asked for. `suffixes` says which files of a folder count."""
    batch, size = Batch(), 0
    for item in (item for thing in things for item in _items(thing, suffixes)):
        if isinstance(item, Enrollment):
            batch.refusals.append(item)
            continue
        batch.items.append(item)
        size += size_of(item)
        if len(batch.items) == _BATCH_ITEMS or size >= _BATCH_BYTES:
            yield batch
            batch, size = Batch(), 0
    if batch.items or batch.refusals:
        yield batch


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of those types in a folder and below it, but for hidden ones."""

    def fail(error: OSError) -> None:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}")

    files = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    if found := sorted(file for file in files if file.suffix.lower() in suffixes):
        return found
    raise BadInput("the folder holds no picture, drawing, mesh or JSON Lines file")


def source_of(item: Item | Enrollment) -> str:
    if isinstance(item, Enrollment):
        return item.source
    return item.name if isinstance(item, Upload) else item.id


def _items(
    thing: Enrollable, suffixes: Callable[[], Collection[str]]
) -> Iterator[Item | Enrollment]:
    name = source_of(thing) if isinstance(thing, Item) else Path(thing).as_posix()
    try:
        check_name(name)
        if isinstance(thing, Item):
            yield checked_item(thing)
        elif thing == "":  # which Path would take for the current folder
            raise BadInput("the path is empty")
        elif Path(thing).is_dir():
            for file in files_in(Path(thing), suffixes()):
                yield from _items(file, suffixes)
        elif Path(thing).suffix.lower() in JSON_LINES_SUFFIXES:
            yield from _pieces(Path(thing))
        else:
            yield Upload(name, read_file(thing))
    except BadInput as error:
        yield Enrollment.refusal(str(name), error)
    except OSError as error:
        if not error.filename:  # not about the file: the server is out of reach
            raise
        yield Enrollment.refusal(name, error.strerror)


def checked_item(item: Item) -> Item:
    """In the one form that both the engine and the wire take."""
    if isinstance(item, Shape):
        return replace(item, outline=ring(item.outline), holes=tuple(map(ring, item.holes)))
    if isinstance(item, Solid):
        return replace(item, points=table(item.points, "the points", 3))
    return replace(item, data=checked_picture(item.data))


def table(values: object, name: str, *widths: int) -> Array:
    """Rows of numbers, as floats."""
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"{name} must be rows of numbers") from error
    if array.ndim != 2 or array.shape[1] not in widths:
        raise BadInput(f"{name} must be rows of {' or '.join(map(str, widths))} coordinates")
    check_size(array.nbytes)
    return array


def check_name(name: str) -> None:
    try:
        name.encode()
    except (AttributeError, UnicodeEncodeError) as error:
        raise BadInput("the name is not valid text") from error


def _pieces(path: Path) -> Iterator[Upload]:
    """JSON Lines in runs of whole lines, so that a file of any size can be sent."""
    with path.open("rb") as file:
        lines = 0
        while True:
            piece = file.read(_PIECE_BYTES) + file.readline(MAX_INPUT_BYTES)
            check_size(len(piece))
            if lines and not piece:
                return
            yield Upload(path.as_posix(), piece, lines)
            lines += max(piece.count(b"\n"), 1)


def size_of(item: Item) -> int:
    if isinstance(item, Solid):
        return item.points.nbytes
    parts: Iterable[bytes | Array]
    parts = (item.outline, *item.holes) if isinstance(item, Shape) else [item.data]
    return sum(part.nbytes if isinstance(part, np.ndarray) else len(part) for part in parts)
