"""Single files that commands write."""

from collections.abc import Collection, Iterable
from pathlib import Path

from shapestream.cli.terminal import say
from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput

_PICTURES = frozenset({".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})


def check_output(file: Path, inputs: Iterable[str], suffixes: Collection[str] = _PICTURES) -> None:
    """Refuse, before the work, a file of the wrong type or one that would overwrite an input."""
    if file.suffix.lower() not in suffixes:
        raise BadInput(f"{file} must end in one of {' '.join(sorted(suffixes))}")
    if file.exists() and any(Path(each).exists() and file.samefile(each) for each in inputs):
        raise BadInput(f"{file} is also an input, and would be overwritten; give another name")


def save_picture(file: Path, pixels: Array) -> None:
    import cv2

    encoded, data = cv2.imencode(file.suffix.lower(), pixels)
    if not encoded:
        raise BadInput(f"the picture is too large for {file.suffix}; save it as .png")
    save(file, data.tobytes())


def save(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    say(f"Saved {file}")
