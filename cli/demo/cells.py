"""Microscope-like pictures of cells that touch, with their true labels."""

from typing import NamedTuple

import cv2
import numpy as np

from shapestream.common.arrays import Array

_TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_SHIFT = 4  # OpenCV draws between pixels in fixed point


class Slide(NamedTuple):
    pixels: Array
    labels: Array


def slide(
    seed: int,
    stretch: tuple[float, float] = (1.0, 2.6),
    count: int = 26,
    size: tuple[int, int] = (360, 280),
) -> Slide:
    """Stained cells on a pale ground with specks. `stretch` bounds their length over width."""
    rng = np.random.default_rng(seed)
    labels = np.zeros(size[::-1], np.uint16)
    stain = np.zeros(labels.shape, np.float32)
    centers = [rng.uniform(0, size)]
    for _ in range(40 * count):
        beside = centers[rng.integers(len(centers))] + rng.normal(0, 24, 2)
        center = beside if rng.random() < 0.6 else rng.uniform(0, size)
        body = np.zeros(labels.shape, np.uint8)
        outline = (_cell(rng, rng.uniform(*stretch)) + center) * 2**_SHIFT
        inside = cv2.fillPoly(body, [outline.astype(np.int32)], 1, shift=_SHIFT) > 0
        if inside.sum() < 350 or np.mean(labels[inside] > 0) > 0.05:
            continue
        depth = cv2.distanceTransform(body, cv2.DIST_L2, 3)[inside]
        stain[inside] = rng.uniform(0.7, 1) * (0.7 + 0.3 * depth / depth.max())
        labels[inside] = len(centers)
        centers.append(center)
        if len(centers) > count:
            break
    for speck in rng.uniform(0, size, (count // 3, 2)).astype(int).tolist():
        cv2.circle(stain, speck, 2, 0.9, -1)
    soft = cv2.GaussianBlur(stain, (0, 0), 0.9)[..., None]
    pixels = (228, 232, 236) - soft * (75, 135, 55) + rng.normal(0, 3, soft.shape)
    return Slide(pixels.clip(0, 255).astype(np.uint8), labels)


def _cell(rng: np.random.Generator, stretch: float) -> Array:
    x, y = np.cos(_TURN) * stretch**0.5, np.sin(_TURN) / stretch**0.5
    bent = x + 1j * (y + rng.normal(0, 0.08) * x**2)
    turned = bent * rng.uniform(14, 17) * np.exp(1j * rng.uniform(0, 2 * np.pi))
    return np.column_stack([turned.real, turned.imag])
