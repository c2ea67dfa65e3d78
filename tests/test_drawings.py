import io
import math
from pathlib import Path

import ezdxf
import numpy as np
import pytest
import shapely
from shapely import affinity

from shapestream.common.errors import BadInput
from shapestream.common.inputs import ReadOptions
from shapestream.common.units import mm_per
from shapestream.engine.readers.drawings import read_drawing

CAD = Path(__file__).parents[2] / "shared" / "data" / "cad"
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


def test_a_dxf_part_keeps_its_coordinates_its_hole_and_its_upward_axis():
    document, space = new()
    space.add_lwpolyline(ELL, close=True)
    space.add_circle((15, 40), 5)
    (shape,) = read_drawing("Käfig v1.2.DXF", saved(document), ReadOptions())
    assert (shape.id, shape.y_up, shape.mm_per_unit) == ("Käfig v1.2", True, 1)
    assert sorted(map(tuple, shape.outline)) == sorted(ELL)
    assert np.hypot(*(shape.holes[0] - (15, 40)).T) == pytest.approx(5)


@pytest.mark.parametrize("seed", range(20))
def test_shuffled_reversed_repeated_lines_with_gaps_close(seed):
    rng = np.random.default_rng(seed)
    scale, shift = 10 ** rng.uniform(-2, 3), rng.uniform(-1e4, 1e4, 2)
    lines = np.array(sides(ELL) + sides(box(8, 30, 14, 14)), float)
    lines = np.concatenate([lines, lines[rng.integers(0, len(lines), 3)]])
    lines += rng.uniform(-1, 1, lines.shape) * rng.choice([1e-6, 1e-3, 0.05])
    document, space = new()
    add_lines(
        space, [line[:: rng.choice([1, -1])] * scale + shift for line in rng.permutation(lines)]
    )
    (shape,) = read(document)
    assert len(shape.holes) == 1
    assert polygon(shape).area / scale**2 == pytest.approx(ELL_AREA - 196, 0.005)


