"""SVG files to linework, in the user units of the outermost element."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import shapely
import svgelements

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.units import mm_per
from shapestream.engine.readers import chaining, curves
from shapestream.engine.readers.curves import Budget, Linework

_INKSCAPE = "{http://www.inkscape.org/namespaces/inkscape}"
_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
_SHAPES = {"path", "rect", "circle", "ellipse", "line", "polyline", "polygon"}
_GROUPS = {"g", "a", "switch", "svg", "use"}
_VIEWPORT = {"x", "y", "width", "height", "viewBox", "preserveAspectRatio"}
_MAX_DEPTH = 128
_CHARACTERS_PER_POINT = 4
_PX_PER_INCH = 96
_WHITE = "#ffffff"


def read(data: bytes, layers: tuple[str, ...]) -> Linework:
    """The edges of the visible shapes. A layer is a group, named by its label or its id."""
    try:
        root = ElementTree.fromstring(data.lstrip())  # never loads an external entity
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise BadInput(f"not an SVG file, or a damaged one ({error})") from error
    if _tag(root) != "svg":
        raise BadInput("not an SVG file")
    try:
        page, stretch, mm_per_unit = _page(root)
        expansion = _Expansion(root, layers, page)
        curves.check_layers(layers, expansion.layers)
        document = svgelements.SVG.parse(
            io.BytesIO(ElementTree.tostring(expansion.tree)),
            reify=False,
            width=page[0],
            height=page[1],
            on_error="raise",
        )
        shapes = [e for e in document.elements() if isinstance(e, svgelements.Shape) and _shows(e)]
        strokes = [stroke * (1, stretch) for stroke in _edges(shapes, page)]
    except BadInput:
        raise
    except Exception as error:  # svgelements lets many built-in errors through
        raise BadInput("the SVG has malformed path data, lengths or transforms") from error
    names = {shape.values["data-layer"] for shape in shapes} - {""}
    return Linework(strokes, mm_per_unit, sorted(names))


def _tag(element: Element) -> str:
    return element.tag.removeprefix("{http://www.w3.org/2000/svg}")


def _pixels(length: str, whole: float) -> float:
    return float(svgelements.Length(length).value(ppi=_PX_PER_INCH, relative_length=whole))


def _page(root: Element) -> tuple[tuple[float, float], float, float | None]:
    """The page's size in user units, how much it stretches y, and the mm in a user unit.

    Pixels are no unit: editors have drawn 72, 90 and 96 of them to the inch.
    """
    sides = [root.get(side, "100%").strip() for side in ("width", "height")]
    matches = [re.fullmatch(r"([-+.\de]+)\s*(mm|cm|in|pt|pc)", side, re.I) for side in sides]
    if "viewBox" not in root.attrib:
        width, height = (_pixels(side, 1000) for side in sides)
        return (width, height), 1.0, 25.4 / _PX_PER_INCH if any(matches) else None
    box = svgelements.Viewbox(root.get("viewBox"))
    page = (box.width, box.height)
    scales = [float(m[1]) * mm_per(m[2]) / side for m, side in zip(matches, page, strict=True) if m]
    aspect = root.get("preserveAspectRatio", "")
    if aspect == "none" and not any(side.endswith("%") for side in sides):
        stretch = _pixels(sides[1], 0) / page[1] / (_pixels(sides[0], 0) / page[0])
        return page, stretch, scales[0] if matches[0] else None
    return page, 1.0, (max if "slice" in aspect else min)(scales, default=0) or None


class _Expansion:
    """A copy of a document with nothing but styles, groups and the chosen layers' shapes.

    svgelements would follow references without any limit, and draw symbols, markers and masks
    where they are defined.
    """

    def __init__(self, root: Element, layers: tuple[str, ...], page: tuple[float, float]) -> None:
        self._wanted = {layer.casefold() for layer in layers}
        self._by_id = {element.get("id"): element for element in root.iter()}
        self._page = page
        self._budget = Budget()
        self.layers: set[str] = set()
        own = {key: value for key, value in _plain(root).items() if key not in _VIEWPORT}
        self.tree = Element("svg", own)
        for style in root.iter():
            if _tag(style) == "style":
                ElementTree.SubElement(self.tree, "style").text = style.text
        for child in root:
            self._copy(child, self.tree, (), (), 1)

    def _copy(
        self,
        element: Element,
        parent: Element,
        layers: tuple[str, ...],
        references: tuple[Element, ...],
        depth: int,
    ) -> None:
        tag, attributes = _tag(element), _plain(element)
        length = sum(map(len, attributes.values()))
        self._budget.spend(elements=1, points=length // _CHARACTERS_PER_POINT)
        if depth > _MAX_DEPTH:
            raise BadInput(f"elements are nested more than {_MAX_DEPTH} deep")
        if tag in _SHAPES:
            if not self._wanted or any(layer.casefold() in self._wanted for layer in layers):
                attributes["data-layer"] = layers[0] if layers else ""
                if tag != "path" or attributes.get("d"):
                    ElementTree.SubElement(parent, tag, attributes)
            return
        used = bool(references) and element is references[-1]
        if _is_lettering(element) or not (tag in _GROUPS or (tag == "symbol" and used)):
            return
        children = list(element)
        name = element.get(f"{_INKSCAPE}label") or element.get("data-name") or element.get("id")
        if tag == "g" and name:
            layers = (*layers, name)
            self.layers.add(name)
            if name.casefold() in self._wanted:
                attributes["style"] = attributes.get("style", "") + ";display:inline"
        elif tag == "use":
            children = [self._target(element, references)]
            references = (*references, *children)
        if tag in ("use", "svg", "symbol"):
            # A reference's size overrides that of the viewport it refers to.
            size = {k: v for k in ("width", "height") if used and (v := parent.get(f"data-{k}"))}
            attributes = self._placed(attributes | size, is_viewport=tag != "use")
        group = ElementTree.SubElement(parent, "g", attributes)
        for child in children:
            self._copy(child, group, layers, references, depth + 1)

    def _target(self, use: Element, references: tuple[Element, ...]) -> Element:
        link = use.get("href") or use.get(_XLINK_HREF) or "#"
        if not link.startswith("#"):
            raise BadInput("the SVG refers to another file, which is not read; embed that part")
        target = self._by_id.get(link[1:], Element("missing"))
        if target in references:
            raise BadInput(f"the element {link[:60]!r} refers to itself")
        if len(references) >= curves.MAX_NESTING:
            raise BadInput(f"references are nested more than {curves.MAX_NESTING} deep")
        return target

    def _placed(self, attributes: dict[str, str], is_viewport: bool) -> dict[str, str]:
        """A group's attributes, with a position and a view box turned into a transform."""
        x, y, width, height = (
            _pixels(attributes.get(key, default), whole)
            for key, default, whole in zip(
                ("x", "y", "width", "height"),
                ("0", "0", "100%", "100%"),
                self._page * 2,
                strict=True,
            )
        )
        placing = f"translate({x}, {y})"
        if is_viewport and "viewBox" in attributes:
            box = svgelements.Viewbox(attributes["viewBox"])
            aspect = attributes.get("preserveAspectRatio")
            placing = box.viewbox_transform(
                x, y, width, height, box.x, box.y, box.width, box.height, aspect
            )
        placed = {f"data-{k}" if k in _VIEWPORT else k: v for k, v in attributes.items()}
        return placed | {"transform": f"{attributes.get('transform', '')} {placing}"}


