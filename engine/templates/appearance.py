"""What a template's objects look like: a picture becomes maps of foreground, depth and edges."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from shapestream.common.arrays import Array
from shapestream.engine.templates import network

INPUTS, OUTPUTS = 4, 4
_TILE, _MARGIN = 768, 48  # tiles bound the network's memory; margins hide their seams


class Maps(NamedTuple):
    """Evidence for each pixel of a picture at its working scale. All are float32."""

    foreground: Array
    """Log odds of being in an object."""
    depth: Array
    """0 at an object's rim, 1 along its middle."""
    edge: Array
    """The chance that two objects meet here."""
    color: Array
    """(h, w, 3): brightness and two color ratios, relative to the picture's own."""


@dataclass(frozen=True, eq=False)
class Appearance:
    """A trained network, and how to present a picture to it."""

    layers: tuple[Array, ...]
    scale: float
    """Working pixels per picture pixel."""
    colored: bool
    least_range: float
    """Gray levels. A flatter picture is not stretched further, lest its noise become objects."""
    least_relief: float
    """Margins of a picture with less relief than this hold no object, and are skipped."""

    def maps(self, pixels: Array) -> Maps:
        """The evidence in uint8 pixels, (h, w, 1) or (h, w, 3)."""
        return self.working_maps(rescale(pixels, self.scale))

    def working_maps(self, pixels: Array) -> Maps:
        """The same, for pixels that are already at the working scale."""
        inputs = network_inputs(pixels, self.colored, self.least_range)
        logits = np.full((3, *inputs.shape[:2]), -12, np.float32)
        left, top, width, height = cv2.boundingRect(
            (relief(inputs) > self.least_relief).view(np.uint8)
        )
        for y, x in product(range(top, top + height, _TILE), range(left, left + width, _TILE)):
            bottom, right = min(y + _TILE, top + height), min(x + _TILE, left + width)
            y0, y1 = _with_margin(y, bottom, top, top + height, inputs.shape[0])
            x0, x1 = _with_margin(x, right, left, left + width, inputs.shape[1])
            tile = self._logits(inputs[y0:y1, x0:x1])[y - y0 : bottom - y0, x - x0 : right - x0]
            logits[:, y:bottom, x:right] = tile.transpose(2, 0, 1)[:3]
        return Maps(logits[0], sigmoid(logits[1]), sigmoid(logits[2]), inputs[..., :3])

    def _logits(self, tile: Array) -> Array:
        below, beside = (-side % network.STRIDE for side in tile.shape[:2])
        padded = cv2.copyMakeBorder(tile, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        return network.forward(self.layers, padded[None])[0]


def one_thread() -> AbstractContextManager[object]:
    """The matrices are small: on a busy machine, BLAS's threads would only wait for each other."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _with_margin(start: int, stop: int, first: int, last: int, size: int) -> tuple[int, int]:
    before, after = (_MARGIN if start > first else 8), (_MARGIN if stop < last else 8)
    return max(start - before, 0), min(stop + after, size)


def rescale(pixels: Array, scale: float, interpolation: int = cv2.INTER_AREA) -> Array:
    """The picture at a working scale, at least one pixel each way."""
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    resized = cv2.resize(pixels, size, interpolation=interpolation)
    return resized.reshape(*size[::-1], *pixels.shape[2:])


def to_gray(pixels: Array) -> Array:
    return pixels[..., 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def levels(gray: Array) -> tuple[float, float]:
    """A picture's median level, and how far from it the picture ranges."""
    shares = cv2.calcHist([gray], [0], None, [256], [0, 256]).astype(float).cumsum() / gray.size
    low, middle, high = np.searchsorted(shares, [0.002, 0.5, 0.998])
    return float(middle), float(max(high - middle, middle - low))


def network_inputs(pixels: Array, colored: bool, least_range: float) -> Array:
    """(h, w, 4): brightness, two color ratios, and brightness against the surroundings.

    Each is relative to the picture's median, so that lighting and white balance drop out.
    """
    gray = to_gray(pixels)
    middle, extent = levels(gray)
    extent = max(extent, least_range)
    steps = np.arange(256, dtype=np.float32)
    logarithms = np.log(steps + 0.1 * extent)
    brightness = cv2.LUT(gray, np.arcsinh((steps - middle) * (3 / extent)))
    local = cv2.LUT(gray, 3 * logarithms)
    ratios = [np.zeros_like(local)] * 2
    if colored and pixels.shape[2] == 3:
        blue, green, red = (
            cv2.LUT(plane, 4 * (logarithms - logarithms[int(levels(plane)[0])]))
            for plane in cv2.split(pixels)
        )
        ratios = [blue - green, red - green]
    return cv2.merge([brightness, *ratios, local - cv2.blur(local, (31, 31))])


def relief(inputs: Array) -> Array:
    """How much each pixel's neighborhood differs from its surroundings, in brightness."""
    return cv2.blur(np.abs(cv2.blur(inputs[..., 3], (3, 3))), (9, 9))


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
