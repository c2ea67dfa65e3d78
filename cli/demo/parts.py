"""Machine parts, drawn from circles and boxes. Each is some 200 units long, around the origin."""

import numpy as np
from shapely import LineString, Point, Polygon, affinity, box, union_all

from shapestream.common.shapes import Shape


def parts() -> dict[str, Shape]:
    drawers = (_gear, _spanner, _bracket, _hook, _key, _cam, _lever, _clip)
    return {shape.id: shape for shape in (_shape(draw.__name__[1:], draw()) for draw in drawers)}


def stranger() -> Shape:
    """A part that the demo does not enroll."""
    turn = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    return _shape("stranger", _polar(turn, 62 + 17 * np.sin(3 * turn) + 11 * np.cos(5 * turn + 1)))


def _gear() -> Polygon:
    turn = np.linspace(0, 2 * np.pi, 440, endpoint=False)
    teeth = _polar(turn, 76 + 10 * np.clip(2 * np.sin(11 * turn), -1, 1))
    return teeth - _disc(0, 0, 22) - box(14, -8, 36, 8)


def _spanner() -> Polygon:
    body = union_all([_disc(-80, 0, 38), box(-80, -13, 90, 13), _disc(90, 0, 27)])
    jaw = affinity.rotate(box(-130, -17, -74, 17), 18, origin=(-80, 0))
    return body - jaw - Point(90, 0).buffer(15, quad_segs=2)


def _bracket() -> Polygon:
    corners = [(-85, -65), (-35, -65), (-35, -5), (-10, 20), (90, 20), (90, 65), (-85, 65)]
    plate = Polygon(corners).buffer(-7).buffer(7)
    return plate - _disc(-60, -40, 11) - _disc(-55, 38, 14) - _bar([(30, 43), (66, 43)], 9)


def _hook() -> Polygon:
    turn = np.radians(np.linspace(-90, 150, 40))
    bend = np.column_stack([45 + 42 * np.cos(turn), 12 + 42 * np.sin(turn)])
    return (_bar([(-70, -30), *bend], 12) | _disc(-75, -30, 28)) - _disc(-75, -30, 13)


def _key() -> Polygon:
    bits = [(105, -14), (112, 0), (98, 20), (82, 6), (66, 26), (52, 8), (36, 20), (18, 6), (0, 22)]
    blade = Polygon([(-40, -14), *bits, (-40, 22)])
    return (_disc(-62, 2, 44) | blade) - _disc(-78, 2, 13)


def _cam() -> Polygon:
    turn = np.linspace(0, 2 * np.pi, 200)
    return _polar(turn, 48 + 42 * turn / (2 * np.pi)) - box(-15, -15, 15, 15)


def _lever() -> Polygon:
    ends = [(-95, 25, 20), (0, -15, 33), (60, 62, 24)]
    body = union_all([_bar([end[:2] for end in ends], 13), *(_disc(*end) for end in ends)])
    return body - union_all([_disc(x, y, radius / 2) for x, y, radius in ends])


def _clip() -> Polygon:
    band = _disc(0, 0, 78) - _disc(9, 0, 56) - box(30, -20, 90, 20)
    ears = [(66, -36), (66, 36)]
    body = union_all([band, *(_disc(x, y, 20) for x, y in ears)])
    return body - union_all([_disc(x, y, 8) for x, y in ears])


def _disc(x: float, y: float, radius: float) -> Polygon:
    return Point(x, y).buffer(radius, quad_segs=24)


def _bar(path: list, half_width: float) -> Polygon:
    return LineString(path).buffer(half_width)


def _polar(turn: np.ndarray, radius: np.ndarray) -> Polygon:
    return Polygon(np.column_stack([radius * np.cos(turn), radius * np.sin(turn)]))


def _shape(name: str, polygon: Polygon) -> Shape:
    outline, *holes = (
        np.array(ring.coords[:-1]) for ring in (polygon.exterior, *polygon.interiors)
    )
    return Shape(name, outline, tuple(holes))
