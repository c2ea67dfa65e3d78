"""DXF files to linework."""

import codecs
import io
import itertools
import logging
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from ezdxf import path as dxf_path
from ezdxf import recover
from ezdxf.document import Drawing
from ezdxf.lldxf import const, tagger
from ezdxf.lldxf.encoding import decode_dxf_unicode
from ezdxf.lldxf.types import DXFTag
from scipy.interpolate import BSpline

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.engine.readers import curves
from shapestream.engine.readers.curves import Budget, Linework

logging.getLogger("ezdxf").addHandler(logging.NullHandler())  # it warns of every harmless quirk

# $INSUNITS, as the DXF reference numbers it. 0 is "unitless".
_MM_PER_UNIT = {
    1: 25.4, 2: 304.8, 3: 1609344.0, 4: 1.0, 5: 10.0, 6: 1e3, 7: 1e6, 8: 25.4e-6, 9: 0.0254,
    10: 914.4, 11: 1e-7, 12: 1e-6, 13: 1e-3, 14: 100.0, 15: 1e4, 16: 1e5, 21: 1200e3 / 3937,
}  # fmt: skip
_SUBCLASSES = {"SPLINE": "AcDbSpline", "LWPOLYLINE": "AcDbPolyline", "ELLIPSE": "AcDbEllipse"}
_CURVES = {"LINE", "ARC", "CIRCLE", "POLYLINE", "HATCH", *_SUBCLASSES}
_SOLIDS = {"REGION", "3DSOLID", "BODY", "MESH", "3DFACE"}
_ANNOTATION_BLOCKS = ("*D", "SW_CENTERMARK", "SW_NOTE", "SW_TABLE")  # SW_ is SolidWorks
_ANNOTATION_LAYER = re.compile(r"defpoints|(dim|dimension|annotation|title[ _-]?block)s?", re.I)
_MAX_DEGREE = 11
_MAX_FIT_POINTS = 2000


def read(data: bytes, layers: tuple[str, ...]) -> Linework:
    """The curves of model space or, if it has none, of the first sheet that has some."""
    if data.startswith(b"AC10"):
        raise BadInput("this is a DWG file; save it as DXF")
    if data.startswith(codecs.BOM_UTF16_LE):
        raise BadInput("the file is UTF-16; save it as UTF-8")
    try:
        tags = _load_tags(data)
        document = Drawing.from_tags(_with_subclasses(tags))
        walk = _Walk(document, layers)
        for name in document.layout_names_in_taborder():
            walk.gather(document.layouts.get(name))
            if walk.found:
                break
    except BadInput:
        raise
    except Exception as error:  # ezdxf lets many built-in errors through on a damaged file
        raise BadInput(f"not a DXF file, or a damaged one ({str(error)[:200]!r})") from error
    curves.check_layers(layers, walk.layers)
    if not walk.found and walk.unread:
        raise BadInput(f"the drawing holds only {curves.listed(sorted(walk.unread))}, not curves")
    best = min((rank for rank, _, _ in walk.found), default=0)
    chosen = [(layer, points) for rank, layer, points in walk.found if rank == best]
    return Linework(
        [points for _, points in chosen], _unit(tags), sorted({layer for layer, _ in chosen})
    )


def _load_tags(data: bytes) -> list[DXFTag]:
    if data.startswith(b"AutoCAD Binary DXF"):
        return list(tagger.tag_compiler(tagger.binary_tags_loader(data)))
    lines = data.removeprefix(codecs.BOM_UTF8).strip().splitlines()
    return list(recover.safe_tag_loader(io.BytesIO(b"\n".join(map(bytes.strip, lines)))))


def _with_subclasses(tags: list[DXFTag]) -> Iterator[DXFTag]:
    """Supply the subclass markers that ezdxf needs, and that minimal exporters leave out."""
    starts = [i for i, tag in enumerate(tags) if tag.code == 0]
    for start, end in itertools.pairwise([*starts, len(tags)]):
        kind, *rest = tags[start:end]
        yield kind
        if kind.value in _SUBCLASSES and all(tag.code != 100 for tag in rest):
            yield from (tag for tag in rest if tag.code == 5)
            yield DXFTag(100, "AcDbEntity")
            yield from (tag for tag in rest if tag.code in (6, 8, 60, 67))
            yield DXFTag(100, _SUBCLASSES[kind.value])
        yield from rest


def _unit(tags: list[DXFTag]) -> float | None:
    """From the tags, because ezdxf makes up a header, in meters, for a file that has none."""
    for tag, following in itertools.pairwise(tags):
        if tag.code == 9 and tag.value == "$INSUNITS":
            return _MM_PER_UNIT.get(following.value)
    return None


@dataclass(frozen=True)
class _Style:
    """What the entities of a block inherit from its insertion."""

    layer: str
    linetype: str


