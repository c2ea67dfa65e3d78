"""A region without its pose: moments to index it by, and a bitmap to compare areas with.

A region is given by the directed segments (x0, y0, x1, y1) of its boundary, in any order. So a
polygon, a patch of pixels and a group of patches are all described by the same code.
"""

import math
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel

GRID = 64
_CELLS = GRID / 4.6  # in a radius of gyration; a thin rod reaches 1.73 of them each way
_ORDER = 5
POWERS = np.array([(n - j, j) for n in range(2, _ORDER + 1) for j in range(n + 1)])
"""The powers of x and y in each moment."""


class Silhouettes(NamedTuple):
    """A batch of regions, each in its own frame: centered, upright and of unit gyration radius."""

    frames: Array
    """(n, 2, 3): that frame to the coordinates of the segments. It may mirror."""
    moments: Array
    """(n, len(POWERS) + 1): normalized central moments, and last the area, in that frame."""
    bitmaps: Array
    """(n, GRID) uint64: a word for each row."""


def describe(segments: Array, starts: Array) -> Silhouettes:
    """Region i has segments[starts[i] : starts[i + 1]]."""
    count = len(starts) - 1
    found = Silhouettes(
        np.empty((count, 2, 3)),
        np.empty((count, len(POWERS) + 1)),
        np.empty((count, GRID), np.uint64),
    )
    _describe(np.ascontiguousarray(segments, float), starts, POWERS, *found)
    return found


def describe_polygons(polygons: Array) -> Silhouettes:
    """The silhouettes of (n, corners, 2) polygons."""
    return describe(
        sides(polygons).reshape(-1, 4), np.arange(len(polygons) + 1) * polygons.shape[1]
    )


def sides(polygons: Array) -> Array:
    return np.concatenate([polygons, np.roll(polygons, -1, axis=-2)], axis=-1)


def area_costs(regions: Silhouettes, polygons: Array) -> Array:
    """E_area of each region against its polygon: both areas over the shared area squared."""
    drawn = np.empty_like(regions.bitmaps)
    _draw_each(sides(polygons), regions.frames, drawn)
    region, model, shared = (
        np.bitwise_count(bits).sum(axis=1) + 1.0
        for bits in (regions.bitmaps, drawn, regions.bitmaps & drawn)
    )
    return region * model / shared**2


@kernel
def _describe(
    segments: Array, starts: Array, powers: Array, frames: Array, moments: Array, bitmaps: Array
) -> None:
    sums = np.empty((_ORDER + 1, _ORDER + 1))
    for i in range(len(frames)):
        own, frame = segments[starts[i] : starts[i + 1]], frames[i]
        _principal_frame(own, frame)
        _integrate(own, frame, sums)
        # Of the four ways to flip the frame, take the one in which skew is most positive.
        area = sums[0, 0]
        sx, sy = math.sqrt(abs(sums[2, 0] / area)), math.sqrt(abs(sums[0, 2] / area))
        taper = (sums[1, 2] / (sx * sy * sy) - 0.5 * sums[3, 0] / (sx * sx * sx)) / area
        bend = (sums[2, 1] / (sx * sx * sy) - 0.5 * sums[0, 3] / (sy * sy * sy)) / area
        twist = 0.5 * (sums[3, 1] / (sx * sx) - sums[1, 3] / (sy * sy)) / (sx * sy * area)
        best, flip_x, flip_y = -math.inf, 1.0, 1.0
        for fx in (1.0, -1.0):
            for fy in (1.0, -1.0):
                skew = fx * taper + fy * bend + fx * fy * twist
                if skew > best:
                    best, flip_x, flip_y = skew, fx, fy
        for row in range(2):
            frame[row, 0] *= flip_x
            frame[row, 1] *= flip_y
        for k in range(len(powers)):
            a, b = powers[k, 0], powers[k, 1]
            sign = (flip_x if a % 2 else 1.0) * (flip_y if b % 2 else 1.0)
            moments[i, k] = sign * sums[a, b] / area
        moments[i, len(powers)] = abs(area)
        draw(own, frame, bitmaps[i])