def _plain(element: Element) -> dict[str, str]:
    return {key: value for key, value in element.attrib.items() if not key.startswith("{")}


def _is_lettering(element: Element) -> bool:
    """Whether an element is a letter, which Cairo writes as a reference to a glyph."""
    return element.get(_XLINK_HREF, "").startswith("#glyph")


def _shows(shape: Any) -> bool:
    clear = re.fullmatch(r"[0.]+%?", shape.values.get("opacity", "1"))
    return not clear and shape.values.get("visibility") not in ("hidden", "collapse")


def _paint(shape: Any) -> str | None:
    """The color of a shape that is filled and has no stroke."""
    fill, stroke = (str(shape.values.get(key)).lower() for key in ("fill", "stroke"))
    if stroke != "none" or fill in ("none", "transparent"):
        return None
    return fill if fill.startswith("url") else shape.fill.hexrgb


def _is_dashed(shape: Any) -> bool:
    dashes = re.findall(r"[\d.]+", shape.values.get("stroke-dasharray", ""))
    return shape.values.get("fill") == "none" and any(map(float, dashes[1::2] or dashes))


def _edges(shapes: list[Any], page: tuple[float, float]) -> Iterator[Array]:
    budget = Budget()
    shapes = [shape for shape in shapes if not _is_dashed(shape)] or shapes
    areas: list[Any] = []
    for paint, run in itertools.groupby(shapes, _paint):
        painted = []
        for shape in run:
            strokes = _flatten(shape, budget)
            if len(shapes) > 1 and _is_backdrop(shape, strokes, page):
                continue
            if paint is None:
                yield from strokes
            elif (area := _filled(strokes, shape.values.get("fill-rule") == "evenodd")).is_empty:
                yield from strokes  # a line with no style at all
            else:
                painted.append(area)
        if paint == _WHITE and areas:
            areas, painted = _cut_notches(np.array(areas), painted)
        areas += _merge_touching(painted)
    for ring in shapely.get_rings(shapely.get_parts(np.array(areas, object))):
        yield shapely.get_coordinates(ring)


