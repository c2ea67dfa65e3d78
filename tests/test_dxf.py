"""DXF entities, blocks, layers and units."""

import io
import math

import ezdxf
import numpy as np
import pytest
import shapely
from drawings import ELL, ELL_AREA, box, new, polygon, read, saved, summary
from shapely import affinity

from shapestream.common.errors import BadInput
from shapestream.common.inputs import ReadOptions
from shapestream.common.units import mm_per
from shapestream.engine.readers.drawings import read_drawing


def test_a_dxf_part_keeps_its_coordinates_its_hole_and_its_upward_axis():
    document, space = new()
    space.add_lwpolyline(ELL, close=True)
    space.add_circle((15, 40), 5)
    (shape,) = read_drawing("Käfig v1.2.DXF", saved(document), ReadOptions())
    assert (shape.id, shape.y_up, shape.mm_per_unit) == ("Käfig v1.2", True, 1)
    assert sorted(map(tuple, shape.outline)) == sorted(ELL)
    assert np.hypot(*(shape.holes[0] - (15, 40)).T) == pytest.approx(5)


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
