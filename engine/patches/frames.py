"""Each patch in a frame of its own, where its polynomial no longer depends on the pose.

The patch is normalized before it is fitted, as 3L's offset curves do not commute with affine maps.
A frame is a (2, 3) matrix from the patch's coordinates to the ring's. Mirroring a patch negates x.
"""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, inlined, kernel

PATCH_POINTS = 32
WHOLE_POINTS = 96
_DENSE = 48
_OVERHANG = 0.1
"""A rigid patch runs on past each end by this share, so that its key holds both corners' angles."""


@inlined
def _sample(ring: Array, start: float, end: float, out: Array) -> None:
    """Fill (2, n) with points evenly spaced from one position on a closed ring to another."""
    count, step = len(ring), (end - start) / (out.shape[1] - 1)
    position = start % count
    for k in range(out.shape[1]):
        if position >= count:
            position -= count
        i = int(position)
        after, share = i + 1 if i + 1 < count else 0, f32(position - i)
        out[0, k] = ring[i, 0] + share * (ring[after, 0] - ring[i, 0])
        out[1, k] = ring[i, 1] + share * (ring[after, 1] - ring[i, 1])
        position += step


@inlined
def _root(xx: float, xy: float, yy: float, affine: bool) -> tuple[float, float, float]:
    """The symmetric square root of a covariance; of its isotropic part, if not affine."""
    if not affine:
        spread = math.sqrt((xx + yy) / 2) + 1e-12
        return spread, 0.0, spread
    floor = 1e-3 * (xx + yy) + 1e-20  # a straight patch has no width to stretch
    xx, yy = xx + floor, yy + floor
    determinant = math.sqrt(xx * yy - xy * xy)
    norm = math.sqrt(xx + yy + 2 * determinant)
    return (xx + determinant) / norm, xy / norm, (yy + determinant) / norm


@inlined
def _orient(frame: Array, a: float, b: float, d: float, dx: float, dy: float) -> None:
    """Set the linear part to the root [[a, b], [b, d]], turned so that x runs along (dx, dy)."""
    cos, sin = d * dx - b * dy, a * dy - b * dx
    norm = math.sqrt(cos * cos + sin * sin)
    cos, sin = (cos / norm, sin / norm) if norm > 0 else (1.0, 0.0)
    frame[0, 0], frame[0, 1] = a * cos + b * sin, b * cos - a * sin
    frame[1, 0], frame[1, 1] = b * cos + d * sin, d * cos - b * sin


@inlined
def _measure(path: Array, a: float, b: float, d: float, sides: Array) -> None:
    """Each side's length once the root is undone, up to a common factor."""
    a, b, d = f32(a), f32(b), f32(d)
    for k in range(len(sides)):
        dx, dy = path[0, k + 1] - path[0, k], path[1, k + 1] - path[1, k]
        sides[k] = math.sqrt((d * dx - b * dy) ** 2 + (a * dy - b * dx) ** 2) + f32(1e-12)


@inlined
def _into_frame(path: Array, sides: Array, frame: Array, curve: Array) -> None:
    """Fill (4, n) with points evenly spaced by `sides`, in the frame, and their unit normals."""
    total = 0.0
    for k in range(len(sides)):
        total += sides[k]
    count = curve.shape[1]
    scale = 1 / (frame[0, 0] * frame[1, 1] - frame[0, 1] * frame[1, 0])
    k, along = 0, 0.0
    for point in range(count):
        while along > sides[k] and k + 1 < len(sides):
            along -= sides[k]
            k += 1
        share = along / sides[k]
        x = path[0, k] + share * (path[0, k + 1] - path[0, k]) - frame[0, 2]
        y = path[1, k] + share * (path[1, k + 1] - path[1, k]) - frame[1, 2]
        curve[0, point] = scale * (frame[1, 1] * x - frame[0, 1] * y)
        curve[1, point] = scale * (frame[0, 0] * y - frame[1, 0] * x)
        along += total / (count - 1)
    for point in range(count):
        before, after = max(point - 1, 0), min(point + 1, count - 1)
        dx, dy = curve[0, after] - curve[0, before], curve[1, after] - curve[1, before]
        norm = math.sqrt(dx * dx + dy * dy) + f32(1e-12)
        curve[2, point], curve[3, point] = dy / norm, -dx / norm


