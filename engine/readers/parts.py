"""Closed rings to parts with their holes."""

from typing import Any

import numpy as np
import shapely

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.engine.readers.chaining import meeting_pairs, position, sizes
from shapestream.engine.readers.curves import FLATNESS

_SAME = 1e-3  # edges this close, as a share of a ring's size, are the same edge


def assemble(rings: Array) -> Array:
    """Polygons, largest first. A ring in a part is a hole; a ring in a hole is another part."""
    rings = rings[np.argsort(-shapely.area(rings), kind="stable")]
    pairs = meeting_pairs(rings, "intersects")
    outer, inner = pairs[:, pairs[0] < pairs[1]]
    areas = shapely.area(rings)
    slack = _SAME * sizes(rings) * shapely.length(rings) / 4
    shapely.prepare(rings)
    shared = areas[inner]
    partly = ~shapely.covers(rings[outer], rings[inner])
    shared[partly] = shapely.area(shapely.intersection(rings[outer[partly]], rings[inner[partly]]))
    inside = areas[inner] - shared <= np.minimum(slack, areas / 10)[inner]
    repeated = np.zeros(len(rings), bool)
    repeated[inner[inside & (areas[outer] - shared <= np.minimum(slack, areas / 10)[inner])]] = True
    real = ~repeated[outer] & ~repeated[inner]

    parent = np.full(len(rings), -1)
    np.maximum.at(parent, inner[inside & real], outer[inside & real])  # the smallest around it
    is_hole = np.zeros(len(rings), bool)
    holes: dict[int, list[Any]] = {}
    for i in np.flatnonzero(~repeated):
        is_hole[i] = parent[i] >= 0 and not is_hole[parent[i]]
        if is_hole[i]:
            holes[parent[i]].append(rings[i])
        else:
            holes[int(i)] = []

    crossing = real & ~inside & (shared > slack[inner]) & ~(is_hole[outer] & is_hole[inner])
    for a, b in zip(rings[outer[crossing]], rings[inner[crossing]], strict=True):
        where = shapely.get_coordinates(a.boundary.intersection(b.boundary))[0]
        raise BadInput(f"two outlines cross at {position(where)}; trim or join them")
    parts = [part for i, cut in holes.items() for part in _cut(rings[i], cut)]
    parts.sort(key=lambda part: (-float(f"{part.area:.4g}"), *part.bounds))
    return np.array(parts, object)


def rings_of(part: Any) -> list[Array]:
    """A part's outline and holes, without the points that add nothing at the part's size."""
    rings = shapely.get_rings(part)
    width = shapely.area(shapely.polygons(rings)) / shapely.length(rings)
    tolerance = np.minimum(FLATNESS * sizes(part), width / 10)
    rings = shapely.simplify(rings, tolerance, preserve_topology=False)
    return [shapely.get_coordinates(ring)[:-1] for ring in rings]


def _cut(outline: Any, holes: list[Any]) -> list[Any]:
    whole = shapely.Polygon(outline.exterior, [hole.exterior for hole in holes])
    if whole.is_valid:
        return [whole]
    # Holes that overlap make one opening, and what they cut loose between them is scrap.
    pieces = shapely.get_parts(outline.difference(shapely.union_all(holes)))
    return [max(pieces, key=shapely.area)] if len(pieces) else []
