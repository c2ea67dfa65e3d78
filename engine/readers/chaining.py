"""Loose strokes to closed rings: across small gaps, through duplicates, past stray lines."""

import math
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput

GAP = 0.005
"""The widest gap that is bridged, as a share of the size of the outline that it is in."""
MAX_CROSSINGS = 200_000

_NEIGHBORS = 6
_SLIVER = 2e-4  # a ring's mean width over its size
_MISSING = 0.3  # a loop with a greater share of its length missing was never meant to close
_SPECK = 0.02  # an open loop this small beside the largest ring is an arrowhead or a letter


def close_rings(strokes: list[Array]) -> Array:
    """The polygons that strokes enclose, without holes. Raises BadInput at an outline's gap."""
    lines = np.array([shapely.LineString(stroke) for stroke in strokes], object)
    lines = _without_duplicates(lines[shapely.length(lines) > 0])
    closed = shapely.is_closed(lines)
    # What is joined end to end comes first, so that a line across a part does not cut it up.
    rings = [ring for line in lines[closed] for ring in _enclosed(np.array([line]))]
    loose: list[Any] = []
    for chain in _chains(lines[~closed]):
        found = _enclosed(chain)
        rings += found
        loose += list(_away_from(chain, found))
    # The rest may still close, where lines overlap, overshoot, or end on the side of another.
    rest = _away_from(np.array(loose, object), rings)
    tree = shapely.STRtree(rings)
    found = [
        ring
        for ring in _enclosed(np.concatenate([rest, _side_bridges(rest)]))
        if not len(tree.query(ring, "overlaps"))
    ]
    polygons = np.array(rings + found, object)
    _refuse_gaps(_away_from(rest, found), polygons)
    return polygons


def sizes(geometries: Any) -> Array:
    """The diagonals of bounding boxes."""
    box = shapely.bounds(geometries)
    return np.hypot(box[..., 2] - box[..., 0], box[..., 3] - box[..., 1])


def groups(count: int, pairs: Array) -> list[Array]:
    """The connected sets among `count` items, given (2, n) links."""
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count))
    labels = connected_components(graph, directed=False)[1]
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def meeting_pairs(geometries: Array, predicate: str) -> Array:
    """(2, n) indices of the pairs that satisfy a predicate. Gives up early on a tangle."""
    tree, found, total = shapely.STRtree(geometries), [np.empty((2, 0), int)], 0
    for start in range(0, len(geometries), 64):
        pairs = tree.query(geometries[start : start + 64], predicate) + np.array([[start], [0]])
        found.append(pairs[:, pairs[0] != pairs[1]])
        total += found[-1].shape[1]
        if total > 2 * MAX_CROSSINGS:
            raise BadInput(f"the drawing's lines cross or nest more than {MAX_CROSSINGS:,} times")
    return np.concatenate(found, axis=1)


def faces_of(lines: Array) -> Array:
    """The regions into which lines divide the plane."""
    if not len(lines):
        return np.empty(0, object)
    whole = shapely.multilinestrings(lines)
    if not whole.is_simple:
        points, owner = shapely.get_coordinates(lines, return_index=True)
        segments = np.stack([points[:-1], points[1:]], axis=1)[owner[:-1] == owner[1:]]
        meeting_pairs(shapely.linestrings(segments), "crosses")  # before paying for each crossing
    return shapely.get_parts(shapely.polygonize([shapely.union_all(whole, grid_size=_grid(lines))]))


def position(point: Any) -> str:
    """A point, for a message."""
    x, y = (round(float(value), 4) + 0.0 for value in point)
    return f"({x:.10g}, {y:.10g})"


def _extent(lines: Array) -> float:
    left, low, right, high = shapely.total_bounds(lines)
    return math.hypot(right - left, high - low)


def _grid(lines: Array) -> float:
    """Below this, points are the same. A power of ten, so that round coordinates stay round."""
    return 10.0 ** math.floor(math.log10(1e-7 * (_extent(lines) or 1)))


def _ends(lines: Array) -> Array:
    """(2n, 2): the two ends of line i are rows 2i and 2i + 1."""
    return shapely.get_coordinates(shapely.get_point(lines[:, None], [0, -1]))


def _near_pairs(points: Array, reach: float = math.inf) -> tuple[Array, Array]:
    """(2, n) indices of each point with its few nearest, and their distances, nearest first."""
    distance, other = KDTree(points).query(points, _NEIGHBORS, distance_upper_bound=reach)
    own = np.broadcast_to(np.arange(len(points))[:, None], other.shape)
    real = np.isfinite(distance) & (own != other)
    order = np.argsort(distance[real], kind="stable")
    return np.stack([own[real], other[real]])[:, order], distance[real][order]


def _without_duplicates(lines: Array) -> Array:
    """Drop lines that repeat another, in either direction."""
    if not len(lines):
        return lines
    ends = _ends(lines).reshape(-1, 2, 2)
    chord = (ends[:, 1] - ends[:, 0]) @ (1, 1j)
    undirected = chord**2 / np.maximum(abs(chord), 1e-300)
    middle = shapely.get_coordinates(shapely.line_interpolate_point(lines, 0.5, normalized=True))
    center = shapely.get_coordinates(shapely.centroid(lines))
    length = shapely.length(lines)
    features = np.column_stack([middle, center, length, undirected.real, undirected.imag])
    distinct = np.sort(np.unique(features, axis=0, return_index=True)[1])
    (later, earlier), distance = _near_pairs(features[distinct])
    repeats = (later > earlier) & (distance < 1e-3 * sizes(lines[distinct[later]]))
    return lines[np.delete(distinct, later[repeats])]