@kernel
def patch_frames(ring: Array, spans: Array, affine: bool) -> tuple[Array, Array]:
    """Curves (patches, 4, n) and frames of the (start, end) spans of a ring.

    Each is centered, scaled or whitened, and turned so that x runs from its start to its end.
    """
    curves = np.empty((len(spans), 4, PATCH_POINTS), np.float32)
    frames = np.empty((len(spans), 2, 3))
    path, sides = np.empty((2, _DENSE + 1), np.float32), np.empty(_DENSE, np.float32)
    for patch in range(len(spans)):
        start, end = spans[patch, 0], spans[patch, 1]
        overhang = 0.0 if affine else _OVERHANG * (end - start)
        _sample(ring, start - overhang, end + overhang, path)
        origin_x, origin_y = path[0, 0], path[1, 0]
        a, b, d = 1.0, 0.0, 1.0
        for _ in range(4 if affine else 1):  # whitening changes arc length, and so the covariance
            _measure(path, a, b, d, sides)
            total = mx = my = xx = xy = yy = f32(0)
            for k in range(_DENSE):
                x = (path[0, k] + path[0, k + 1]) * f32(0.5) - origin_x
                y = (path[1, k] + path[1, k + 1]) * f32(0.5) - origin_y
                total += sides[k]
                mx += sides[k] * x
                my += sides[k] * y
                xx += sides[k] * x * x
                xy += sides[k] * x * y
                yy += sides[k] * y * y
            mx, my = mx / total, my / total
            spread = max(xx / total - mx * mx, 0), xy / total - mx * my, max(yy / total - my**2, 0)
            a, b, d = _root(spread[0], spread[1], spread[2], affine)
        frame = frames[patch]
        frame[0, 2], frame[1, 2] = origin_x + mx, origin_y + my
        _orient(frame, a, b, d, path[0, -1] - origin_x, path[1, -1] - origin_y)
        _into_frame(path, sides, frame, curves[patch])
    return curves, frames


@kernel
def area_frame(ring: Array, affine: bool) -> Array:
    """The frame in which the area inside a ring is centered, and about as wide as a unit circle."""
    area = mx = my = xx = xy = yy = 0.0
    for i in range(len(ring)):
        x0, y0 = float(ring[i - 1, 0] - ring[0, 0]), float(ring[i - 1, 1] - ring[0, 1])
        x1, y1 = float(ring[i, 0] - ring[0, 0]), float(ring[i, 1] - ring[0, 1])
        cross = (x0 * y1 - x1 * y0) / 2
        area += cross
        mx += cross * (x0 + x1) / 3
        my += cross * (y0 + y1) / 3
        xx += cross * (x0 * x0 + x0 * x1 + x1 * x1) / 6
        yy += cross * (y0 * y0 + y0 * y1 + y1 * y1) / 6
        xy += cross * (2 * x0 * y0 + x0 * y1 + x1 * y0 + 2 * x1 * y1) / 12
    mx, my = mx / area, my / area
    a, b, d = _root(xx / area - mx * mx, xy / area - mx * my, yy / area - my * my, affine)
    frame = np.empty((2, 3))
    frame[0, 0], frame[0, 1], frame[0, 2] = 1.5 * a, 1.5 * b, ring[0, 0] + mx
    frame[1, 0], frame[1, 1], frame[1, 2] = 1.5 * b, 1.5 * d, ring[0, 1] + my
    return frame


@kernel
def radii(ring: Array, frame: Array) -> Array:
    """Each point's distance from a frame's origin, in that frame."""
    scale = 1 / (frame[0, 0] * frame[1, 1] - frame[0, 1] * frame[1, 0])
    result = np.empty(len(ring))
    for i in range(len(ring)):
        x, y = ring[i, 0] - frame[0, 2], ring[i, 1] - frame[1, 2]
        u, v = frame[1, 1] * x - frame[0, 1] * y, frame[0, 0] * y - frame[1, 0] * x
        result[i] = scale * math.sqrt(u * u + v * v)
    return result


@kernel
def whole_frames(ring: Array, base: Array, anchors: Array) -> tuple[Array, Array]:
    """Curves and frames of a whole ring: `base`, turned so that each anchor is on the y axis."""
    curves = np.empty((len(anchors), 4, WHOLE_POINTS), np.float32)
    frames = np.empty((len(anchors), 2, 3))
    path = np.empty((2, 3 * WHOLE_POINTS + 1), np.float32)
    sides = np.empty(3 * WHOLE_POINTS, np.float32)
    a, b, d = base[0, 0], base[0, 1], base[1, 1]
    for place in range(len(anchors)):
        _sample(ring, anchors[place, 0], anchors[place, 0] + len(ring), path)
        _measure(path, a, b, d, sides)
        frame = frames[place]
        _orient(frame, a, b, d, path[0, 0] - base[0, 2], path[1, 0] - base[1, 2])
        for axis in range(2):
            frame[axis, 0], frame[axis, 1] = -frame[axis, 1], frame[axis, 0]
            frame[axis, 2] = base[axis, 2]
        _into_frame(path, sides, frame, curves[place])
    return curves, frames
