"""Which files are pictures, for both the client and the engine."""

import re
from pathlib import Path

PICTURE_SUFFIXES = frozenset(
    {".bmp", ".gif", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
    | {".jfif", ".jpeg", ".jpg"}
)


def pictures_in(folder: Path) -> list[Path]:
    """A folder's picture files, hidden ones aside, with "2.png" before "10.png"."""
    files = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in PICTURE_SUFFIXES
        and not path.name.startswith(".")
        and (path.is_file() or not path.exists())  # a broken link is reported, not passed over
    ]
    return sorted(files, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path.name