def _joints(lines: Array) -> tuple[Array, Array, Array]:
    """The lines' ends, (2, n) pairs of lines that share one, and the indices of the free ends."""
    ends = _ends(lines)
    _, first, node, degree = np.unique(
        np.rint((ends - ends.min(axis=0)) / _grid(lines)),
        axis=0,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    return ends, np.stack([np.arange(len(ends)), first[node]]), np.flatnonzero(degree[node] == 1)


def _pair_up(lines: Array, ends: Array, free: Array, reach: float) -> Array:
    """(2, n): free ends, paired nearest first."""
    taken, links = set(), []
    lengths = shapely.length(lines)
    if len(free):
        pairs, distances = _near_pairs(ends[free], reach)
        for (a, b), distance in zip(free[pairs].T.tolist(), distances, strict=True):
            folds_back = a // 2 == b // 2 and lengths[a // 2] < 1.05 * distance
            if a not in taken and b not in taken and not folds_back:
                taken |= {a, b}
                links.append((a, b))
    return np.array(links, int).reshape(-1, 2).T


def _chains(lines: Array) -> list[Array]:
    """The sets of lines that are joined end to end, with bridges over their small gaps."""
    if not len(lines):
        return []
    ends, joints, free = _joints(lines)
    links = _pair_up(lines, ends, free, GAP * _extent(lines))
    links = np.hstack([joints[:, (ends[joints[0]] != ends[joints[1]]).any(axis=1)], links])
    allowed = np.empty(len(lines))
    for group in groups(len(lines), np.hstack([joints, links]) // 2):
        allowed[group] = GAP * _extent(lines[group])
    links = links[
        :, np.linalg.norm(ends[links[0]] - ends[links[1]], axis=1) <= allowed[links[0] // 2]
    ]
    bridges = shapely.linestrings(ends[links.T])
    own = np.stack([links[0] // 2, len(lines) + np.arange(len(bridges))])
    everything = np.concatenate([lines, bridges])
    pairs = np.hstack([joints // 2, links // 2, own])
    return [everything[group] for group in groups(len(everything), pairs)]


def _side_bridges(lines: Array) -> Array:
    """Short lines from each free end to the other lines that it nearly touches."""
    if not len(lines):
        return lines
    ends, _, free = _joints(lines)
    tips = shapely.points(ends[free])
    reach = GAP * sizes(lines[free // 2])
    tip, line = shapely.STRtree(lines).query(tips, "dwithin", reach)
    bridges = shapely.shortest_line(tips[tip], lines[line])
    return bridges[shapely.length(bridges) > 0]


def _enclosed(lines: Array) -> list[Any]:
    """The rings that lines form. One that only divides a region, as a fold does, is not one."""
    if len(lines) == 1 and lines[0].is_ring:
        rings = np.array([shapely.Polygon(lines[0].coords)])
    elif len(faces := faces_of(lines)):
        outer = shapely.get_exterior_ring(shapely.get_parts(shapely.union_all(faces)))
        inner = [ring for face in faces for ring in face.interiors]
        rings = shapely.polygons([*outer, *inner])
    else:
        return []
    return list(rings[2 * shapely.area(rings) > _SLIVER * sizes(rings) * shapely.length(rings)])


def _away_from(lines: Array, rings: list[Any]) -> Array:
    """The lines that do not run along the edge of any ring."""
    if not rings or not len(lines):
        return lines
    edges = shapely.boundary(rings)
    probes = shapely.line_interpolate_point(lines[:, None], [0.1, 0.5, 0.9], normalized=True)
    probe = shapely.STRtree(probes.ravel()).query(edges, "dwithin", 1e-3 * sizes(edges))[1]
    return lines[np.bincount(np.unique(probe) // 3, minlength=len(lines)) < 3]


def _refuse_gaps(lines: Array, rings: Array) -> None:
    """Raise if leftover lines look like an outline with a piece missing, not like stray marks."""
    if not len(lines):
        return
    ends, joints, free = _joints(lines)
    links = _pair_up(lines, ends, free, math.inf)
    spans = np.linalg.norm(ends[links[0]] - ends[links[1]], axis=1)
    bridges = shapely.linestrings(ends[links.T])
    everything = np.concatenate([lines, bridges])
    own = np.stack([links[0] // 2, len(lines) + np.arange(len(bridges))])
    tree = shapely.STRtree(rings)
    largest = sizes(rings).max(initial=0)
    loops = groups(len(everything), np.hstack([joints // 2, links // 2, own]))
    for loop in sorted(loops, key=lambda loop: -_extent(everything[loop])):
        gaps = loop[loop >= len(lines)] - len(lines)
        if not len(gaps) or _extent(everything[loop]) < _SPECK * largest:
            continue
        if not len(rings) or _is_broken_outline(everything[loop], spans[gaps], tree):
            widest = gaps[spans[gaps].argmax()]
            start, end = sorted(ends[links[:, widest]].tolist())
            raise BadInput(
                f"an outline is not closed: there is a gap of {spans[widest]:.4g} "
                f"between {position(start)} and {position(end)}"
            )


def _is_broken_outline(loop: Array, gaps: Array, rings: Any) -> bool:
    """Whether a loop of lines, the last of which are its gaps, is nearly whole or holds a ring."""
    closed = _enclosed(loop)
    if not closed:
        return False
    area = max(closed, key=shapely.area)
    drawn = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(loop[: -len(gaps)])))
    missing = gaps.sum() / shapely.length(loop).sum()
    if len(rings.query(area, "overlaps")):  # center lines and dimensions cut across parts
        return bool(missing < 0.05)
    if len(drawn) < 3 and (shapely.length(drawn) < 1.01 * sizes(drawn)).all():
        return False  # a pair of straight lines, such as folds
    surrounds = len(rings.query(area, "contains")) and not len(rings.query(area, "within"))
    return bool(surrounds or missing < _MISSING)
