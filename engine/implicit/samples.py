"""Every kind of data as checked points on a curve or a surface."""

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour
from shapestream.common.shapes import Shape
from shapestream.common.solids import Cloud, Mesh
from shapestream.engine.implicit.equations import Spread
from shapestream.engine.implicit.normals import cloud_normals, curve_normals

Data = Contour | Cloud | Shape | Mesh
"""The points of a contour or a cloud are taken as they are. A shape or a mesh is sampled evenly."""

MAX_POINTS = 2_000_000
MESH_SAMPLES = 8192
OUTLINE_SAMPLES = 1000

_LARGEST = 1e12
_THINNEST = 1e-5  # of the length: above the rounding of single precision


def checked(points: object, dimensions: tuple[int, ...] = (2, 3)) -> tuple[Array, Spread]:
    """Points that span their plane or space, as floats, and their spread."""
    array = _numbers(points, "the points")
    if array.ndim == 3 and array.shape[1] == 1:  # as OpenCV gives contours
        array = array[:, 0]
    if not array.size:
        raise BadInput("there are no points")
    if array.ndim != 2 or array.shape[1] not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise BadInput(f"each point must have {wanted} coordinates; the array is {array.shape}")
    if len(array) <= array.shape[1]:
        raise BadInput(f"too few points: {len(array)}")
    if len(array) > MAX_POINTS:
        raise BadInput(f"there are {len(array):,} points; the limit is {MAX_POINTS:,}")
    spread = Spread.of(array)
    least, *_, most = variances = spread.variances.tolist()
    size = sum(map(abs, spread.center.tolist()))
    if not sum(variances) + size**2 < _LARGEST**2:
        raise BadInput(f"the points hold NaN, infinity or a number past {_LARGEST:g}")
    if most <= (1e-12 * size) ** 2:
        raise BadInput("the points are all the same")
    if variances[-2] < _THINNEST**2 * most:
        raise BadInput("the points are collinear")
    if least < _THINNEST**2 * most:
        raise BadInput("the surface is flat: all of it lies in one plane")
    return array, spread


def oriented_points(data: Data) -> tuple[Array, Array, Spread]:
    """Checked points, their unit normals, and their spread."""
    if isinstance(data, Contour):
        points, spread = checked(data.points, (2,))
        return points, curve_normals(points, bool(data.closed)), spread
    if isinstance(data, Shape):
        data = _sample_shape(data)
    elif isinstance(data, Mesh):
        data = sample_mesh(data, MESH_SAMPLES)
    elif not isinstance(data, Cloud):
        raise BadInput(f"give a Contour, Cloud, Shape or Mesh, not {type(data).__name__}")
    points, spread = checked(data.points)
    if data.normals is None:
        return points, cloud_normals(points), spread
    normals = _numbers(data.normals, "the normals")
    if normals.shape != points.shape:
        raise BadInput(f"the normals are {normals.shape}, but the points {points.shape}")
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise BadInput("a normal is zero, NaN or infinite")
    return points, normals / lengths, spread


def sample_mesh(mesh: Mesh, count: int, *, normals: bool = True) -> Cloud:
    """Points spread by area, in a random order that is always the same."""
    vertices, faces = _numbers(mesh.vertices, "the vertices"), np.asarray(mesh.faces)
    if not faces.size or not vertices.size:
        raise BadInput("the mesh is empty")
    vertices, _ = checked(vertices, (3,))
    if faces.dtype.kind not in "iu" or faces.ndim != 2 or faces.shape[1] != 3:
        raise BadInput("each face must be three whole numbers")
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise BadInput("a face names a vertex that the mesh does not have")
    corners = vertices[faces]
    sides = corners[:, 1:] - corners[:, :1]
    crossed = np.cross(sides[:, 0], sides[:, 1])
    areas = np.linalg.norm(crossed, axis=1)
    if not areas.any():
        raise BadInput("the mesh is empty: its faces have no area")

    rng, total = np.random.default_rng(0), np.cumsum(areas)
    chosen = np.searchsorted(total, (rng.permutation(count) + 0.5) * total[-1] / count)
    shares = rng.random((count, 2))
    shares = np.where(shares.sum(axis=1, keepdims=True) > 1, 1 - shares, shares)
    points = corners[chosen, 0] + (shares[:, None] @ sides[chosen])[:, 0]
    if not normals or not _wound_one_way(vertices, faces):
        return Cloud(points)
    volume = ((corners[:, 0] - points.mean(axis=0)) * crossed).sum()
    return Cloud(points, np.copysign(1, volume) * crossed[chosen] / areas[chosen, None])


def _wound_one_way(vertices: Array, faces: Array) -> bool:
    """Whether hardly any edge is run the same way by two faces. STL repeats its vertices."""
    welded = np.unique(vertices, axis=0, return_inverse=True)[1].ravel()[faces]
    edges = welded * len(vertices) + np.roll(welded, 1, axis=1)
    return len(np.unique(edges)) > 0.995 * edges.size


def evenly(ring: Array, count: int) -> Array:
    """A closed polygon at equal steps."""
    closed = np.vstack([ring, ring[:1]])
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))]
    stations = np.arange(count) * along[-1] / count
    return np.column_stack([np.interp(stations, along, axis) for axis in closed.T])


def _sample_shape(shape: Shape) -> Cloud:
    rings = [checked(ring, (2,))[0] for ring in (shape.outline, *shape.holes)]
    lengths = [np.linalg.norm(ring - np.roll(ring, 1, axis=0), axis=1).sum() for ring in rings]
    counts = [max(round(OUTLINE_SAMPLES * length / lengths[0]), 8) for length in lengths]
    outer, *holes = map(evenly, rings, counts)
    normals = [curve_normals(outer, True), *(-curve_normals(hole, True) for hole in holes)]
    return Cloud(np.concatenate([outer, *holes]), np.concatenate(normals))


def _numbers(values: object, name: str) -> Array:
    try:
        return np.ascontiguousarray(values, float)
    except (OverflowError, TypeError, ValueError) as error:
        raise BadInput(f"{name} must be rows of numbers, all of one length") from error
