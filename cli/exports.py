"""Detected objects as a spreadsheet and as label pictures. Neither overwrites anyone's own work."""

import csv
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np

from shapestream.cli.inputs import frame_name
from shapestream.cli.terminal import printable
from shapestream.client.sources import Capture, Source
from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.templates import Census, label_image

_COLUMNS = (
    "source frame label template on_border x_px y_px area_px2 length_px width_px roughness cost"
)
_IN_MM = ("area_mm2", "length_mm", "width_mm")
_ENCODING = "utf-8-sig"  # without the mark, Excel misreads all but ASCII
_STAMP = "Shapestream labels"


class Spreadsheet:
    def __init__(self, path: Path, parameters: Iterable[str], in_mm: bool) -> None:
        self._in_mm = _IN_MM if in_mm else ()
        self._parameters = list(dict.fromkeys(parameters))
        columns = _COLUMNS.split()
        try:
            if path.is_file():
                ours = ",".join(columns).encode(_ENCODING)
                with path.open("rb") as old:
                    if old.read(len(ours)) not in (ours, b""):
                        raise BadInput(
                            f"{path} exists and is not from `detect`; choose another --csv"
                        )
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("w", encoding=_ENCODING, newline="")
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror}") from error
        self._writer = csv.writer(self._file)
        self._writer.writerow([*columns, *self._in_mm, *self._parameters])

    def add(self, source: str, frame: int, census: Census) -> None:
        for label, found in enumerate(census.objects, 1):
            numbers = [
                *(
                    *found.center,
                    found.area,
                    found.length,
                    found.width,
                    found.roughness,
                    found.cost,
                ),
                *(getattr(found, name) for name in self._in_mm),
                *(found.parameters.get(name) for name in self._parameters),
            ]
            names = _inert(source), frame, label, _inert(found.template), int(found.on_border)
            self._writer.writerow([*names, *("" if n is None else f"{n:.6g}" for n in numbers)])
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


def _inert(text: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _is_untouched(path: Path) -> bool:
    from PIL import Image

    try:
        with Image.open(path, formats=["PNG"]) as old:
            return _STAMP in old.info and old.info[_STAMP] == _checksum(np.asarray(old))
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _checksum(labels: Array) -> str:
    return f"{zlib.crc32(labels.data):08x}"