class _Walk:
    """Gathers the curves of a layout and of the blocks inserted in it."""

    def __init__(self, document: Drawing, layers: tuple[str, ...]) -> None:
        self._document = document
        self._wanted = {layer.casefold() for layer in layers}
        self._budget = Budget()
        self._measured: dict[str, tuple[int, int]] = {}
        self._flattened: dict[int, list[Array]] = {}
        self._table = {
            decode_dxf_unicode(layer.dxf.name).casefold(): layer for layer in document.layers
        }
        self._dashed = {
            style.dxf.name.casefold()
            for style in document.linetypes
            if any(tag.code == 49 and tag.value < 0 for tag in style.pattern_tags.tags)
        }
        self.layers: set[str] = set()
        self.unread: set[str] = set()
        self.found: list[tuple[int, str, Array]] = []
        """Rank, layer and points. Solid lines outrank hatches, which outrank dashed lines."""

    def gather(self, layout: Any) -> None:
        self._budget.spend(elements=self._measure(layout, ())[0])
        self._visit(layout, np.eye(4), _Style("0", "continuous"))

    def _visit(self, entities: Iterable[Any], matrix: Array, parent: _Style) -> None:
        for entity in entities:
            kind = entity.dxftype()
            if kind not in _CURVES and kind != "INSERT":
                self.unread |= {kind} & _SOLIDS
                continue
            style = self._style(entity, parent)
            self.layers.add(style.layer)
            if entity.dxf.invisible:
                continue
            if kind == "INSERT":
                # Freezing an insertion's layer hides all of it; turning it off hides layer 0 alone.
                layer = self._table.get(style.layer.casefold())
                if self._wanted or layer is None or not layer.is_frozen():
                    self._insert(entity, matrix, style)
            elif self._shows(style):
                rank = 2 if style.linetype in self._dashed else int(kind == "HATCH")
                if id(entity) not in self._flattened:
                    self._flattened[id(entity)] = _flatten(entity, self._budget)
                for points in self._flattened[id(entity)]:
                    self._budget.spend(points=len(points))
                    self.found.append((rank, style.layer, points @ matrix[:3, :2] + matrix[3, :2]))

    def _insert(self, insert: Any, matrix: Array, style: _Style) -> None:
        if insert.dxf.name.upper().startswith(_ANNOTATION_BLOCKS):
            return
        for copy in insert.multi_insert() if insert.mcount > 1 else [insert]:
            self._visit(insert.block(), np.array(list(copy.matrix44().rows())) @ matrix, style)

    def _measure(self, entities: Any, blocks: tuple[str, ...]) -> tuple[int, int]:
        """How many elements a layout or block expands to, and how deep, without expanding it."""
        count, depth = len(entities), 0
        for insert in entities.query("INSERT"):
            name, block = insert.dxf.name, insert.block()
            if block is None:
                raise BadInput(f"the drawing inserts the block {name!r}, but does not define it")
            if block.block.is_xref:
                raise BadInput(f"the block {name!r} is in another file; bind it into the drawing")
            if name in blocks:
                raise BadInput(f"the block {name!r} inserts itself")
            if name not in self._measured and len(blocks) < curves.MAX_NESTING:
                self._measured[name] = self._measure(block, (*blocks, name))
            inner_count, inner_depth = self._measured.get(name, (0, 0))
            count += max(insert.mcount, 1) * (inner_count + 1) - 1
            depth = max(depth, inner_depth + 1)
            if len(blocks) + depth > curves.MAX_NESTING:
                raise BadInput(f"blocks are nested more than {curves.MAX_NESTING} deep")
        return count, depth

    def _style(self, entity: Any, parent: _Style) -> _Style:
        own = decode_dxf_unicode(entity.dxf.layer)
        name = parent.layer if own == "0" else own
        linetype = entity.dxf.linetype.casefold()
        if linetype == "byblock":
            linetype = parent.linetype
        elif linetype == "bylayer" and name.casefold() in self._table:
            linetype = self._table[name.casefold()].dxf.linetype.casefold()
        return _Style(name, linetype)

    def _shows(self, style: _Style) -> bool:
        if self._wanted:
            return style.layer.casefold() in self._wanted
        layer = self._table.get(style.layer.casefold())
        hidden = layer is not None and (layer.is_off() or layer.is_frozen())
        return not hidden and not _ANNOTATION_LAYER.fullmatch(style.layer)


