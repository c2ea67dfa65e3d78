"""Whether two posed models show the same outline."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.model import IN_PINHOLE
from shapestream.engine.kernel import f32, i32, i64, kernel, step

_PROBES = 48


@step
def _pose(model: Array, pose: Array, out: Array) -> int:
    """Returns how many points there are, without those of pinholes."""
    count = 0
    for i in range(len(model)):
        u, v = model[i, 0], model[i, 1]
        depth = 1 / (pose[2, 0] * u + pose[2, 1] * v + pose[2, 2])
        for axis in range(2):
            out[axis, count] = (pose[axis, 0] * u + pose[axis, 1] * v + pose[axis, 2]) * depth
        count += not model[i, 2] & IN_PINHOLE
    return count


@step
def _follows(points: Array, length: int, path: Array, count: int, limit: float) -> bool:
    """Whether `length` points lie within `limit` of a path of `count`, on average."""
    stride = length // _PROBES + 1
    allowance = limit * math.ceil(length / stride)
    for i in range(0, length, stride):
        x, y = points[0, i], points[1, i]
        least = i64(1) << 62  # the squared distance, then the place: a minimum that vectorizes
        for j in range(count):
            squares = min((path[0, j] - x) ** 2 + (path[1, j] - y) ** 2, f32(1e6))
            least = min(least, i64(i32(squares * f32(256))) << 20 | j)
        nearest, distance = least & (1 << 20) - 1, math.inf
        ux, uy = x - path[0, nearest], y - path[1, nearest]
        for j in ((nearest - 1) % count, (nearest + 1) % count):
            dx, dy = path[0, j] - path[0, nearest], path[1, j] - path[1, nearest]
            share = min(max((ux * dx + uy * dy) / (dx * dx + dy * dy + 1e-12), 0), 1)
            distance = min(distance, math.sqrt((ux - share * dx) ** 2 + (uy - share * dy) ** 2))
        allowance -= distance
        if allowance < 0:
            return False
    return True


@kernel
def coincide(
    first: Array, first_pose: Array, second: Array, second_pose: Array, limit: float
) -> bool:
    """Whether each model's points lie within `limit` of the other's outline, on average."""
    ours, theirs = np.empty((2, len(first)), np.float32), np.empty((2, len(second)), np.float32)
    n, m = _pose(first, first_pose, ours), _pose(second, second_pose, theirs)
    return _follows(ours, n, theirs, m, limit) and _follows(theirs, m, ours, n, limit)
