"""Detected objects as a spreadsheet and as label pictures. Neither overwrites anyone's own work."""

import csv
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np

from shapestream.cli.inputs import frame_name
from shapestream.client.sources import Capture, Source
from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.forms import CSV_COLUMNS, CSV_ENCODING, CensusTable
from shapestream.common.templates import Census, label_image

_STAMP = "Shapestream labels"


class Spreadsheet:
    def __init__(self, path: Path, parameters: Iterable[str], in_mm: bool) -> None:
        self._table = CensusTable(parameters, in_mm)
        try:
            if path.is_file():
                ours = ",".join(CSV_COLUMNS).encode(CSV_ENCODING)
                with path.open("rb") as old:
                    if old.read(len(ours)) not in (ours, b""):
                        raise BadInput(
                            f"{path} exists and is not from `detect`; choose another --csv"
                        )
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("w", encoding=CSV_ENCODING, newline="")
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror}") from error
        self._writer = csv.writer(self._file)
        self._writer.writerow(self._table.header)

    def add(self, source: str, frame: int, census: Census) -> None:
        self._writer.writerows(self._table.rows(source, frame, census))
        self._file.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


class MaskFolder:
    """A file is stamped with its pixels' checksum. Only one that still matches is replaced."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"cannot make the folder {folder}: {error.strerror}") from error
        self._folder = folder
        self._sources: dict[str, str] = {}  # by file name, in lower case as some disks take it

    def add(self, source: Source, capture: Capture, census: Census) -> None:
        from PIL import Image, PngImagePlugin

        path = self._folder / f"{frame_name(source, capture)}.png"
        first = self._sources.setdefault(path.name.lower(), capture.name)
        if first != capture.name:
            raise BadInput(f"{capture.name}: {path} already holds the mask of {first}; rename one")
        if path.exists() and not _is_untouched(path):
            raise BadInput(f"{path} exists and is not as `detect` wrote it; choose another --masks")
        labels, info = label_image(census), PngImagePlugin.PngInfo()
        info.add_text(_STAMP, _checksum(labels))
        Image.fromarray(labels).save(path, pnginfo=info, compress_level=1)


def _is_untouched(path: Path) -> bool:
    from PIL import Image

    try:
        with Image.open(path, formats=["PNG"]) as old:
            return _STAMP in old.info and old.info[_STAMP] == _checksum(np.asarray(old))
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _checksum(labels: Array) -> str:
    return f"{zlib.crc32(labels.data):08x}"
