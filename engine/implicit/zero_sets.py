"""Where a polynomial is zero, as contours or as a mesh."""

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree
from skimage.measure import find_contours, marching_cubes

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour
from shapestream.common.polynomials import Polynomial
from shapestream.common.solids import Mesh

_BEYOND = 1.1  # of the data's box
_NEAR = 0.1  # of the data's root mean square radius


def zero_curves(
    polynomial: Polynomial, near: Array | None = None, resolution: int = 400
) -> list[Contour]:
    """The zero set in and just around the data's box, longest piece first.

    A polynomial is often zero far from its data too. Given points `near`, only what lies close to
    them is kept.
    """
    ticks = _ticks(polynomial, 2, resolution, 4000)
    lines = [
        _placed(polynomial, ticks, line) for line in find_contours(polynomial.on_grid(ticks), 0)
    ]
    if not lines:
        return []
    curves, pieces = [], np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    belonging = _belonging(np.concatenate(lines), pieces, near)
    for piece, line in enumerate(lines):
        kept, closed = belonging[pieces == piece], bool((line[0] == line[-1]).all())
        if closed and kept.all():
            curves.append(Contour(line[:-1]))
            continue
        order = (
            np.roll(np.arange(len(line) - 1), -kept.argmin()) if closed else np.arange(len(line))
        )
        for run in np.split(order, np.flatnonzero(np.diff(kept[order])) + 1):
            if kept[run[0]] and len(run) > 1:
                curves.append(Contour(line[run], closed=False))
    return sorted(curves, key=lambda curve: -len(curve.points))


def zero_surface(polynomial: Polynomial, near: Array | None = None, resolution: int = 96) -> Mesh:
    """As `zero_curves`, in 3D. Faces turn counterclockwise when seen from the positive side."""
    ticks = _ticks(polynomial, 3, resolution, 300)
    values = polynomial.on_grid(ticks)
    if not values.min() < 0 < values.max():
        raise BadInput("the polynomial is nowhere zero around its data")
    vertices, faces, *_ = marching_cubes(values / np.median(np.abs(values)), 0)
    vertices = _placed(polynomial, ticks, vertices)
    for _ in range(2):  # trimming cuts scraps loose, and the second round drops them
        edges = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
        graph = coo_array((np.ones(faces.size), edges), (len(vertices),) * 2)
        _, pieces = csgraph.connected_components(graph, directed=False)
        faces = faces[_belonging(vertices, pieces, near)[faces].all(axis=1)]
    used, faces = np.unique(faces, return_inverse=True)
    mirrored = np.linalg.det(polynomial.frame[:, :-1]) < 0
    return Mesh(vertices[used], faces.reshape(-1, 3)[:, :: -1 if mirrored else 1])


def _ticks(polynomial: Polynomial, dimension: int, resolution: int, finest: int) -> Array:
    if polynomial.dimension != dimension:
        raise BadInput(f"the polynomial has {polynomial.dimension} variables, not {dimension}")
    if not 8 <= resolution <= finest:
        raise BadInput(f"the resolution must be from 8 to {finest}, not {resolution}")
    return np.linspace(-_BEYOND, _BEYOND, resolution)


def _placed(polynomial: Polynomial, ticks: Array, places: Array) -> Array:
    return polynomial.from_box(ticks[0] + places.astype(float) * (ticks[1] - ticks[0]))


def _belonging(places: Array, pieces: Array, data: Array | None) -> Array:
    """Which places of a zero set describe the data, given the connected piece that each is on."""
    if data is None:
        return np.ones(len(places), bool)
    probes = data[:: len(data) // 5000 + 1]
    misses, feet = KDTree(places).query(probes)
    wanted = np.bincount(pieces[feet], minlength=pieces.max() + 1) > 0.002 * len(probes)
    tree = KDTree(data)
    gaps = tree.query(probes, 3)[0][:, -1]
    radius = np.sqrt(data.var(axis=0).sum())
    reach = max(_NEAR * radius, np.quantile(gaps, 0.95), 2 * np.quantile(misses, 0.98))
    return wanted[pieces] & np.isfinite(tree.query(places, distance_upper_bound=reach)[0])
