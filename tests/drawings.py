"""Drawings made in memory, and what is read from them."""

import io

import ezdxf
import shapely

from shapestream.common.inputs import ReadOptions
from shapestream.engine.readers.drawings import read_drawing

ELL = [(0, 0), (100, 0), (100, 20), (30, 20), (30, 60), (0, 60)]
ELL_AREA = 3200


def polygon(shape):
    return shapely.Polygon(shape.outline, shape.holes)


def summary(shapes):
    return [(round(polygon(shape).area), len(shape.holes)) for shape in shapes]


def new(version="R2010"):
    document = ezdxf.new(version, setup=["linetypes"])
    document.units = 4
    return document, document.modelspace()


def saved(document):
    text = io.StringIO()
    document.write(text)
    return document.encode(text.getvalue())


def read(document, **options):
    return read_drawing("part.dxf", saved(document), ReadOptions(**options))


def sides(corners):
    return list(zip(corners, [*corners[1:], corners[0]], strict=True))


def add_lines(space, lines, **attributes):
    for start, end in lines:
        space.add_line(start, end, attributes)


def box(x, y, width, height):
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def svg(body, root='viewBox="0 0 200 200"', **options):
    text = (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape" {root}>{body}</svg>'
    )
    return read_drawing("part.svg", text.encode(), ReadOptions(**options))