@pytest.mark.parametrize(
    "bottom",
    [
        [((0, 0), (60, 0)), ((40, 0), (100, 0))],  # overlapping
        [((0, 0), (100, 0)), ((0, 0), (50, 0))],  # partly repeated
        [((-3, 0), (104, 0))],  # overshooting
        [((0, 0), (50, 0)), ((50, 0), (50, 0)), ((50, 0), (100, 0))],  # with a dot
        [((0, 0), (30, 0)), ((30, 0), (100, 0)), ((30, 0), (30, 20))],  # with a fold
    ],
)
@pytest.mark.parametrize("angle", [0, 0.3])
def test_untidy_lines_give_the_same_part(bottom, angle):
    document, space = new()
    turn = [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    add_lines(space, np.array(bottom + sides(ELL)[1:], float) @ turn)
    assert summary(read(document)) == [(ELL_AREA, 0)]


@pytest.mark.parametrize(
    "lines, message",
    [
        (sides(ELL)[:1] + sides(ELL)[2:], r"gap of 20 between \(100, 0\) and \(100, 20\)"),
        ([((5, 0), (100, 0)), *sides(ELL)[1:]], r"gap of 5 between \(0, 0\) and \(5, 0\)"),
        (sides(ELL)[1:], r"gap of 100 between \(0, 0\) and \(100, 0\)"),
        (sides(ELL)[1:3] + sides(ELL)[4:], "gap of"),
        (sides(ELL) + sides(box(50, 5, 10, 10))[1:], r"between \(50, 5\) and \(60, 5\)"),
    ],
)
def test_a_gap_is_reported_rather_than_the_holes_enrolled(lines, message):
    document, space = new()
    add_lines(space, lines)
    space.add_circle((10, 45), 4)
    with pytest.raises(BadInput, match=message):
        read(document)


def test_text_dimensions_and_stray_lines_are_ignored():
    document, space = new()
    add_lines(space, sides(ELL))
    space.add_circle((15, 40), 5)
    space.add_text("PART 7")
    space.add_mtext("3 mm steel")
    space.add_linear_dim((0, -10), (0, 0), (100, 0)).render()
    space.add_circle((15, 40), 40, {"linetype": "CENTER"})
    add_lines(space, [((-5, 40), (35, 40)), ((15, -5), (15, 65)), ((50, 0), (50, 20))])
    add_lines(space, [((52, 0), (52, 20)), ((120, 0), (130, 50))])
    space.add_hatch().paths.add_polyline_path(box(70, 5, 5, 5))
    assert summary(read(document)) == [(round(ELL_AREA - 25 * math.pi), 1)]


def test_text_turned_into_curves_is_ignored_but_tiny_parts_are_not():
    document, space = new()
    space.add_lwpolyline(box(0, 0, 1000, 500), close=True)
    for i, arm in enumerate([4, 6, 8, 5]):
        letter = [(0, 0), (arm, 0), (arm, 1), (1, 1), (1, 10), (0, 10)]
        space.add_lwpolyline(np.add(letter, (10 * i, -30)), close=True)
        space.add_circle((500 + 12 * i, -30), 5)
        space.add_circle((500 + 12 * i, -30), 4)
    assert summary(read(document)) == [(500_000, 0)] + [(28, 1)] * 4


def test_a_cut_held_by_tabs_is_no_hole():
    document, space = new()
    space.add_lwpolyline(box(0, 0, 100, 100), close=True)
    space.add_arc((50, 50), 20, 5, 175)
    space.add_arc((50, 50), 20, 185, 355)
    assert summary(read(document)) == [(10_000, 0)]


def round_entities(space, kind):
    """A circle of radius 250 around (10, 20), drawn in one of many ways."""
    match kind:
        case "circle":
            space.add_circle((10, 20), 250)
        case "arcs":
            space.add_arc((10, 20), 250, 30, 200)
            space.add_arc((10, 20), 250, 200, 30)
        case "flipped":
            space.add_arc((10, 20), 250, 0, 90)
            space.add_arc((-10, 20), 250, 180, 90, dxfattribs={"extrusion": (0, 0, -1)})
        case "bulges":
            rows = [(260, 20, math.tan(math.pi / 8)), (10, 270, math.tan(3 * math.pi / 8))]
            space.add_lwpolyline(rows, "xyb", close=True)
        case "old polyline":
            space.add_polyline2d([(260, 20, -1), (-240, 20, -1)], "xyb", close=True)
        case "ellipse":
            space.add_ellipse((10, 20), (150, 200), 1)
        case "spline":
            space.add_circle((10, 20), 250).to_spline()


@pytest.mark.parametrize(
    "kind", ["circle", "arcs", "flipped", "bulges", "old polyline", "ellipse", "spline"]
)
def test_curves_stay_within_a_twentieth_of_a_pixel_on_a_500_pixel_part(kind):
    document, space = new()
    round_entities(space, kind)
    if kind == "spline":
        exact = ezdxf.math.rational_bspline_from_arc((10, 20), 250, 0, 360)
        space.query("SPLINE")[0].apply_construction_tool(exact)
    (shape,) = read(document)
    dense = shapely.get_coordinates(polygon(shape).segmentize(0.5))
    assert np.abs(np.hypot(*(dense - (10, 20)).T) - 250).max() < 0.025


def test_a_spline_passes_through_its_fit_points():
    document, space = new()
    points = [(0, 0), (30, 40), (60, 25), (100, 0)]
    space.add_spline(points)
    space.add_line((0, 0), (100, 0))
    (shape,) = read(document)
    assert shapely.distance(polygon(shape).boundary, shapely.points(points)).max() < 0.01


def test_nested_mirrored_stretched_and_repeated_blocks():
    document, space = new()
    document.blocks.new("ell", base_point=(10, 0)).add_lwpolyline(ELL, close=True)
    document.blocks.new("turned").add_blockref("ell", (0, 0), {"rotation": 30})
    space.add_blockref("turned", (500, 7), {"xscale": -2, "yscale": 1})
    space.add_blockref("ell", (0, 300)).grid((2, 3), (100, 150))
    shapes = read(document)
    assert [shape.id for shape in shapes] == [f"part-{n}" for n in range(1, 8)]
    turned = affinity.rotate(affinity.translate(shapely.Polygon(ELL), -10), 30, (0, 0))
    expected = affinity.affine_transform(turned, [-2, 0, 0, 1, 500, 7])
    assert polygon(shapes[0]).hausdorff_distance(expected) < 1e-6
    assert summary(shapes[1:]) == [(ELL_AREA, 0)] * 6


def test_islands_are_parts_in_an_order_that_does_not_depend_on_the_file():
    rings = [box(0, 0, 100, 100), box(10, 10, 80, 80), box(20, 20, 30, 30), box(25, 25, 5, 5)]
    rings += [box(200, 0, 10, 10), box(210, 0, 10, 10), box(0, 0, 100, 100)]
    for order in (rings, rings[::-1]):
        document, space = new()
        for ring in order:
            space.add_lwpolyline(ring, close=True)
        shapes = read(document)
        assert summary(shapes) == [(3600, 1), (875, 1), (100, 0), (100, 0)]
        assert [shape.outline[:, 0].min() for shape in shapes] == [0, 20, 200, 210]


def test_overlapping_holes_join_and_overlapping_parts_are_refused():
    document, space = new()
    for ring in (box(0, 0, 100, 100), box(10, 10, 20, 20), box(20, 20, 20, 20)):
        space.add_lwpolyline(ring, close=True)
    assert summary(read(document)) == [(9300, 1)]
    space.add_lwpolyline(box(90, 90, 50, 50), close=True)
    with pytest.raises(BadInput, match=r"cross at \((100, 90|90, 100)\)"):
        read(document)


def test_layers():
    document, space = new()
    document.layers.add("Rahmen").off()
    space.add_lwpolyline(box(-10, -10, 200, 200), close=True, dxfattribs={"layer": "Rahmen"})
    document.blocks.new("ell").add_lwpolyline(ELL, close=True)
    space.add_blockref("ell", (0, 0), {"layer": "Außen"})
    space.add_lwpolyline(box(5, 5, 10, 10), close=True, dxfattribs={"layer": "Etch"})
    assert summary(read(document)) == [(ELL_AREA - 100, 1)]
    assert summary(read(document, layers=("außen",))) == [(ELL_AREA, 0)]
    assert summary(read(document, layers=("RAHMEN",))) == [(40_000, 0)]
    with pytest.raises(BadInput, match="no layer 'cut'; its layers: 'Außen', 'Etch', 'Rahmen'"):
        read(document, layers=("cut",))


def test_units_come_from_the_user_or_the_file_or_nowhere():
    document, space = new()
    space.add_circle((0, 0), 1)
    for code, user, expected in [(1, None, 25.4), (0, None, None), (0, "cm", 10), (1, "mm", 1)]:
        document.units = code
        assert read(document, units=user)[0].mm_per_unit == expected
    bare = b"0\nSECTION\n2\nENTITIES\n0\nCIRCLE\n10\n0\n20\n0\n40\n1\n0\nENDSEC\n0\nEOF\n"
    assert read_drawing("a.dxf", bare, ReadOptions())[0].mm_per_unit is None
    assert [mm_per(unit) for unit in ("MM", " inches", "Metres", "µm")] == [1, 25.4, 1000, 0.001]
    with pytest.raises(BadInput, match="unknown unit 'px'"):
        mm_per("px")


def test_a_dxf_reads_the_same_however_it_was_saved():
    document, space = new()
    space.add_lwpolyline(ELL, close=True)
    text, binary = saved(document), io.BytesIO()
    document.write(binary, fmt="bin")
    for data in (binary.getvalue(), text.replace(b"\n", b" \r\n"), b"\xef\xbb\xbf" + text + b"\n"):
        assert summary(read_drawing("a.dxf", data, ReadOptions())) == [(ELL_AREA, 0)]


@pytest.mark.parametrize(
    "depth, copies, message", [(40, 1, "nested more than 32"), (9, 10, "more than 200,000")]
)
def test_block_nesting_and_expansion_are_limited(depth, copies, message):
    document, space = new()
    document.blocks.new("b0").add_line((0, 0), (1, 1))
    for level in range(1, depth):
        block = document.blocks.new(f"b{level}")
        for i in range(copies):
            block.add_blockref(f"b{level - 1}", (i, 0))
    space.add_blockref(f"b{depth - 1}", (0, 0))
    with pytest.raises(BadInput, match=message):
        read(document)


def test_blocks_that_cannot_be_expanded_are_refused():
    document, space = new()
    document.blocks.new("loop").add_blockref("loop", (1, 0))
    document.add_xref_def("other.dxf", "outside")
    insert = space.add_blockref("loop", (0, 0))
    for name, cause in [("loop", "inserts itself"), ("outside", "another file"), ("x", "define")]:
        insert.dxf.name = name
        with pytest.raises(BadInput, match=cause):
            read(document)


@pytest.mark.parametrize(
    "name, data, message",
    [
        ("a.dxf", b"", "empty"),
        ("a.dxf", b"hello\nworld\n", "not a DXF"),
        ("a.dxf", b"AC1027\0\0\0", "DWG"),
        ("a.dxf", saved(new()[0]), "no lines or curves"),
        ("a.dxf", saved(new()[0])[:9000], "damaged"),
        ("a.svg", b"<svg><path", "damaged"),
        ("a.svg", b"<html/>", "not an SVG"),
        ("a.svg", b"<svg><text>hello</text></svg>", "text and images are not read"),
        ("a.svg", b'<svg><path d="M0 0L9 9"/></svg>', "no closed outline"),
        ("a.svg", b'<svg><path d="M0 0L9 9L5"/></svg>', "malformed"),
        ("a.svg", b'<svg><path d="M0 0H1e30V9z"/></svg>', "coordinate"),
    ],
    ids=range(11),
)
def test_unusable_files_are_refused_by_their_cause(name, data, message):
    with pytest.raises(BadInput, match=message):
        read_drawing(name, data, ReadOptions())


def test_a_tangle_is_refused():
    points = np.random.default_rng(0).uniform(0, 200, 6000).round(2)
    with pytest.raises(BadInput, match="more than 200,000 times"):
        svg(f'<polygon points="{" ".join(map(str, points))}"/>')
    with pytest.raises(BadInput, match="more than 1,000,000 times"):
        svg('<path d="' + "".join(f"M0 0L{x} {2000 - x}" for x in range(2000)) + '"/>')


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
        (references(9, 10), "more than 200,000"),
        ('<g id="a"><use href="#a"/></g>', "refers to itself"),
        ('<use href="other.svg#a"/>', "another file"),
        ("<g>" * 500 + "</g>" * 500, "nested more than 128"),
    ],
    ids=range(5),
)
def test_svg_references_are_limited(body, message):
    with pytest.raises(BadInput, match=message):
        svg(body)


