"""DXF and SVG files to shapes."""

from pathlib import PurePath

import numpy as np

from shapestream.common.errors import BadInput
from shapestream.common.inputs import ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.units import mm_per
from shapestream.engine.readers import curves

SUFFIXES = frozenset({".dxf", ".svg"})
MAX_BYTES = 32 << 20
MAX_COORDINATE = 1e12


def read_drawing(name: str, data: bytes, options: ReadOptions) -> list[Shape]:
    """The parts in the file `name`. One takes the file's stem as its id; several are numbered."""
    from shapestream.engine.readers import chaining, marks, parts

    path = PurePath(name)
    mm_per_unit = mm_per(options.units) if options.units else None
    linework = _linework(path.suffix.lower(), data, options.layers)
    try:
        rings, leftovers = chaining.close_rings(linework.strokes)
        rings = marks.without_specks(rings, leftovers)
        marks.refuse_gaps(leftovers, rings)
        if not len(rings):
            raise BadInput("the drawing has no closed outline")
        found = marks.without_lettering(parts.assemble(rings))
    except BadInput as error:
        if len(linework.layers) < 2:
            raise
        hint = f"to leave lines out, choose among the layers {curves.listed(linework.layers)}"
        raise BadInput(f"{error}; {hint}") from None
    return [
        Shape(
            path.stem if len(found) == 1 else f"{path.stem}-{number}",
            outline,
            tuple(holes),
            mm_per_unit or linework.mm_per_unit,
            y_up=path.suffix.lower() == ".dxf",
        )
        for number, (outline, *holes) in enumerate(map(parts.rings_of, found), 1)
    ]


def _linework(suffix: str, data: bytes, layers: tuple[str, ...]) -> curves.Linework:
    if not data:
        raise BadInput("the drawing is empty")
    if len(data) > MAX_BYTES:
        raise BadInput(f"the drawing is larger than {MAX_BYTES >> 20} MiB")
    if suffix == ".dxf":
        from shapestream.engine.readers.dxf import read
    elif suffix == ".svg":
        from shapestream.engine.readers.svg import read
    else:
        raise BadInput("a drawing's name must end in .dxf or .svg")
    with np.errstate(all="ignore"):
        linework = read(data, layers)
    if not linework.strokes:
        where = "on the chosen layers" if layers else "that are visible"
        raise BadInput(f"the drawing has no lines or curves {where}; text and images are not read")
    if not all((np.abs(stroke) < MAX_COORDINATE).all() for stroke in linework.strokes):
        raise BadInput(
            f"the drawing has a coordinate that is not a number below {MAX_COORDINATE:g}"
        )
    return linework
