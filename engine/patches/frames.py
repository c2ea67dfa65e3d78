"""Each patch in a frame of its own, where its polynomial no longer depends on the pose.

The patch is normalized before it is fitted, as 3L's offset curves do not commute with affine maps.
A frame is a (2, 3) matrix from the patch's coordinates to the ring's. Mirroring a patch negates x.
"""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, inlined, kernel, unsigned

PATCH_POINTS = 32
_DENSE = 48
_OVERHANG = 0.1
"""A rigid patch runs on past each end by this share, so that its key holds both corners' angles."""


@inlined
def sample(ring: Array, start: float, end: float, out: Array) -> None:
    """Fill (2, n) with points evenly spaced from one position on a closed ring to another."""
    count, step = len(ring), (end - start) / (out.shape[1] - 1)
    position = start % count
    for k in range(out.shape[1]):
        if position >= count:
            position -= count
        whole = int(position)
        i, after = unsigned(whole), unsigned(whole + 1 if whole + 1 < count else 0)
        share = f32(position - whole)
        out[0, k] = ring[i, 0] + share * (ring[after, 0] - ring[i, 0])
        out[1, k] = ring[i, 1] + share * (ring[after, 1] - ring[i, 1])
        position += step


@inlined
def root(xx: float, xy: float, yy: float, affine: bool) -> tuple[float, float, float]:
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
def orient(frame: Array, a: float, b: float, d: float, dx: float, dy: float) -> None:
    """Set the linear part to the root [[a, b], [b, d]], turned so that x runs along (dx, dy)."""
    cos, sin = d * dx - b * dy, a * dy - b * dx
    norm = math.sqrt(cos * cos + sin * sin)
    cos, sin = (cos / norm, sin / norm) if norm > 0 else (1.0, 0.0)
    frame[0, 0], frame[0, 1] = a * cos + b * sin, b * cos - a * sin
    frame[1, 0], frame[1, 1] = b * cos + d * sin, d * cos - b * sin


@inlined
def measure(path: Array, a: float, b: float, d: float, sides: Array) -> None:
    """Each side's length once the root is undone, up to a common factor."""
    a, b, d = f32(a), f32(b), f32(d)
    for k in range(len(sides)):
        dx, dy = path[0, k + 1] - path[0, k], path[1, k + 1] - path[1, k]
        sides[k] = math.sqrt((d * dx - b * dy) ** 2 + (a * dy - b * dx) ** 2) + f32(1e-12)


@inlined
def into_frame(path: Array, sides: Array, frame: Array, curve: Array) -> None:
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
def patch_frames(
    points: Array, starts: Array, spans: Array, affine: bool
) -> tuple[Array, Array, Array]:
    """Curves (spans, 4, n), frames, and the point halfway along each span.

    Each is centered, scaled or whitened, and turned so that x runs from its start to its end.
    """
    curves = np.empty((len(spans), 4, PATCH_POINTS), np.float32)
    frames, middles = np.empty((len(spans), 2, 3)), np.empty(len(spans), np.int32)
    path, sides = np.empty((2, _DENSE + 1), np.float32), np.empty(_DENSE, np.float32)
    for patch in range(len(spans)):
        first, start, end = starts[int(spans[patch, 0])], spans[patch, 1], spans[patch, 2]
        ring = points[first : starts[int(spans[patch, 0]) + 1]]
        middles[patch] = first + int((start + end) / 2) % len(ring)
        overhang = 0.0 if affine else _OVERHANG * (end - start)
        sample(ring, start - overhang, end + overhang, path)
        origin_x, origin_y = path[0, 0], path[1, 0]
        a, b, d = 1.0, 0.0, 1.0
        for _ in range(4 if affine else 1):  # whitening changes arc length, and so the covariance
            measure(path, a, b, d, sides)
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
            a, b, d = root(spread[0], spread[1], spread[2], affine)
        frame = frames[patch]
        frame[0, 2], frame[1, 2] = origin_x + mx, origin_y + my
        orient(frame, a, b, d, path[0, -1] - origin_x, path[1, -1] - origin_y)
        into_frame(path, sides, frame, curves[patch])
    return curves, frames, middles
