"""How many turns of a shape look the same."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel, step

_HIGHEST_ORDER = 120
_TOLERANCE = 0.006  # of the shape's size


@step
def _maps_to_itself(points: Array, outer: int, angle: float, tolerance: float) -> bool:
    """Whether each point, turned about the origin, lands on the outline."""
    cos, sin = math.cos(angle), math.sin(angle)
    step = math.hypot(points[1, 0] - points[0, 0], points[1, 1] - points[0, 1])
    near = int(outer * angle / (2 * math.pi))
    for i in range(len(points)):
        x, y = cos * points[i, 0] - sin * points[i, 1], sin * points[i, 0] + cos * points[i, 1]
        # The image of a point is nearly always next to that of the last, so look there first.
        for _ in range(len(points)):
            dx, dy = x - points[near, 0], y - points[near, 1]
            across = dx * points[near, 2] + dy * points[near, 3]
            if abs(across) < tolerance and dx * dx + dy * dy < tolerance**2 + step**2:
                break
            near = near + 1 if near + 1 < len(points) else 0
        else:
            return False
    return True


@step
def _order(points: Array, outer: int, size: float) -> int:
    """`outer` is the number of points in the blob's outer ring."""
    tolerance = _TOLERANCE * size
    # A turn that maps the shape to itself also maps its farthest point to one as far.
    farthest, reach = 0, 0.0
    for i in range(outer):
        radius = math.hypot(points[i, 0], points[i, 1])
        if radius > reach:
            farthest, reach = i, radius
    if _maps_to_itself(points, outer, 1.0, tolerance) and _maps_to_itself(
        points, outer, math.sqrt(2), tolerance
    ):
        return 0
    for order in range(min(_HIGHEST_ORDER, outer // 4), 1, -1):
        plausible = True
        for turn in range(1, order):
            i = (farthest + turn * outer // order) % outer
            if math.hypot(points[i, 0], points[i, 1]) < reach - 4 * tolerance:
                plausible = False
                break
        # A small turn moves any round shape little, so a large one must hold too.
        if (
            plausible
            and _maps_to_itself(points, outer, 2 * math.pi / order, tolerance)
            and _maps_to_itself(points, outer, 2 * math.pi * (order // 2) / order, tolerance)
            and _maps_to_itself(points, outer, 2 * math.pi * (order // 3) / order, tolerance)
        ):
            return order
    return 1


@kernel
def rotational_symmetries(points: Array, starts: Array, blobs: Array, sizes: Array) -> Array:
    """The order of each of a scene's blobs about the origin; 0 if any turn will do."""
    orders = np.empty(len(sizes), np.int64)
    for blob in range(len(sizes)):
        first, middle, end = starts[blobs[blob]], starts[blobs[blob] + 1], starts[blobs[blob + 1]]
        orders[blob] = _order(points[first:end], middle - first, sizes[blob])
    return orders
