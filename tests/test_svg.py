"""SVG paths, paint, references and units."""

import numpy as np
import pytest
import shapely
from drawings import polygon, summary, svg

from shapestream.common.errors import BadInput
from shapestream.common.inputs import ReadOptions
from shapestream.engine.readers import curves
from shapestream.engine.readers.drawings import read_drawing


@pytest.mark.parametrize(
    "root, expected",
    [
        ('width="100mm" height="50mm" viewBox="-5 -5 200 100"', 0.5),
        ('width="2in" height="9in" viewBox="0 0 200 100"', 0.254),
        ('width="10cm" height="10cm"', 25.4 / 96),
        ('width="400" height="200px" viewBox="0 0 200 100"', None),
        ('width="100%" viewBox="0,0,200,100"', None),
        ("", None),
    ],
)
def test_svg_keeps_user_units_and_takes_only_physical_sizes(root, expected):
    (shape,) = svg('<rect x="10" y="20" width="30" height="40"/>', root)
    assert (polygon(shape).bounds, shape.y_up) == ((10, 20, 40, 60), False)
    assert shape.mm_per_unit == pytest.approx(expected)


def test_svg_arcs_and_beziers_are_exact_under_shear():
    (shape,) = svg('<g transform="translate(5 7)"><circle r="250" transform="skewX(45)"/></g>')
    x, y = (shapely.get_coordinates(polygon(shape).segmentize(1)) - (5, 7)).T
    assert np.abs(np.hypot(x - y, y) - 250).max() < 0.05
    (shape,) = svg('<path d="M0 0Q50 100 100 0C100 -40 0 -40 0 0"/>')
    assert polygon(shape).area == pytest.approx(10_000 / 3 + 2400, 2e-4)


SQUARES = "M0 0h50v50h-50zM10 10h10v10h-10z"
PLATE = '<rect width="50" height="50"/>'


@pytest.mark.parametrize(
    "body, expected",
    [
        (f'<path fill-rule="evenodd" d="{SQUARES}"/>', [(2400, 1)]),
        (f'<path d="{SQUARES}"/>', [(2500, 0)]),
        ('<path d="M0 0h50v50h-50zM10 10v10h10v-10z"/>', [(2400, 1)]),
        (f'<path fill="none" stroke="red" d="{SQUARES}"/>', [(2400, 1)]),
        (PLATE + '<rect x="5" y="5" width="10" height="10" fill="#fff"/>', [(2400, 1)]),
        (PLATE + '<rect x="40" width="20" height="10"/>', [(2600, 0)]),
        (PLATE + '<rect x="50" width="10" height="10"/>', [(2600, 0)]),
        (PLATE + '<rect x="40" y="9" width="20" height="10" fill="white"/>', [(2400, 0)]),
        ('<rect width="100%" height="100%" fill="white"/>' + PLATE, [(2500, 0)]),
        ('<path d="M0 0h50v50h-50"/>', [(2500, 0)]),
        (
            '<g stroke="red"><path d="M0 0h50v50"/><polyline points="0,.1 0,50 50,50"/></g>',
            [(2500, 0)],
        ),
        (PLATE + '<circle r="99" class="x"/><style>.x{display:none}</style>', [(2500, 0)]),
        (PLATE + '<g visibility="hidden"><circle r="99"/></g>', [(2500, 0)]),
        (PLATE + '<circle r="99" opacity="0"/>', [(2500, 0)]),
        (PLATE + '<marker><circle r="99"/></marker><text>7</text><image href="x"/>', [(2500, 0)]),
        (PLATE + '<circle r="9" fill="none" stroke="red" stroke-dasharray="2 1"/>', [(2500, 0)]),
        (
            f'<defs><g id="a">{PLATE}</g></defs><use href="#a"/><use xlink:href="#a" x="60"/>',
            [(2500, 0)] * 2,
        ),
        (
            f'<symbol id="a" viewBox="0 0 50 50">{PLATE}</symbol>'
            '<use href="#a" width="10" height="10"/>',
            [(100, 0)],
        ),
        (f'<svg x="9" width="100" height="100" viewBox="0 0 50 50">{PLATE}</svg>', [(10_000, 0)]),
    ],
)
def test_svg_is_read_as_it_is_shown(body, expected):
    assert summary(svg(body)) == expected


def test_svg_layers():
    body = (
        f'<g inkscape:groupmode="layer" inkscape:label="Cut" id="layer1"><g>{PLATE}</g></g>'
        '<g id="notes" style="display:none"><rect x="5" y="5" width="10" height="10"/></g>'
    )
    assert summary(svg(body)) == summary(svg(body, layers=("cut",))) == [(2500, 0)]
    assert summary(svg(body, layers=("notes",))) == [(100, 0)]
    with pytest.raises(BadInput, match="its layers: 'Cut', 'notes'"):
        svg(body, layers=("x",))


def references(depth, copies):
    levels = [f'<g id="g{i + 1}">' + f'<use href="#g{i}"/>' * copies + "</g>" for i in range(depth)]
    return f'<defs><g id="g0">{PLATE}</g>{"".join(levels)}</defs><use href="#g{depth}"/>'


@pytest.mark.parametrize(
    "body, message",
    [
        (references(40, 1), "nested more than 32"),
        (references(9, 10), "more than 2,000 elements"),
        ('<g id="a"><use href="#a"/></g>', "refers to itself"),
        ('<use href="other.svg#a"/>', "another file"),
        ("<g>" * 500 + "</g>" * 500, "nested more than 128"),
    ],
    ids=range(5),
)
def test_svg_references_are_limited(body, message, monkeypatch):
    monkeypatch.setattr(curves, "MAX_ELEMENTS", 2000)  # the real limit takes seconds to reach
    with pytest.raises(BadInput, match=message):
        svg(body)


def test_svg_entities_read_no_other_file(tmp_path):
    (tmp_path / "plate.xml").write_text(PLATE)
    text = (
        f'<!DOCTYPE svg [<!ENTITY a SYSTEM "{(tmp_path / "plate.xml").as_uri()}">]><svg>&a;</svg>'
    )
    with pytest.raises(BadInput, match="entity"):
        read_drawing("a.svg", text.encode(), ReadOptions())