def _is_backdrop(shape: Any, strokes: list[Array], page: tuple[float, float]) -> bool:
    """Whether a shape is a white or unpainted rectangle that covers the page."""
    unpainted = shape.values.get("fill") == shape.values.get("stroke") == "none"
    if len(strokes) != 1 or len(strokes[0]) > 6 or not (unpainted or _paint(shape) == _WHITE):
        return False
    return bool((np.ptp(strokes[0], axis=0) >= 0.99 * np.array(page)).all())


def _filled(strokes: list[Array], even_odd: bool) -> Any:
    """The area that a fill covers. It closes each subpath by itself."""
    rings = [shapely.LinearRing(stroke) for stroke in strokes if len(np.unique(stroke, axis=0)) > 2]
    if len(rings) == 1 and rings[0].is_simple:
        return shapely.Polygon(rings[0])
    faces = chaining.faces_of(np.array(rings, object))
    insides = shapely.make_valid(shapely.polygons(rings), method="structure") if rings else []
    face, ring = shapely.STRtree(insides).query(shapely.point_on_surface(faces), "within")
    winding = np.bincount(face, np.where(shapely.is_ccw(rings), 1, -1)[ring], len(faces))
    return shapely.union_all(faces[(winding % 2 if even_odd else winding) != 0])


def _cut_notches(areas: Array, white: list[Any]) -> tuple[list[Any], list[Any]]:
    """Take white areas that lie across an edge out of what is beneath. Other white ones stay."""
    notch, area = shapely.STRtree(areas).query(np.array(white, object), "overlaps")
    for i, j in zip(notch, area, strict=True):
        areas[j] = areas[j].difference(white[i])
    return list(areas), list(np.delete(np.array(white, object), notch))


def _merge_touching(areas: list[Any]) -> list[Any]:
    """Areas of one color that touch look like one. One wholly inside another stays, as a hole."""
    if len(areas) < 2:
        return areas
    shapes = np.array(areas, object)
    pairs = chaining.meeting_pairs(shapely.boundary(shapes), "intersects")
    return [shapely.union_all(shapes[group]) for group in chaining.groups(len(shapes), pairs)]


def _flatten(shape: Any, budget: Budget) -> list[Array]:
    """A shape's subpaths. They are transformed as points, since a sheared arc is no SVG arc."""
    subpaths: list[list[Array]] = []
    for segment in shape.segments(transformed=False):
        if isinstance(segment, svgelements.Move) or not subpaths:
            subpaths.append([])
        if isinstance(segment, svgelements.Arc) and segment.sweep:
            points = np.array(segment.npoint(curves.arc_steps(segment.sweep)))[1:]
        elif isinstance(segment, svgelements.CubicBezier | svgelements.QuadraticBezier):
            points = curves.bezier(np.array([(point.x, point.y) for point in segment]))[1:]
        else:
            points = np.array([(segment.end.x, segment.end.y)], float)
        budget.spend(points=len(points))
        subpaths[-1].append(points)
    m = shape.transform
    linear, shift = np.array([[m.a, m.b], [m.c, m.d]], float), np.array([m.e, m.f], float)
    return [np.concatenate(pieces) @ linear + shift for pieces in subpaths if len(pieces) > 1]
