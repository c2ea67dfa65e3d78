"""Camera-like pictures of shapes."""

from collections.abc import Iterable

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.shapes import Shape

_SUPERSAMPLING = 8
_BELT, _METAL = (58, 50, 44), (205, 210, 214)


def placement(x: float, y: float, angle: float = 0, scale: float = 1, tilt: float = 0) -> Array:
    """The (2, 3) matrix that turns a shape, tilts it about the x axis, and moves it. In degrees."""
    cos, sin, shortening = (
        np.cos(np.radians(angle)),
        np.sin(np.radians(angle)),
        np.cos(np.radians(tilt)),
    )
    linear = scale * np.diag([1, shortening]) @ [[cos, -sin], [sin, cos]]
    return np.column_stack([linear, [x, y]])


def moved(ring: Array, matrix: Array) -> Array:
    return ring @ matrix[:, :2].T + matrix[:, 2]


def photograph(
    placed: Iterable[tuple[Shape, Array]], size: tuple[int, int], seed: int = 0
) -> Array:
    """BGR pixels of light parts on a dark belt, with blur, uneven light and noise."""
    width, height = size
    cover: Array = np.zeros((height, width), np.float32)
    for shape, matrix in placed:
        _paint(cover, [moved(ring, matrix) for ring in (shape.outline, *shape.holes)])
    cover = cv2.GaussianBlur(cover, (0, 0), 0.7)
    light = np.linspace(1.0, 0.85, width, dtype=np.float32)
    noise = 2 * np.random.default_rng(seed).standard_normal(cover.shape, np.float32)
    channels = [(b + (m - b) * cover) * light + noise for b, m in zip(_BELT, _METAL, strict=True)]
    return cv2.convertScaleAbs(cv2.merge(channels))


def _paint(cover: Array, rings: list[Array]) -> None:
    low = np.maximum(np.floor(rings[0].min(axis=0)).astype(int) - 1, 0)
    high = np.ceil(rings[0].max(axis=0)).astype(int) + 2
    area = cover[low[1] : max(high[1], 0), low[0] : max(high[0], 0)]
    if area.size:
        fine = np.zeros(np.multiply(area.shape, _SUPERSAMPLING), np.uint8)
        corners = [np.rint((r - low + 0.5) * _SUPERSAMPLING - 0.5).astype(np.int32) for r in rings]
        cv2.fillPoly(fine, corners, 255)
        coarse = cv2.resize(fine, area.shape[::-1], interpolation=cv2.INTER_AREA)
        np.maximum(area, coarse / np.float32(255), out=area)
