"""Careful segmentations, for pictures that are not flat colors on a plain background.

The background is whatever is large and smooth, so light, vignetting and soft shadows are part of
it, and it is carried on under the objects. What counts as standing out from it is a matter of
degree, so there are several readings, and verification chooses among them.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel

SIDE = 900
"""Photos are read at no more than this size."""


class Reading(NamedTuple):
    level: float
    """The contrast at which an object begins, as a share of the objects' typical contrast."""
    shadow: float
    """How much it counts to be the background's color, only darker."""
    bridge: int
    """The radius of the gaps that are closed, such as those left by glare."""
    holes: bool


READINGS = (Reading(0.2, 0.45, 2, True), Reading(0.08, 0.8, 3, False), Reading(0.4, 0.2, 1, True))


class Photo:
    """What the readings of one picture have in common."""

    def __init__(self, pixels: Array) -> None:
        self.colors = cv2.GaussianBlur(pixels.astype(np.float32), (5, 5), 0.8).reshape(pixels.shape)
        self.slope = _slope(self.colors)
        self.grain = float(np.quantile(self.slope[::4, ::4], 0.4))
        self.steep = max(3.5 * self.grain, 0.05 * float(np.quantile(self.slope[::2, ::2], 0.998)), 1)
        self.smooth = self.slope < self.steep
        support, self.seams, self.surround = _support(self.smooth)
        self.background = _carried_on(self.colors, support)

    def mask(self, reading: Reading) -> Array:
        """255 on objects."""
        contrast = _contrast(self.colors, self.background, reading.shadow)
        contrast[self.surround | self.seams] = 0
        floor = 7 + 3 * self.grain
        sample = contrast[::2, ::2]
        standing_out = sample[sample > 2 * floor]
        typical = float(np.quantile(standing_out, 0.7)) if standing_out.size else 0.0
        level = max(floor, reading.level * typical)
        # Texture gives away a part of the background's own color. The blurred edge is taken back.
        rough = (self.slope > max(0.25 * level, 1.5 * self.steep)) & ~(self.surround | self.seams)
        rough = cv2.erode(_closed(rough.view(np.uint8), reading.bridge), _disc(2))
        mask = _closed((contrast > level).view(np.uint8) | rough, reading.bridge)
        plain = self.smooth & (_contrast(self.colors, self.background, 0.45) < level)
        return _tidied(mask, plain if reading.holes else np.zeros_like(plain), self.surround)


def _disc(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def _closed(mask: Array, radius: int) -> Array:
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _disc(radius))


def _border(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _support(smooth: Array) -> tuple[Array, Array, Array]:
    """The background; the seams between its surfaces; and what surrounds it, if it is a sheet."""
    inner = cv2.erode(cv2.medianBlur(smooth.view(np.uint8), 3), _disc(3))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(inner, connectivity=4)
    nothing = np.zeros_like(smooth)
    if count == 1:
        return ~nothing, nothing, nothing
    areas = stats[:, cv2.CC_STAT_AREA] / smooth.size
    contact = np.bincount(_border(labels), minlength=count) / len(_border(labels))
    areas[0] = contact[0] = 0
    largest = int(areas.argmax())
    hull = cv2.convexHull(cv2.findNonZero((labels == largest).view(np.uint8)))
    within = cv2.fillConvexPoly(np.zeros(smooth.shape, np.uint8), hull, 1).view(bool)
    surfaces = np.flatnonzero((contact > 0.12) & (areas > 0.05) | (contact > 0.4))
    if contact[largest] < 0.6 and _is_sheet(hull, within, labels == largest):
        return labels == largest, nothing, ~within
    if not len(surfaces):
        surfaces = np.array([contact.argmax() if contact.any() else largest])
    near = sum(cv2.dilate((labels == each).view(np.uint8), _disc(9)) for each in surfaces)
    return np.isin(labels, surfaces), np.asarray(near) > 1, nothing


def _is_sheet(hull: Array, within: Array, region: Array) -> bool:
    """Whether a region is large, has a few straight sides, and has things lying well inside it."""
    corners = cv2.approxPolyDP(hull, 0.015 * cv2.arcLength(hull, True), True)
    straight = len(corners) <= 6 and cv2.contourArea(corners) > 0.94 * cv2.contourArea(hull)
    rings, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = cv2.contourArea(rings[0])
    holds = np.count_nonzero(region) < 0.997 * filled or within[_edge(within)].any()
    return straight and within.mean() > 0.15 and filled > 0.8 * cv2.contourArea(hull) and holds


def _edge(image: Array) -> Array:
    edge = np.ones(image.shape, bool)
    edge[1:-1, 1:-1] = False
    return edge


def _carried_on(colors: Array, support: Array) -> Array:
    """The colors of the support, blurred, and filled in elsewhere from ever coarser copies."""
    height, width, _ = colors.shape
    weighted = np.dstack([colors * support[..., None], support.astype(np.float32)])
    levels = [cv2.resize(weighted, (width // 4 + 1, height // 4 + 1), interpolation=cv2.INTER_AREA)]
    while max(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = levels[-1][..., :-1] / (levels[-1][..., -1:] + 1e-9)
    for level in reversed(levels[:-1]):
        coarser = cv2.resize(filled, level.shape[1::-1]).reshape(*level.shape[:2], -1)
        weight = level[..., -1:]
        trust = np.minimum(3 * weight, 1)
        filled = trust * level[..., :-1] / (weight + 1e-9) + (1 - trust) * coarser
    return cv2.resize(filled, (width, height)).reshape(colors.shape)


def _tidied(mask: Array, plain: Array, surround: Array) -> Array:
    """Fill the holes that do not show the background, and drop slivers along a sheet's edge."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(1 - mask, connectivity=4)
    area = stats[:, cv2.CC_STAT_AREA]
    showing = np.bincount(labels[plain], minlength=count)
    rim = 5 * (stats[:, cv2.CC_STAT_WIDTH] + stats[:, cv2.CC_STAT_HEIGHT])
    is_open = (showing > 12) & (showing > 0.7 * (area - rim))
    is_open[_border(labels)] = True
    is_open[0] = False
    mask = (~is_open[labels]).view(np.uint8)
    if surround.any():
        count, labels = cv2.connectedComponents(mask)
        near = cv2.dilate(surround.view(np.uint8), np.ones((25, 25), np.uint8)).view(bool)
        sliver = np.bincount(labels[near], minlength=count) > 0.5 * np.bincount(labels.ravel())
        mask[sliver[labels]] = 0
    return mask * 255


@kernel
def _slope(colors: Array) -> Array:
    """How fast the color changes at each pixel, in gray levels a pixel."""
    height, width, channels = colors.shape
    slope = np.empty((height, width), np.float32)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            squares = np.float32(0)
            for c in range(channels):
                across = colors[y, right, c] - colors[y, left, c]
                down = colors[below, x, c] - colors[above, x, c]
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
            squares = along = np.float32(0)
            norm = np.float32(1e-3)
            for c in range(channels):
                difference = colors[y, x, c] - background[y, x, c]
                squares += difference * difference
                along += difference * background[y, x, c]
                norm += background[y, x, c] * background[y, x, c]
            lightness = along * along / norm
            hue = max(squares - lightness, 0)
            weight = shadow * shadow if along < 0 else 1
            contrast[y, x] = math.sqrt((4 * hue + weight * lightness) / channels)
    return contrast


@kernel
def snap(points: Array, starts: Array, slope: Array) -> None:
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