@kernel
def _principal_frame(segments: Array, frame: Array) -> None:
    area = sx = sy = sxx = sxy = syy = 0.0
    ox, oy = segments[0, 0], segments[0, 1]
    for s in range(len(segments)):
        x0, y0 = segments[s, 0] - ox, segments[s, 1] - oy
        x1, y1 = segments[s, 2] - ox, segments[s, 3] - oy
        cross = x0 * y1 - x1 * y0
        area += cross / 2
        sx += cross * (x0 + x1) / 6
        sy += cross * (y0 + y1) / 6
        sxx += cross * (x0 * x0 + x0 * x1 + x1 * x1) / 12
        syy += cross * (y0 * y0 + y0 * y1 + y1 * y1) / 12
        sxy += cross * (2 * x0 * y0 + x0 * y1 + x1 * y0 + 2 * x1 * y1) / 24
    cx, cy = sx / area, sy / area
    xx, xy, yy = sxx / area - cx * cx, sxy / area - cx * cy, syy / area - cy * cy
    angle, radius = 0.5 * math.atan2(2 * xy, xx - yy), math.sqrt(abs(xx + yy))
    frame[0, 0] = frame[1, 1] = radius * math.cos(angle)
    frame[1, 0] = radius * math.sin(angle)
    frame[0, 1] = -frame[1, 0]
    frame[0, 2], frame[1, 2] = ox + cx, oy + cy


@kernel
def _into(frame: Array, x: float, y: float) -> tuple[float, float]:
    x, y = x - frame[0, 2], y - frame[1, 2]
    shrink = 1 / (frame[0, 0] * frame[0, 0] + frame[1, 0] * frame[1, 0])
    return (frame[0, 0] * x + frame[1, 0] * y) * shrink, (
        frame[0, 1] * x + frame[1, 1] * y
    ) * shrink


@kernel
def _integrate(segments: Array, frame: Array, sums: Array) -> None:
    """sums[a, b] = the integral of x^a y^b, by Green's theorem at the segments' midpoints."""
    for a in range(_ORDER + 1):
        for b in range(_ORDER + 1):
            sums[a, b] = 0
    for s in range(len(segments)):
        x0, y0 = _into(frame, segments[s, 0], segments[s, 1])
        x1, y1 = _into(frame, segments[s, 2], segments[s, 3])
        x, y, along = (x0 + x1) / 2, (y0 + y1) / 2, x0 * y1 - x1 * y0
        for a in range(_ORDER + 1):
            term = along
            for b in range(_ORDER + 1 - a):
                sums[a, b] += term
                term *= y
            along *= x
    for a in range(_ORDER + 1):
        for b in range(_ORDER + 1):
            sums[a, b] /= a + b + 2


@kernel
def draw(segments: Array, frame: Array, bitmap: Array) -> None:
    """Even-odd fill: a segment that crosses a row flips all the bits to its right."""
    for row in range(GRID):
        bitmap[row] = 0
    middle = GRID / 2 - 0.4999  # not quite a half, so that no symmetric corner lies on a row
    for s in range(len(segments)):
        x0, y0 = _into(frame, segments[s, 0], segments[s, 1])
        x1, y1 = _into(frame, segments[s, 2], segments[s, 3])
        top, bottom = min(y0, y1) * _CELLS + middle, max(y0, y1) * _CELLS + middle
        for row in range(max(0, math.ceil(top)), min(GRID, math.ceil(bottom))):
            x = x0 + ((row - middle) / _CELLS - y0) * (x1 - x0) / (y1 - y0)
            column = max(0, math.ceil(x * _CELLS + middle))
            if column < GRID:
                bitmap[row] ^= ~np.uint64(0) << np.uint64(column)


@kernel
def _draw_each(polygons: Array, frames: Array, bitmaps: Array) -> None:
    for i in range(len(frames)):
        draw(polygons[i], frames[i], bitmaps[i])