def _flatten(entity: Any, budget: Budget) -> list[Array]:
    """An entity's curves as (n, 3) polylines, in the coordinates of its block.

    ezdxf's own paths go through cubic Béziers, which miss a circle by 3e-4 of its radius. That is
    too coarse, so they serve for hatches alone.
    """
    dxf = entity.dxf
    match entity.dxftype():
        case "LINE":
            return [np.array([dxf.start.xyz, dxf.end.xyz])]
        case "CIRCLE" | "ARC" as kind:
            start, end = np.radians([dxf.start_angle, dxf.end_angle] if kind == "ARC" else [0, 360])
            x, y, _ = np.eye(3) * abs(dxf.radius)
            arc = curves.ellipse(np.array(dxf.center.xyz), x, y, start, _sweep(start, end))
            return [arc @ _axes(entity)]
        case "ELLIPSE":
            center, major, minor = np.array(
                [dxf.center.xyz, dxf.major_axis.xyz, entity.minor_axis.xyz]
            )
            sweep = _sweep(dxf.start_param, dxf.end_param)
            return [curves.ellipse(center, major, minor, dxf.start_param, sweep)]
        case "SPLINE":
            return _spline(entity, budget)
        case "LWPOLYLINE":
            return _bulged(entity, entity.get_points("xyb"), entity.closed, dxf.elevation, budget)
        case "POLYLINE" if entity.is_2d_polyline or entity.is_3d_polyline:
            rows = [
                (*vertex.dxf.location.vec2, vertex.dxf.bulge)
                for vertex in entity.vertices
                if not vertex.dxf.flags & const.VTX_SPLINE_FRAME_CONTROL_POINT
            ]
            return _bulged(entity, rows, entity.is_closed, dxf.elevation.z, budget)
        case "HATCH":
            paths = [path for path in dxf_path.from_hatch(entity) if len(path)]
            return [np.array([p.xyz for p in path.flattening(math.inf, 32)]) for path in paths]
    return []


def _sweep(start: float, end: float) -> float:
    """Counterclockwise. Ends that differ by a whole turn, to a file's precision, make a ring."""
    whole = abs(abs(end - start) - math.tau) < 1e-5
    return math.tau if whole else (end - start) % math.tau


def _axes(entity: Any) -> Array:
    """The rows of an entity's own coordinate system, which CAD programs flip to mirror it."""
    ocs = entity.ocs()
    return np.array([ocs.ux.xyz, ocs.uy.xyz, ocs.uz.xyz])


def _bulged(entity: Any, rows: Any, closed: bool, z: float, budget: Budget) -> list[Array]:
    """A polyline from rows of x, y and bulge: the tangent of a quarter of the next arc's sweep."""
    if len(rows) < 2:
        return []
    table = np.array([*rows, rows[0]] if closed else rows, float)
    corners, sweeps = table[:, 0] + 1j * table[:, 1], 4 * np.arctan(table[:-1, 2])
    pieces, done = [], 0
    for i in np.flatnonzero(np.abs(sweeps) > 1e-9):
        # Measured from the chord, since the center of a nearly straight arc is far away.
        turns = np.expm1(1j * sweeps[i] * curves.arc_steps(sweeps[i]))
        budget.spend(points=len(turns))
        arc = corners[i] + (corners[i + 1] - corners[i]) * turns[1:-1] / turns[-1]
        pieces += [corners[done : i + 1], arc]
        done = int(i) + 1
    points = np.concatenate([*pieces, corners[done:]])
    return [np.column_stack([points.real, points.imag, np.full(len(points), z)]) @ _axes(entity)]


def _spline(entity: Any, budget: Budget) -> list[Array]:
    controls, knots = entity.control_point_count(), entity.knot_count()
    if controls < 2 and entity.fit_point_count() < 2:
        return []
    if not controls and entity.fit_point_count() > _MAX_FIT_POINTS:
        raise BadInput(f"a spline has more than {_MAX_FIT_POINTS:,} fit points")
    if not controls and entity.closed and entity.fit_points[0] != entity.fit_points[-1]:
        entity.fit_points.append(entity.fit_points[0])
    if controls and knots and not entity.dxf.hasattr("degree"):
        entity.dxf.degree = knots - controls - 1
    if entity.dxf.degree > _MAX_DEGREE:
        raise BadInput(f"a spline's degree is more than {_MAX_DEGREE}")
    spline = entity.construction_tool()
    points = np.array([(*point.xyz, 1.0) for point in spline.control_points])
    if spline.is_rational:
        points *= np.array(spline.weights())[:, None]
    curve = BSpline(np.array(spline.knots()), points, spline.degree)

    def at(t: Array) -> Array:
        weighted = curve(t)
        return weighted[..., :3] / weighted[..., 3:]

    # Probe each span between knots; the error of a chord falls with the square of its length.
    breaks = np.unique(curve.t[curve.k : len(curve.t) - curve.k])
    probes = at(np.linspace(breaks[:-1], breaks[1:], 9))
    error = np.linalg.norm(np.diff(probes, 2, axis=0), axis=2).max(axis=0) / 8
    size = np.linalg.norm(np.ptp(probes, axis=(0, 1))) or 1
    counts = np.ceil(8 * np.sqrt(error / (curves.FLATNESS * size))).clip(1, 1000).astype(int)
    budget.spend(points=int(counts.sum()))
    ticks = np.concatenate([[0], counts.cumsum()])
    return [at(np.interp(np.arange(ticks[-1] + 1), ticks, breaks))]
