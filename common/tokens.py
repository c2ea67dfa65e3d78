"""Token files, as the server and its clients both read them."""

from pathlib import Path

from shapestream.common.errors import BadInput


def token_text(path: Path) -> str:
    text = path.read_text("utf-8-sig", "replace")
    if "\0" in text:
        raise BadInput(f"{path} is binary or UTF-16; save it as UTF-8")
    return text
