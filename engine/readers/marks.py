"""Tells a drawing's marks, such as letters, leaders and engraving, from its parts."""

import math

import numpy as np
import shapely

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.engine.readers import chaining
from shapestream.engine.readers.chaining import sizes

# Sizes, as shares of the largest ring's.
_DUST = 5e-4
_LETTER = 0.03
_PEN = 0.13  # the width of a letter's strokes over its size
# Shares of a loop's length that are missing.
_BROKEN = 0.3
_BARELY_BROKEN = 0.1


def without_specks(rings: Array, leftovers: Array) -> Array:
    """Drop dust, and arrowheads: tiny triangles that lie on a stray line."""
    size = sizes(rings)
    largest = size.max(initial=0)
    keep = size >= _DUST * largest
    small = np.flatnonzero(size < _LETTER * largest)
    hulls = shapely.simplify(
        shapely.convex_hull(rings[small]), size[small] / 50, preserve_topology=False
    )
    triangles = small[shapely.get_num_coordinates(hulls) == 4]
    on_line = shapely.STRtree(leftovers).query(rings[triangles], "dwithin", size[triangles] / 50)[0]
    keep[triangles[on_line]] = False
    return rings[keep]


def without_lettering(parts: Array) -> Array:
    """Drop text that was turned into curves: runs of tiny, thin figures of differing shapes."""
    size = sizes(parts)
    small = np.flatnonzero(size < _LETTER * size.max())
    spaces = shapely.buffer(shapely.envelope(parts[small]), size[small] / 2, join_style="mitre")
    keep = np.ones(len(parts), bool)
    for group in chaining.groups(len(small), chaining.meeting_pairs(spaces, "intersects")):
        run = small[group]
        area = shapely.area(parts[run])
        kinds = 1 + np.count_nonzero(np.diff(np.log(np.sort(area))) > 0.01)
        if kinds >= 3 and np.median(2 * area / shapely.length(parts[run]) / size[run]) < _PEN:
            keep[run] = False
    return parts[keep]


def refuse_gaps(leftovers: Array, rings: Array) -> None:
    """Raise if lines that enclose nothing look like an outline or a hole with a piece missing."""
    if not len(leftovers):
        return
    lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(leftovers)))
    tree = shapely.STRtree(rings)
    # Center lines and leaders run straight across an edge.
    across = np.isin(np.arange(len(lines)), tree.query(lines, "crosses")[0])
    lines = lines[~(across & _is_straight(lines))]
    if not len(lines):
        return
    ends, joints, free = chaining.joints_of(lines)
    links = chaining.pair_up(lines, ends, free, math.inf)
    everything, loops = chaining.linked(lines, ends, joints, links)
    smallest = _LETTER / 2 * sizes(rings).max(initial=0)
    in_line = _goes_straight_on(lines, ends, links)

    broken, line_art = [], set()
    for loop in loops:
        drawn, gaps = loop[loop < len(lines)], loop[loop >= len(lines)]
        size = chaining.extent(everything[loop])
        if not len(gaps) or size < smallest:
            continue
        area = max(chaining.enclosed(everything[loop]), key=shapely.area, default=None)
        around = set(tree.query(shapely.multilinestrings(lines[drawn]), "within").tolist())
        if not len(rings) or (area and _is_broken(lines[drawn], everything[gaps], area, tree)):
            broken.append((size, max(everything[gaps], key=shapely.length), around))
            if in_line[gaps - len(lines)].sum() >= 2:  # a cut that is held in place by tabs
                line_art |= around
    # A part with such cuts is decorated with open lines on purpose.
    gaps_by_size = [(size, gap) for size, gap, around in broken if not around & line_art]
    if gaps_by_size:
        gap = max(gaps_by_size, key=lambda item: item[0])[1]
        start, end = map(chaining.position, sorted(gap.coords))
        raise BadInput(
            "an outline is not closed: "
            f"there is a gap of {gap.length:.4g} between {start} and {end}"
        )


def _is_straight(lines: Array) -> Array:
    return np.asarray(shapely.length(lines) < 1.01 * sizes(lines))


def _goes_straight_on(lines: Array, ends: Array, links: Array) -> Array:
    """Whether each link leaves both of its lines in the direction in which they were heading."""
    share = np.where(links % 2, 0.999, 0.001)
    before = shapely.line_interpolate_point(lines[links // 2], share, normalized=True)
    heading = (ends[links] - shapely.get_coordinates(before).reshape(2, -1, 2)) @ (1, 1j)
    onward = (ends[links[::-1]] - ends[links]) @ (1, 1j)
    return np.asarray((np.abs(np.angle(onward * heading.conj())) < math.radians(30)).all(axis=0))


def _is_broken(drawn: Array, gaps: Array, area: shapely.Polygon, rings: shapely.STRtree) -> bool:
    """Whether a loop is nearly whole, or goes around rings that would be its holes."""
    lengths = shapely.length(drawn)
    missing = 1 - lengths.sum() / (lengths.sum() + shapely.length(gaps).sum())
    bent = lengths[~_is_straight(drawn)].sum() > lengths.sum() / 4
    if not bent and len(drawn) < 3:
        return False  # a pair of straight lines, such as folds
    if not bent or len(rings.query(area, "overlaps")):  # dimensions may form a loop by chance
        return bool(missing < _BARELY_BROKEN)
    surrounds = len(rings.query(area, "contains")) and not len(rings.query(area, "within"))
    return bool(surrounds or missing < _BROKEN)
