"""Careful segmentations, for pictures that are not flat colors on a plain background.

What counts as standing out from the background is a matter of degree, so there are several
readings, and verification chooses among them.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, kernel
from shapestream.engine.outlines.surfaces import border, carried_on, disc, find_surfaces
from shapestream.engine.outlines.trace import trace_rings

SIDE = 900
"""Photos are read at no more than this size."""


class Reading(NamedTuple):
    level: float
    """The contrast at which an object begins, as a share of the objects' typical contrast."""
    shadow: float
    """How much it counts to be the background's color, only darker."""
    bridge: int
    """The radius of the gaps that are closed, such as those left by glare."""
    holes: bool = True
    flooded: bool = False
    """Whether the outline then moves out, to the strongest edge short of the sure background."""


READINGS = (
    Reading(0.2, 0.45, 2),
    Reading(0.3, 0.3, 2, flooded=True),
    Reading(0.08, 0.8, 3, holes=False),
    Reading(0.4, 0.2, 1),
)
"""The likeliest first."""

_HALFWAY = np.array([[[0, 127.5]]], np.float32)
_ONE_CELL = 16


class Photo:
    """What the readings of one picture have in common. It keeps only the box around the objects."""

    def __init__(self, pixels: Array) -> None:
        colors = cv2.GaussianBlur(pixels, (5, 5), 0.8).reshape(pixels.shape)
        slope = _slope(colors)
        grain, steepest = np.quantile(slope[::4, ::4], (0.4, 0.998)).tolist()
        self.steep, self.floor = max(3.5 * grain, 0.05 * steepest, 1.2), 7 + 3 * grain
        labels, chosen, ignored, self.on_sheet = find_surfaces(colors, slope < self.steep)

        box = _box(~(chosen[labels] | ignored))
        self.corner = (box[1].start, box[0].start)
        whole: tuple[Array, ...] = (colors, slope, ignored, labels)
        self.colors, self.slope, self.ignored, labels = (each[box].copy() for each in whole)
        self.background = carried_on(self.colors, chosen[labels])
        # A smooth region of about the background's color is the background, seen through a hole.
        contrast = self._contrast(0.45)
        areas = np.bincount(labels.ravel(), minlength=len(chosen))
        means = np.bincount(labels.ravel(), contrast.ravel(), len(chosen)) / (areas + 1e-9)
        level = max(self._level(contrast, 0.2), 0.12 * float(self.background[::8, ::8].mean()))
        through = (means < level) & (areas > 60) & ~chosen
        through[0] = False
        self.support = (chosen | through)[labels]
        if through.any():
            self.background = carried_on(self.colors, self.support)

    def rings(self, reading: Reading) -> tuple[Array, Array]:
        """Points and starts, as `trace_rings` gives them."""
        soft = cv2.GaussianBlur(self._mask(reading) * 255, (5, 5), 1)
        points, starts = trace_rings(soft[..., None], _HALFWAY, _ONE_CELL, 3)
        _snap(points, starts, self.slope)
        points[:, :2] += self.corner
        return points, starts

    def _mask(self, reading: Reading) -> Array:
        contrast = self._contrast(reading.shadow)
        level = self._level(contrast, reading.level)
        mask = (contrast > level).view(np.uint8)
        if reading.flooded:
            mask = self._flooded(mask)
        else:
            # Texture gives away a part of the background's color. The blurred edge is taken back.
            rough = (self.slope > max(0.25 * level, 1.5 * self.steep)) & ~self.ignored
            mask = np.maximum(
                mask, cv2.erode(_closed(rough.view(np.uint8), reading.bridge), disc(2))
            )
        plain = (self.slope < 3 * self.steep) & (self._contrast(0.3) < level) & reading.holes
        mask = _filled(_closed(mask, reading.bridge), plain)
        return _without_slivers(mask, self.ignored) if self.on_sheet else mask

    def _flooded(self, cores: Array) -> Array:
        markers = (self.support | self.ignored).astype(np.int32)
        markers[cv2.erode(cores, disc(1)) > 0] = 2
        colors = np.broadcast_to(self.colors, (*markers.shape, 3))
        # OpenCV's watershed overwrites the outermost pixels.
        padded = (
            cv2.copyMakeBorder(each, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for each in (colors, markers)
        )
        return (cv2.watershed(*padded)[1:-1, 1:-1] != 1).view(np.uint8)

    def _contrast(self, shadow: float) -> Array:
        contrast = _contrast(self.colors, self.background, shadow)
        contrast[self.ignored] = 0
        return contrast

    def _level(self, contrast: Array, share: float) -> float:
        sample = contrast[::3, ::3]
        standing_out = sample[sample > 2 * self.floor]
        typical = float(np.quantile(standing_out, 0.7)) if standing_out.size else 0.0
        return max(self.floor, share * typical)


def _box(unexplained: Array) -> tuple[slice, slice]:
    """Around all that is thicker than a speck, with a margin of background."""
    x, y, width, height = cv2.boundingRect(cv2.erode(unexplained.view(np.uint8), disc(4)))
    if not width:
        return slice(0, None), slice(0, None)
    margin = 24 + max(width, height) // 8
    return slice(max(y - margin, 0), y + height + margin), slice(
        max(x - margin, 0), x + width + margin
    )


def _closed(mask: Array, radius: int) -> Array:
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disc(radius))


