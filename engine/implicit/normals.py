"""Unit normals for data that lack them: along a curve, or from each point's neighbors."""

import math
from functools import partial

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel


@kernel
def curve_normals(points: Array, closed: bool) -> Array:
    """Outward for a closed curve; for an open one, away from the side that it bends around."""
    count = len(points)
    area = 0.0
    for i in range(count):
        area += (points[i - 1, 0] + points[i, 0] - 2 * points[0, 0]) * (
            points[i, 1] - points[i - 1, 1]
        )
    normals, reach = np.empty((count, 2)), max(count // 200, 1)
    for i in range(count):
        ahead, behind = i + reach, i - reach
        if not closed:
            ahead, behind = min(ahead, count - 1), max(behind, 0)
        elif ahead >= count:
            ahead -= count
        dx, dy = points[ahead, 0] - points[behind, 0], points[ahead, 1] - points[behind, 1]
        scale = math.copysign(1, area) / max(math.sqrt(dx * dx + dy * dy), 1e-300)
        normals[i, 0], normals[i, 1] = dy * scale, -dx * scale
    return normals


def neighbors_of(points: Array, count: int) -> tuple[Array, Array]:
    """(n, count) distances and indices, nearest first. Each point is its own nearest."""
    from scipy.spatial import KDTree  # ordered curves need none of SciPy's slower imports

    return KDTree(points).query(points, min(count, len(points)))


def local_planes(points: Array, neighbors: Array) -> tuple[Array, Array]:
    """Each neighborhood's normal, to either side, and its variances along its axes, ascending."""
    near = points[neighbors]
    near -= near.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(near.transpose(0, 2, 1) @ near / neighbors.shape[1])
    return np.ascontiguousarray(axes[:, :, 0]), variances.clip(0)


def cloud_normals(points: Array) -> Array:
    """Normals of unordered points, turned to agree along a spanning tree, and then outward."""
    from scipy.sparse import coo_array, csgraph

    points, copies = np.unique(points, axis=0, return_inverse=True)
    count, dimension = points.shape
    near = 14 if dimension == 3 else min(max(count // 50, 3), 24)
    distances, neighbors = neighbors_of(points, near + 4)
    normals, _ = local_planes(points, neighbors[:, :near])

    first, second = np.repeat(np.arange(count), neighbors.shape[1] - 1), neighbors[:, 1:].ravel()
    doubt = 1 - np.abs(_agreement(points, normals, first, second))
    steps = distances[:, 1:] / distances[:, -1:]
    graph = coo_array(((doubt + 0.05) * steps.ravel(), (first, second)), (count, count))
    tree = csgraph.minimum_spanning_tree(graph).tocoo()

    # Each point stands for both of its sides. Joining the sides that agree leaves each piece of the
    # tree as two components, of which one faces outward.
    crossed = count * (_agreement(points, normals, tree.row, tree.col) < 0)
    joints = (
        np.r_[tree.row, tree.row + count],
        np.r_[tree.col + crossed, tree.col + count - crossed],
    )
    sides = coo_array((np.ones(len(joints[0])), joints), (2 * count, 2 * count))
    _, labels = csgraph.connected_components(sides, directed=False)
    flux = ((points - points.mean(axis=0)) * normals).sum(axis=1) * distances[:, -1] ** (
        dimension - 1
    )
    outward = np.bincount(labels, np.r_[flux, -flux])[labels]
    keep = (outward[:count] > 0) | ((outward[:count] == 0) & (labels[:count] < labels[count:]))
    return np.where(keep[:, None], normals, -normals)[copies.ravel()]


def _agreement(points: Array, normals: Array, first: Array, second: Array) -> Array:
    """The dot product of two normals, less their parts along the step between their points.

    So the two faces of a thin wall, whose normals are parallel to that step, have no say.
    """
    step = points.take(second, axis=0) - points.take(first, axis=0)
    ours, theirs = normals.take(first, axis=0), normals.take(second, axis=0)
    dot = partial(np.einsum, "ij,ij->i")
    return dot(ours, theirs) - dot(ours, step) * dot(theirs, step) / dot(step, step)
