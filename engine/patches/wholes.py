"""The patches that need a part in full view: its whole outer ring, and its holes together."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel, step
from shapestream.engine.outlines.scene import PINHOLE
from shapestream.engine.patches.corners import peaks
from shapestream.engine.patches.frames import into_frame, measure, orient, root, sample
from shapestream.engine.patches.keys import Kind

_POINTS = 96
_NEAR_TIE = 0.85
_WHOLE, _AROUND_HOLES, _HOLES = Kind.WHOLE.value, Kind.AROUND_HOLES.value, Kind.HOLES.value


@step
def _area_moments(ring: Array) -> tuple[float, float, float, float, float]:
    """The centroid and covariance of the area inside a ring."""
    area = mx = my = xx = xy = yy = 0.0
    x0, y0 = 0.0, 0.0
    for i in range(len(ring)):  # measured from the first point, the closing side has no area
        x1, y1 = float(ring[i, 0] - ring[0, 0]), float(ring[i, 1] - ring[0, 1])
        cross = (x0 * y1 - x1 * y0) / 2
        area += cross
        mx += cross * (x0 + x1) / 3
        my += cross * (y0 + y1) / 3
        xx += cross * (x0 * x0 + x0 * x1 + x1 * x1) / 6
        yy += cross * (y0 * y0 + y0 * y1 + y1 * y1) / 6
        xy += cross * (2 * x0 * y0 + x0 * y1 + x1 * y0 + 2 * x1 * y1) / 12
        x0, y0 = x1, y1
    mx, my = mx / area, my / area
    spread = xx / area - mx * mx, xy / area - mx * my, yy / area - my * my
    return ring[0, 0] + mx, ring[0, 1] + my, spread[0], spread[1], spread[2]


@step
def _farthest(
    path: Array, x: float, y: float, a: float, b: float, d: float, radii: Array, found: Array
) -> int:
    """The peaks of the distance from (x, y), once the root [[a, b], [b, d]] is undone."""
    largest = 0.0
    for i in range(len(path)):
        u, v = path[i, 0] - x, path[i, 1] - y
        radii[i] = math.sqrt((d * u - b * v) ** 2 + (a * v - b * u) ** 2)
        largest = max(largest, radii[i])
    found[0, 0] = 0
    return max(peaks(radii[: len(path)], len(path) // 40, _NEAR_TIE * largest, found), 1)


@step
def _holes_into_frame(holes: Array, frame: Array, curve: Array) -> None:
    scale = 1 / (frame[0, 0] * frame[1, 1] - frame[0, 1] * frame[1, 0])
    for k in range(_POINTS):
        point = holes[k * len(holes) // _POINTS]
        x, y = point[0] - frame[0, 2], point[1] - frame[1, 2]
        curve[0, k] = scale * (frame[1, 1] * x - frame[0, 1] * y)
        curve[1, k] = scale * (frame[0, 0] * y - frame[1, 0] * x)
        nx = frame[0, 0] * point[2] + frame[1, 0] * point[3]
        ny = frame[0, 1] * point[2] + frame[1, 1] * point[3]
        norm = math.sqrt(nx * nx + ny * ny) + 1e-12
        curve[2, k], curve[3, k] = nx / norm, ny / norm


@kernel
def whole_frames(
    points: Array, smoothed: Array, starts: Array, firsts: Array, blobs: Array, query: bool
) -> tuple[Array, Array, Array, Array]:
    """Curves, frames, kinds and first points, for blobs whose rings begin at `firsts`.

    A frame centers the blob's area, scales or whitens it, and puts a farthest point on the y axis.
    The catalog keeps one for every near tie, so that a query can make do with two.
    """
    most = 2 if query else 8
    room, total = (4 if query else 2) * most * len(blobs), 0
    curves, frames = np.empty((room, 4, _POINTS), np.float32), np.empty((room, 2, 3))
    kinds, owners = np.empty(room, np.int8), np.empty(room, np.int32)
    path, sides = np.empty((2, 3 * _POINTS + 1), np.float32), np.empty(3 * _POINTS, np.float32)
    radii, anchors = np.empty(len(points), np.float32), np.empty((most + 1, 2))
    for blob in blobs:
        first, middle, end = (
            starts[firsts[blob]],
            starts[firsts[blob] + 1],
            starts[firsts[blob + 1]],
        )
        x, y, xx, xy, yy = _area_moments(smoothed[first:middle])
        if not (xx * yy > xy * xy and xx < math.inf):  # a ring with no area
            continue
        holed = False
        for ring_place in range(firsts[blob] + 1, firsts[blob + 1]):
            holed |= starts[ring_place + 1] - starts[ring_place] >= PINHOLE
        for kind in range(_WHOLE, _HOLES + 1):
            # Shadow or glare may have filled a query's holes, or given it some.
            if not ((kind >= _AROUND_HOLES) == holed or (query and kind != _HOLES)):
                continue
            a, b, d = root(xx, xy, yy, kind != _WHOLE)
            a, b, d = 1.5 * a, 1.5 * b, 1.5 * d  # about as wide as a unit circle
            ring = points[middle:end] if kind == _HOLES else smoothed[first:middle]
            for anchor in anchors[: _farthest(ring, x, y, a, b, d, radii, anchors), 0]:
                frame = frames[total]
                sample(ring, anchor, anchor + len(ring), path)
                orient(frame, a, b, d, path[0, 0] - x, path[1, 0] - y)
                for axis in range(2):
                    frame[axis, 0], frame[axis, 1] = -frame[axis, 1], frame[axis, 0]
                frame[0, 2], frame[1, 2] = x, y
                if kind == _HOLES:
                    _holes_into_frame(ring, frame, curves[total])
                else:
                    measure(path, a, b, d, sides)
                    into_frame(path, sides, frame, curves[total])
                kinds[total], owners[total] = kind, first
                total += 1
    return curves[:total], frames[:total], kinds[:total], owners[:total]