def _filled(mask: Array, plain: Array) -> Array:
    """Fill the holes that do not show the background."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(1 - mask, connectivity=4)
    showing = np.bincount(labels[plain], minlength=count)
    rim = 5 * (stats[:, cv2.CC_STAT_WIDTH] + stats[:, cv2.CC_STAT_HEIGHT])
    is_open = (showing > 12) & (showing > 0.7 * (stats[:, cv2.CC_STAT_AREA] - rim))
    is_open[border(labels)] = True
    is_open[0] = False
    return (~is_open)[labels.view(np.int32)].view(np.uint8)


def _without_slivers(mask: Array, surround: Array) -> Array:
    """Drop what lies along a sheet's edge: its shadow, or the table where it curls."""
    count, labels = cv2.connectedComponents(mask)
    near = cv2.dilate(surround.view(np.uint8), np.ones((25, 25), np.uint8)).view(bool)
    inside = mask.view(bool)
    along, areas = (
        np.bincount(labels[where], minlength=count) for where in (near & inside, inside)
    )
    return (along < 0.5 * areas)[labels.view(np.int32)].view(np.uint8)


@kernel
def _slope(colors: Array) -> Array:
    """How fast the color changes at each pixel, in gray levels a pixel."""
    height, width, channels = colors.shape
    slope = np.empty((height, width), np.float32)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            squares = f32(0)
            for c in range(channels):
                across = f32(colors[y, right, c]) - f32(colors[y, left, c])
                down = f32(colors[below, x, c]) - f32(colors[above, x, c])
                squares += across * across + down * down
            slope[y, x] = math.sqrt(squares / (4 * channels))
    return slope


@kernel
def _contrast(colors: Array, background: Array, shadow: float) -> Array:
    """Distance from the background in gray levels, with mere darkening weighted by `shadow`."""
    height, width, channels = colors.shape
    contrast = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            squares = along = f32(0)
            norm = f32(1e-3)
            for c in range(channels):
                behind = f32(background[y, x, c])
                difference = f32(colors[y, x, c]) - behind
                squares += difference * difference
                along += difference * behind
                norm += behind * behind
            lightness = along * along / norm
            hue = max(squares - lightness, 0)
            weight = shadow * shadow if along < 0 else 1
            contrast[y, x] = math.sqrt((4 * hue + weight * lightness) / channels)
    return contrast


@kernel
def _snap(points: Array, starts: Array, slope: Array) -> None:
    """Move traced points along their normals, onto the steepest change of color nearby."""
    height, width = slope.shape
    for ring in range(len(starts) - 1):
        first, count = starts[ring], starts[ring + 1] - starts[ring]
        moves = np.zeros((count, 3))  # normal and distance
        for k in range(count):
            ahead, behind = first + (k + 3) % count, first + (k - 3) % count
            dx, dy = points[ahead, 0] - points[behind, 0], points[ahead, 1] - points[behind, 1]
            norm = math.hypot(dx, dy) + 1e-9
            moves[k, 0], moves[k, 1] = dy / norm, -dx / norm
            total = moment = 0.0
            for step in range(-7, 4):  # a low threshold errs outward, so look farther in
                x = min(max(points[first + k, 0] + step / 2 * moves[k, 0], 0), width - 1.001)
                y = min(max(points[first + k, 1] + step / 2 * moves[k, 1], 0), height - 1.001)
                i, j, u, v = int(y), int(x), x % 1, y % 1
                value = (1 - v) * ((1 - u) * slope[i, j] + u * slope[i, j + 1])
                value += v * ((1 - u) * slope[i + 1, j] + u * slope[i + 1, j + 1])
                total += value**6
                moment += value**6 * step / 2
            moves[k, 2] = points[first + k, 2] * moment / (total + 1e-9)
        for k in range(count):
            distance = 0.0
            for near in range(k - 2, k + 3):
                distance += moves[near % count, 2] / 5
            points[first + k, 0] += distance * moves[k, 0]
            points[first + k, 1] += distance * moves[k, 1]