def test_svg_entities_read_no_other_file(tmp_path):
    (tmp_path / "plate.xml").write_text(PLATE)
    text = (
        f'<!DOCTYPE svg [<!ENTITY a SYSTEM "{(tmp_path / "plate.xml").as_uri()}">]><svg>&a;</svg>'
    )
    with pytest.raises(BadInput, match="entity"):
        read_drawing("a.svg", text.encode(), ReadOptions())


@pytest.mark.skipif(not CAD.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    "name, parts, holes",
    [
        ("Gear.dxf", 3, 13),
        ("F100.dxf", 1, 47),
        ("Pinapple.dxf", 1, 21),
        ("Gather3.dxf", 1, 8),
        ("TestTopper2_O_letter.dxf", 1, 2),
        ("SimpleRect_70x10_OneDuplicateLineAtTop.dxf", 1, 0),
        ("missing-segment.dxf", 1, 2),
        ("ChuteHolderPrint.DXF", 8, 35),
        ("LM2.dxf", 1, 39),
        ("MIL.svg", 1, 8),
        ("cycloidal.dxf", 1, 0),
        ("spline_1.dxf", 3, 0),
        ("insert_r14.dxf", 2, 0),
        ("loose.dxf", 1, 0),
        ("tray-easy1.dxf", 10, 373),
        ("tray-easy1.svg", 10, 373),
    ],
)
def test_real_drawings(name, parts, holes):
    shapes = read_drawing(name, next(CAD.rglob(name)).read_bytes(), ReadOptions())
    assert (len(shapes), sum(len(shape.holes) for shape in shapes)) == (parts, holes)
    assert all(polygon(shape).is_valid for shape in shapes)
