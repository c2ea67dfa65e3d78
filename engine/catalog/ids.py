"""What may serve as an id."""

import unicodedata

from shapestream.common.errors import BadInput

MAX_ID_LENGTH = 255
_NOT_TEXT = {"Cc", "Cs", "Zl", "Zp"}  # controls, lone surrogates, line and paragraph separators


def checked_id(id: str) -> str:
    """The id in its composed form, so that a typed "é" equals one from a macOS file name."""
    if not id.strip():
        raise BadInput("the id is empty")
    id = unicodedata.normalize("NFC", id[: 4 * MAX_ID_LENGTH + 1])
    if len(id) > MAX_ID_LENGTH:
        raise BadInput(f"the id has more than {MAX_ID_LENGTH} characters")
    if not id.isprintable() and any(unicodedata.category(each) in _NOT_TEXT for each in id):
        raise BadInput(f"the id {id!r} holds a control character")
    return id
