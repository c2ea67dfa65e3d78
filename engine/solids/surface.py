"""A 3D object as both enrolling and recognizing see it: a few thousand points, with their areas."""

from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.solids import Cloud, Mesh, Solid
from shapestream.engine.implicit.normals import local_planes, neighbors_of
from shapestream.engine.implicit.samples import checked, sample_mesh

POINTS = 4096
FEWEST_POINTS = 1000
_NEIGHBORS = 14
_STRAY = 4.0
"""A point is stray if its neighbors lie this many times farther than is usual."""


class Surface(NamedTuple):
    """About its own middle, in units of its root mean square radius."""

    points: Array
    """(n, 3), in random order."""
    normals: Array
    """To either side."""
    areas: Array
    """The share of the surface that each point stands for."""
    roughness: float
    """How far points typically lie from the plane of their neighbors."""
    to_file: Array
    """(4, 4)."""

    @classmethod
    def of(cls, points: Array) -> "Surface":
        """From the result of `surface_points`."""
        distances, neighbors = neighbors_of(points, _NEIGHBORS)
        normals, variances = local_planes(points, neighbors)
        kept = distances[:, -1] < _STRAY * np.quantile(distances[:, -1], 0.75)
        areas = np.square(distances[kept, _NEIGHBORS // 2 :]).sum(axis=1)
        areas /= areas.sum()
        middle = areas @ points[kept]
        radius = np.sqrt(areas @ np.square(points[kept] - middle).sum(axis=1))
        to_file = np.diag([radius, radius, radius, 1])
        to_file[:3, 3] = middle
        roughness = float(np.sqrt(np.median(variances[kept, 0])) / radius)
        return cls((points[kept] - middle) / radius, normals[kept], areas, roughness, to_file)


def solid_of(id: str, data: Mesh | Cloud) -> Solid:
    """What the catalog stores of an object. The same data give the same points. Raises BadInput."""
    return Solid(id, surface_points(data))


def surface_points(data: Mesh | Cloud) -> Array:
    """At most `POINTS` different points that span space, in random order."""
    if isinstance(data, Mesh):
        return _shuffled(checked(sample_mesh(data, POINTS, normals=False).points, (3,))[0])
    rng, points = np.random.default_rng(0), checked(data.points, (3,))[0]
    # A scan is denser in some places than in others, so points that share a small cell thin out.
    points = np.unique(points[rng.permutation(len(points))[: 32 * POINTS]], axis=0)
    if len(points) < FEWEST_POINTS:
        raise BadInput(
            f"too few points: {len(points)} different ones, and {FEWEST_POINTS} are needed"
        )
    chances = np.ones(len(points))
    if len(points) > 2 * POINTS:
        cells = np.floor((points - points.mean(axis=0)) * 8 / points.std(axis=0).max())
        _, cell, counts = np.unique(cells @ (1, 1e4, 1e8), return_inverse=True, return_counts=True)
        chances /= np.maximum(counts[cell], np.median(counts))
    chosen = rng.choice(len(points), min(len(points), POINTS), False, chances / chances.sum())
    return _shuffled(points[chosen])


def _shuffled(points: Array) -> Array:
    """In an order that depends on the set alone, so that enrolling them again changes nothing."""
    return points[np.lexsort(points.T)][np.random.default_rng(0).permutation(len(points))]
