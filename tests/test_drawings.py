"""From lines to parts, whatever the format; and real drawings."""

import math
from pathlib import Path

import numpy as np
import pytest
from drawings import ELL, ELL_AREA, add_lines, box, new, polygon, read, saved, sides, summary, svg

from shapestream.common.errors import BadInput
from shapestream.common.inputs import ReadOptions
from shapestream.engine.readers import chaining
from shapestream.engine.readers.drawings import read_drawing

CAD = Path(__file__).parents[2] / "shared" / "data" / "cad"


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


@pytest.mark.parametrize(
    "name, data, message",
    [
        ("a.dxf", b"", "empty"),
        ("a.dxf", b"hello\nworld\n", "not a DXF"),
        ("a.dxf", b"AC1027\0\0\0", "DWG"),
        ("a.dxf", "0\nEOF\n".encode("utf-16"), "UTF-16"),
        ("a.dxf", saved(new()[0]), "no lines or curves"),
        ("a.dxf", saved(new()[0])[:9000], "damaged"),
        ("a.svg", b"<svg><path", "damaged"),
        ("a.svg", b"<html/>", "not an SVG"),
        ("a.svg", b"<svg><text>hello</text></svg>", "text and images are not read"),
        ("a.svg", b'<svg><path d="M0 0L9 9"/></svg>', "no closed outline"),
        ("a.svg", b'<svg><path d="M0 0L9 9L5"/></svg>', "malformed"),
        ("a.svg", b'<svg><path d="M0 0H1e30V9z"/></svg>', "coordinate"),
    ],
    ids=range(12),
)
def test_unusable_files_are_refused_by_their_cause(name, data, message):
    with pytest.raises(BadInput, match=message):
        read_drawing(name, data, ReadOptions())


def test_a_tangle_is_refused(monkeypatch):
    monkeypatch.setattr(chaining, "MAX_CROSSINGS", 2000)  # the real limits take seconds to reach
    monkeypatch.setattr(chaining, "MAX_CROWDING", 10_000)
    points = np.random.default_rng(0).uniform(0, 200, 600).round(2)
    with pytest.raises(BadInput, match="more than 2,000 times"):
        svg(f'<polygon points="{" ".join(map(str, points))}"/>')
    with pytest.raises(BadInput, match="more than 10,000 times"):
        svg('<path d="' + "".join(f"M0 0L{x} {200 - x}" for x in range(200)) + '"/>')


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
