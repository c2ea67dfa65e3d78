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
"""The widest gap that is bridged, as a share of the drawing's size."""
OWN_GAP = 0.02
"""The same, as a share of the size of the outline or hole that it is in."""
MAX_CROSSINGS = 200_000
MAX_CROWDING = 1_000_000
"""Pairs of strokes whose bounding boxes meet. Time grows with them, so a dense fan is refused."""

_NEIGHBORS = 6
_SLIVER = 2e-4  # a ring's mean width over its size


def close_rings(strokes: list[Array]) -> tuple[Array, Array]:
    """The polygons that strokes enclose, without holes, and the lines that are left over."""
    lines = np.array([shapely.LineString(stroke) for stroke in strokes], object)
    lines = _without_duplicates(lines[shapely.length(lines) > 0])
    meeting_pairs(lines, None)
    closed = shapely.is_closed(lines)
    # What is joined end to end comes first, so that a line across a part does not cut it up.
    rings = [ring for line in lines[closed] for ring in enclosed(np.array([line]))]
    loose: list[Any] = []
    for chain in _chains(lines[~closed]):
        found = enclosed(chain)
        rings += found
        loose += list(_away_from(chain, found))
    # The rest may still close, where lines overlap, overshoot, or end on the side of another.
    rest = _away_from(np.array(loose, object), rings)
    tree = shapely.STRtree(rings)
    found = [
        ring
        for ring in enclosed(np.concatenate([rest, _side_bridges(rest)]))
        if not len(tree.query(ring, "overlaps"))
    ]
    return np.array(rings + found, object), _away_from(rest, found)


def sizes(geometries: Any) -> Array:
    """The diagonals of bounding boxes."""
    box = shapely.bounds(geometries)
    return np.hypot(box[..., 2] - box[..., 0], box[..., 3] - box[..., 1])


def groups(count: int, pairs: Array) -> list[Array]:
    """The connected sets among `count` items, given (2, n) links."""
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count))
    labels = connected_components(graph, directed=False)[1]
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def meeting_pairs(geometries: Array, predicate: str | None) -> Array:
    """(2, n) indices of the pairs that satisfy a predicate. Gives up early on a tangle."""
    limit = MAX_CROSSINGS if predicate else MAX_CROWDING
    tree, found, total = shapely.STRtree(geometries), [np.empty((2, 0), int)], 0
    for start in range(0, len(geometries), 64):
        pairs = tree.query(geometries[start : start + 64], predicate) + np.array([[start], [0]])
        found.append(pairs[:, pairs[0] != pairs[1]])
        total += found[-1].shape[1]
        if total > 2 * limit:
            raise BadInput(f"the drawing's lines cross or crowd more than {limit:,} times")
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


def extent(lines: Array) -> float:
    left, low, right, high = shapely.total_bounds(lines)
    return math.hypot(right - left, high - low)


def _grid(lines: Array) -> float:
    """Below this, points are the same. A power of ten, so that round coordinates stay round."""
    return 10.0 ** math.floor(math.log10(1e-7 * (extent(lines) or 1)))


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
    lines = lines[distinct]
    (line, twin), distance = _near_pairs(features[distinct])
    # The sides of a thin slot are close too, so only a line joined to nothing may be a rough copy.
    afloat = np.bincount(joints_of(lines)[2] // 2, minlength=len(lines)) == 2
    size = sizes(lines)[line]
    rough = np.minimum(OWN_GAP * size, GAP * extent(lines))
    yields = np.where(afloat[line] == afloat[twin], line > twin, afloat[line])
    return np.delete(lines, line[yields & (distance < np.where(afloat[line], rough, 1e-3 * size))])


def joints_of(lines: Array) -> tuple[Array, Array, Array]:
    """The lines' ends, (2, n) pairs of ends that coincide, and the indices of the free ends."""
    ends = _ends(lines)
    _, first, node, degree = np.unique(
        np.rint((ends - ends.min(axis=0)) / _grid(lines)),
        axis=0,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    return ends, np.stack([np.arange(len(ends)), first[node]]), np.flatnonzero(degree[node] == 1)


def pair_up(lines: Array, ends: Array, free: Array, reach: float) -> Array:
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
    ends, joints, free = joints_of(lines)
    links = pair_up(lines, ends, free, GAP * extent(lines))
    links = np.hstack([joints[:, (ends[joints[0]] != ends[joints[1]]).any(axis=1)], links])
    allowed = np.empty(len(lines))
    for group in groups(len(lines), np.hstack([joints, links]) // 2):
        allowed[group] = OWN_GAP * extent(lines[group])
    links = links[
        :, np.linalg.norm(ends[links[0]] - ends[links[1]], axis=1) <= allowed[links[0] // 2]
    ]
    everything, sets = linked(lines, ends, joints, links)
    return [everything[members] for members in sets]


def linked(lines: Array, ends: Array, joints: Array, links: Array) -> tuple[Array, list[Array]]:
    """The lines followed by a bridge for each link, and the connected sets among them all."""
    everything = np.concatenate([lines, shapely.linestrings(ends[links.T])])
    own = np.stack([links[0] // 2, np.arange(len(lines), len(everything))])
    return everything, groups(len(everything), np.hstack([joints // 2, links // 2, own]))


def _side_bridges(lines: Array) -> Array:
    """Short lines from each free end to the other lines that it nearly touches."""
    if not len(lines):
        return lines
    ends, _, free = joints_of(lines)
    tips = shapely.points(ends[free])
    reach = GAP * sizes(lines[free // 2])
    tip, line = shapely.STRtree(lines).query(tips, "dwithin", reach)
    bridges = shapely.shortest_line(tips[tip], lines[line])
    return bridges[shapely.length(bridges) > 0]


def enclosed(lines: Array) -> list[Any]:
    """The rings that lines form. One that only divides a region, as a fold does, is not one."""
    if len(lines) == 1 and lines[0].is_simple:
        if not lines[0].is_closed:
            return []
        rings = np.array([shapely.Polygon(lines[0].coords)])
    elif len(faces := faces_of(lines)):
        outer = shapely.get_exterior_ring(shapely.get_parts(shapely.union_all(faces)))
        inner = [ring for face in faces for ring in face.interiors]
        rings = shapely.polygons([*outer, *inner])
        # Lines that overshoot a corner tie a small loop onto the ring.
        small = sizes(rings) < OWN_GAP * sizes(rings).max()
        tied = shapely.intersects(shapely.multilinestrings(shapely.boundary(rings[~small])), rings)
        rings = rings[~(small & tied)]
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
