"""Tables of points, as scanners, scripts and spreadsheets write them."""

import csv
import re
from operator import length_hint

import numpy as np

from shapestream.common.errors import BadInput
from shapestream.common.solids import Cloud

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_DECIMAL_COMMAS = re.compile(r"\d\"?[;\t ]+\"?[-+]?\d+,\d|\d,\d+\"?[;\t ]+\"?[-+]?\d")
_AROUND_NAMES = re.compile(r"^[#/]+| ?[(\[][^()\[\]]{0,20}[)\]]")  # as in "//X" and "x (mm)"
_AXIS = re.compile(r"(?:\w+[ _.])?([xyz])(?:[ _][a-zµ]{1,2})?|(n[xyz])")
_UNNAMED = {",0,1": ",x,y", ",0,1,2": ",x,y,z"}  # how pandas heads an array and its row numbers
_MOST_HEADING_LINES = 100


def read_table(data: bytes) -> Cloud:
    """The columns headed x, y, z and nx, ny, nz; without such a heading, the first ones.

    The last three are normals only if their length is 1.
    """
    if b"\0" in data:
        raise BadInput("the file is binary, not a table of text")
    text = data.decode("utf-8-sig", "replace").replace("\N{MINUS SIGN}", "-")
    ending = text.rstrip("\r\n\t ;,")[-4096:]
    separator = next((each for each in ";," if each in ending.rpartition("\n")[2]), None)
    if separator == ";" or (_DECIMAL_COMMAS.search(ending) and not re.search(r"\d\.\d", ending)):
        text, separator = text.replace(",", "."), ";" if separator == ";" else None
    lines = [line.rstrip("\t ;,") for line in text.splitlines()]
    first, separator, columns = _layout(lines, separator)
    rows = iter(lines[first:])
    try:
        table = np.loadtxt(rows, delimiter=separator, quotechar='"', usecols=columns, ndmin=2)
    except ValueError as error:
        line, cause = len(lines) - length_hint(rows), str(error).partition(" at row")[0]
        raise BadInput(f"line {line} is not a row of coordinates: {cause[:200]}") from error
    table = table[np.isfinite(table[:, :3]).all(axis=1)]  # scanners mark misses with NaN
    normals = table[:, 3:6]
    given = normals.shape[1] == 3 and np.allclose(np.linalg.norm(normals, axis=1), 1, atol=0.01)
    return Cloud(table[:, :3], normals if given else None)


def _layout(lines: list[str], separator: str | None) -> tuple[int, str | None, list[int] | None]:
    """The first row of coordinates, what parts its cells, and which of them a heading names."""
    heading: list[str] = []
    for number, line in enumerate(line[:4096] for line in lines[:_MOST_HEADING_LINES]):
        # Under a heading with tabs, a cell may be empty or hold spaces.
        parting = separator or ("\t" if "\t" in line else None)
        names = _cells(_AROUND_NAMES.sub("", _UNNAMED.get(line, line)).lower(), parting)
        if _columns(names):
            heading, separator = names, parting
            continue
        cells, columns = _cells(line, separator), _columns(heading)
        numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        if columns and any(numeric) and len(cells) > 1:
            if len(cells) > len(heading):
                raise BadInput(f"line {number + 1} has more columns than the heading names")
            return number, separator, columns
        if numeric[:2] == [True, True]:
            return number, separator, None
    raise BadInput("the file holds no rows of two or three coordinates")


def _cells(line: str, separator: str | None) -> list[str]:
    line = line if separator else " ".join(line.split())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator or " "), [])]


def _columns(heading: list[str]) -> list[int] | None:
    axes = [match and (match[1] or match[2]) for match in map(_AXIS.fullmatch, heading)]
    for wanted in (["x", "y", "z", "nx", "ny", "nz"], ["x", "y", "z"], ["x", "y"]):
        if set(wanted) <= set(axes):
            return [(heading if name in heading else axes).index(name) for name in wanted]
    return None
