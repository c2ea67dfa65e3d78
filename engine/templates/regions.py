"""Over-segmentation: the foreground cut into regions, none of which should span two objects."""

from typing import NamedTuple

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel
from shapestream.engine.templates.appearance import Maps

OUTSIDE = -1
"""The region beyond the picture's border. Region 0 is the background."""
_LEAST_DIP = 0.03  # in depth, between two peaks that each get a region
_LEAST_PIXELS = 6

# The columns of `Regions.sums`
AREA, BELIEF, DEPTH, COLOR, PRODUCTS = 0, 1, 2, slice(3, 6), slice(6, 15)


class Cracks(NamedTuple):
    """The sides of pixels at which a region ends. A crack between two regions appears twice."""

    segments: Array
    shifts: Array
    """How far outside the crack the foreground really ends."""
    edges: Array
    """The edge map at the crack."""
    depths: Array
    owners: Array
    neighbors: Array

    def take(self, rows: Array) -> "Cracks":
        return Cracks(*(column.take(rows, axis=0) for column in self))


class Regions(NamedTuple):
    labels: Array
    sums: Array
    """A row for each region, and one for the background, of what adds up when regions merge."""
    peaks: Array
    """Each region's greatest depth."""
    cracks: Cracks


def oversegment(maps: Maps, typical_area: float) -> Regions:
    """One region for each peak of depth: a watershed, with the edge map dug in."""
    height = maps.depth * (1 - maps.edge)
    inside = np.flatnonzero(maps.foreground > 0)
    levels = ((1 - height.ravel()[inside].clip(0, 1)) * 65535).astype(np.uint16)
    order = inside[np.argsort(levels, kind="stable")]  # a radix sort
    labels = np.zeros(height.shape, np.int32)
    _flood(height, order, labels, _LEAST_DIP)
    # Noise makes specks without number. Keeping the largest bounds the work, and costs real
    # pictures nothing: the bound is several regions for each object that there is room for.
    most = int(200 + 3 * labels.size / max(typical_area, 100))
    areas = np.bincount(labels.ravel()[inside], minlength=1)
    areas[0] = 0
    least = max(_LEAST_PIXELS, np.sort(areas)[-most] + 1 if len(areas) > most else 0)
    names = np.cumsum(areas >= least) * (areas >= least)
    labels.ravel()[inside] = names[labels.ravel()[inside]]
    return _describe(labels, maps, height)


def regions_of(labels: Array) -> tuple[Regions, Array]:
    """A region for each of the labels 1, 2, ..., and a foreground map that agrees with them."""
    foreground = np.where(labels > 0, np.float32(1), np.float32(-1))
    flat = np.zeros_like(foreground)
    maps = Maps(foreground, flat, flat, np.zeros((*labels.shape, 4), np.float32)[..., :3])
    return _describe(labels, maps, flat), foreground


def _describe(labels: Array, maps: Maps, height: Array) -> Regions:
    count = labels.max()
    sums, peaks = np.zeros((count + 1, PRODUCTS.stop)), np.zeros(count + 1)
    _add_up(labels, maps.foreground, height, maps.color, sums, peaks)
    framed = cv2.copyMakeBorder(labels, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=OUTSIDE)
    return Regions(labels, sums, peaks, _cracks(framed, maps, height))


def _cracks(framed: Array, maps: Maps, height: Array) -> Cracks:
    rows, columns = height.shape
    labels = framed[1:-1, 1:-1]
    inside = labels > 0
    parts = []
    for dx, dy in ((1, 0), (0, 1), (-1, 0), (0, -1)):
        beyond = framed[1 + dy : 1 + dy + rows, 1 + dx : 1 + dx + columns]
        here = y, x = np.divmod(np.flatnonzero(inside & (labels != beyond)), columns)
        there = (y + dy).clip(0, rows - 1), (x + dx).clip(0, columns - 1)
        corners = np.array([dx + dy, dy - dx, dx - dy, dy + dx]) / 2
        near, far = maps.foreground[here], maps.foreground[there]
        crossing = np.where(far < 0, near / np.maximum(near - far, 1e-6), 0.5)
        parts.append(
            Cracks(
                np.column_stack([x, y, x, y]) + corners,
                crossing.astype(float) - 0.5,
                (maps.edge[here] + maps.edge[there]) / 2,
                np.minimum(height[here], height[there]),
                labels[here],
                beyond[here],
            )
        )
    return Cracks(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _flood(height: Array, order: Array, labels: Array, least_dip: float) -> None:
    """Label pixels from the highest down. Basins unite if they meet just below the lower's peak."""
    rows, columns = height.shape
    parents, peaks = np.empty(len(order) + 1, np.int32), np.empty(len(order) + 1, np.float32)
    basins = 0
    for pixel in order:
        y, x = divmod(pixel, columns)
        own, steepest = 0, -1.0
        for ny in range(max(y - 1, 0), min(y + 2, rows)):
            for nx in range(max(x - 1, 0), min(x + 2, columns)):
                other = labels[ny, nx]
                if other == 0:
                    continue
                while parents[other] != other:
                    parents[other] = parents[parents[other]]
                    other = parents[other]
                if own and other != own:
                    older, newer = min(own, other), max(own, other)
                    if peaks[newer] - height[y, x] < least_dip:
                        parents[newer] = older
                        own = other = older
                if height[ny, nx] > steepest:
                    own, steepest = other, height[ny, nx]
        if own == 0:
            own = basins = basins + 1
            parents[own], peaks[own] = own, height[y, x]
        labels[y, x] = own
    for basin in range(1, basins + 1):  # a parent is older, so it already points to its root
        parents[basin] = parents[parents[basin]]
    for pixel in order:
        y, x = divmod(pixel, columns)
        labels[y, x] = parents[labels[y, x]]


@kernel
def _add_up(
    labels: Array,
    foreground: Array,
    height: Array,
    color: Array,
    sums: Array,
    peaks: Array,
) -> None:
    for (y, x), region in np.ndenumerate(labels):
        if region == 0:
            continue
        peaks[region] = max(peaks[region], height[y, x])
        sums[region, AREA] += 1
        sums[region, BELIEF] += min(foreground[y, x], 4.0)
        sums[region, DEPTH] += height[y, x]
        for a in range(3):
            sums[region, 3 + a] += color[y, x, a]
            for b in range(3):
                sums[region, 6 + 3 * a + b] += color[y, x, a] * color[y, x, b]
