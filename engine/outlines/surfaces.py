"""Which parts of a photo are background, and what the background looks like under the objects.

The background is whatever is large and smooth, so uneven light and soft shadows are part of it.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from shapestream.common.arrays import Array

_DISTINCT = 25  # gray levels between a sheet and its table


class Surfaces(NamedTuple):
    labels: Array
    """Each smooth region's number, from 1."""
    chosen: Array
    """For each number, whether it is background."""
    ignored: Array
    """Pixels that are no object: the seams between backgrounds, or what surrounds a sheet."""
    on_sheet: bool = False


def disc(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def border(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def find_surfaces(pixels: Array, smooth: Array) -> Surfaces:
    inner = cv2.erode(cv2.medianBlur(smooth.view(np.uint8), 3), disc(2))
    count, labels = cv2.connectedComponents(inner, connectivity=4)
    nothing = np.zeros_like(smooth)
    if count == 1:
        return Surfaces(labels, np.ones(1, bool), nothing)
    areas = np.bincount(labels[::3, ::3].ravel(), minlength=count) / labels[::3, ::3].size
    contact = np.bincount(border(labels), minlength=count) / len(border(labels))
    areas[0] = contact[0] = 0
    largest = np.arange(count) == areas.argmax()
    if contact @ largest < 0.6 and areas.max() > 0.1:
        sheet = _sheet(pixels, (labels == areas.argmax()).view(np.uint8))
        if sheet is not None:
            return Surfaces(labels, largest, sheet == 0, on_sheet=True)
    chosen = (contact > 0.12) & (areas > 0.05) | (contact > 0.4)
    chosen[contact.argmax() if contact.any() else areas.argmax()] = True
    if chosen.sum() == 1:
        return Surfaces(labels, chosen, nothing)
    regions = ((labels == each).view(np.uint8) for each in np.flatnonzero(chosen))
    near = np.sum([cv2.dilate(region, np.ones((15, 15), np.uint8)) for region in regions], axis=0)
    return Surfaces(labels, chosen, near > 1)


def _sheet(pixels: Array, region: Array) -> Array | None:
    """The region's hull, if it has a few straight sides and things lie on it."""
    rings, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(rings[0])
    corners = cv2.approxPolyDP(hull, 0.015 * cv2.arcLength(hull, True), True)
    area = cv2.contourArea(hull)
    if len(corners) > 6 or cv2.contourArea(corners) < 0.94 * area:
        return None
    if cv2.contourArea(rings[0]) < 0.85 * area:
        return None
    within = cv2.fillConvexPoly(np.zeros_like(region), hull, 1)
    things = cv2.erode(cv2.fillPoly(np.zeros_like(region), rings, 1) - region, disc(4))
    around = cv2.dilate(within, np.ones((41, 41), np.uint8)) - within
    sheet, table = (
        np.array(cv2.mean(pixels, mask))[: pixels.shape[2]] for mask in (region, around)
    )
    if around.any() and np.linalg.norm(sheet - table) < _DISTINCT * math.sqrt(len(sheet)):
        return None  # one panel of a background with seams
    if not things.any():
        return within if border(within).any() else None
    # What shows the table's own color is a hole, and then the sheet is a part.
    unlike = np.quantile(np.linalg.norm(pixels[things > 0] - table, axis=1), 0.8)
    holes = around.any() and unlike < 0.15 * np.linalg.norm(sheet - table)
    return None if holes else within


def carried_on(pixels: Array, support: Array) -> Array:
    """The colors of the support, blurred, and filled in elsewhere from ever coarser copies."""
    height, width, _ = pixels.shape
    support = support.view(np.uint8)
    weighted = cv2.merge([cv2.bitwise_and(pixels, pixels, mask=support), support * 255])
    levels = [cv2.pyrDown(cv2.pyrDown(weighted).astype(np.float32))]
    while max(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = 255 * levels[-1][..., :-1] / (levels[-1][..., -1:] + 1e-6)
    for level in reversed(levels[:-1]):
        coarser = cv2.resize(filled, level.shape[1::-1]).reshape(*level.shape[:2], -1)
        weight = np.maximum(level[..., -1:], 85)
        filled = (255 * level[..., :-1] + (weight - level[..., -1:]) * coarser) / weight
    return cv2.resize(cv2.convertScaleAbs(filled), (width, height)).reshape(pixels.shape)
