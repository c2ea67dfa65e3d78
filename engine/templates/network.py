"""A small U-Net in NumPy, with its gradient and optimizer.

Tensors are float32, (batch, height, width, channels). A layer is one matrix, whose last row is its
bias. Each 2x2 block of pixels enters and leaves as channels, so no layer runs at full resolution.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel

WIDTHS = (24, 32, 48, 48)
STRIDE = 2 ** len(WIDTHS)
"""A picture's sides must be multiples of this."""
_LEAK = 0.1  # the slope below zero, without which units die at this pace of learning
_DECAY = 0.03
_BAND = 1024  # pixels multiplied at once: their windows stay in the cache


def initial_layers(inputs: int, outputs: int, rng: np.random.Generator) -> list[Array]:
    """Two layers a level going down, one a level coming up, and the output layer."""
    sizes = [4 * inputs, *np.repeat(WIDTHS, 2), *WIDTHS[-3::-1], WIDTHS[0], 4 * outputs]
    layers = [rng.normal(0, (2 / (9 * a)) ** 0.5, (9 * a + 1, b)) for a, b in pairwise(sizes)]
    layers[-1] *= 0.1
    for layer in layers:
        layer[-1] = 0
    return [layer.astype(np.float32) for layer in layers]


def forward(layers: Sequence[Array], x: Array, tape: list[Array] | None = None) -> Array:
    """Logits for every pixel. `tape` receives each layer's input and output, for `backward`."""
    remaining = iter(layers)

    def apply(x: Array, leak: float = _LEAK) -> Array:
        layer = next(remaining)
        y = _convolve(x, layer[:-1])
        _rectify(y.reshape(-1, y.shape[-1]), layer[-1], np.float32(leak))
        if tape is not None:
            tape.extend((x, y))
        return y

    skips = [apply(apply(_fold(x)))]
    for _ in WIDTHS[1:]:
        skips.append(apply(apply(_sum_blocks(skips[-1]) * 0.25)))
    x = skips.pop()
    while skips:
        x = apply(_add_enlarged(skips.pop(), x))
    return _unfold(apply(x, 1.0))


def backward(layers: Sequence[Array], tape: list[Array], slope: Array) -> list[Array]:
    """The loss's gradient for each layer, given its `slope` by the logits. Empties the tape."""
    gradients: list[Array] = []

    def undo(slope: Array) -> Array:
        layer, y, x = layers[-1 - len(gradients)], tape.pop(), tape.pop()
        if gradients:
            slope = slope.copy()
            _unrectify(slope.reshape(-1), y.reshape(-1))
        inputs, outputs = x.shape[-1], y.shape[-1]
        # Both gradients are products with the slope's windows, mirrored.
        mirrored = layer[:-1].reshape(9, inputs, outputs)[::-1].transpose(0, 2, 1)
        mirrored = mirrored.reshape(-1, inputs)
        by_input, by_weight = np.empty_like(x), np.zeros_like(mirrored)
        for rows, windows in _windows(slope):
            by_weight += windows.T @ x.reshape(-1, inputs)[rows]
            if tape:
                np.matmul(windows, mirrored, out=by_input.reshape(-1, inputs)[rows])
        by_weight = by_weight.reshape(9, outputs, inputs)[::-1].transpose(0, 2, 1)
        by_bias = np.einsum("nhwc->c", slope)
        gradients.append(np.vstack([by_weight.reshape(-1, outputs), by_bias]))
        return by_input

    slope = undo(_fold(slope))
    skips = []
    for _ in WIDTHS[1:]:
        skips.append(undo(slope))
        slope = _sum_blocks(skips[-1])
    while skips:
        slope = _add_enlarged(skips.pop(), undo(undo(slope)) * 0.25)
    undo(undo(slope))
    return gradients[::-1]


class Muon:
    """Momentum whose steps are made orthogonal, so that every direction learns at one pace.

    Training has seconds, and this gets much further in them than Adam does.
    """

    def __init__(self, layers: Sequence[Array]) -> None:
        self._layers = layers
        self._momenta = [np.zeros_like(layer) for layer in layers]

    def step(self, gradients: Sequence[Array], rate: float) -> None:
        """Move the layers, in place. A layer may be a stack of matrices."""
        for layer, momentum, gradient in zip(self._layers, self._momenta, gradients, strict=True):
            momentum *= 0.9
            momentum += gradient
            layer *= 1 - _DECAY * rate
            layer -= rate * _orthogonalize(gradient + 0.9 * momentum)


def _orthogonalize(tall: Array) -> Array:
    """Bring all singular values near 1, by Newton-Schulz iteration."""
    tall = tall / (np.linalg.norm(tall, axis=(-2, -1), keepdims=True) + 1e-12)
    for _ in range(4):
        gram = tall.mT @ tall
        tall = 3.4445 * tall + tall @ (2.0315 * gram @ gram - 4.775 * gram)
    return tall


def _convolve(x: Array, weights: Array) -> Array:
    y = np.empty((*x.shape[:3], weights.shape[1]), np.float32)
    for rows, windows in _windows(x):
        np.matmul(windows, weights, out=y.reshape(-1, weights.shape[1])[rows])
    return y


def _windows(x: Array) -> Iterator[tuple[slice, Array]]:
    """Bands of pixels, and the 3x3 window around each as a row. The array is reused."""
    count, height, width, channels = x.shape
    lines = x.reshape(count * height, width * channels)
    step = max(1, _BAND // width)
    windows = np.empty((step * width, 9 * channels), np.float32)
    for first in range(0, len(lines), step):
        band = windows[: min(step, len(lines) - first) * width]
        _gather_windows(lines, height, first, band)
        yield slice(first * width, first * width + len(band)), band


@kernel
def _gather_windows(lines: Array, height: int, first: int, windows: Array) -> None:
    # Unsigned indices spare the checks for negative ones, which would stop vectorization.
    span = windows.shape[1] // 3
    channels = span // 3
    width = lines.shape[1] // channels
    padded = np.zeros(lines.shape[1] + 2 * channels, np.float32)
    for row in range(len(windows) // width):
        for dy in range(3):
            inside = 0 <= (first + row) % height + dy - 1 < height
            source = first + row + dy - 1 if inside else 0
            for k in range(lines.shape[1]):
                padded[np.uint64(channels + k)] = lines[source, k] if inside else np.float32(0)
            for x in range(width):
                pixel, to, start = np.uint64(row * width + x), dy * span, x * channels
                for k in range(0, span, 8):  # channels come in eights
                    for j in range(8):
                        windows[pixel, np.uint64(to + k + j)] = padded[np.uint64(start + k + j)]


@kernel
def _rectify(y: Array, bias: Array, leak: np.float32) -> None:
    for i in range(len(y)):
        for c in range(len(bias)):
            value = y[i, c] + bias[c]
            y[i, c] = value if value > 0 else leak * value


@kernel
def _unrectify(slope: Array, y: Array) -> None:
    for i in range(len(y)):
        slope[i] *= np.float32(1 if y[i] > 0 else _LEAK)


def _sum_blocks(x: Array) -> Array:
    rows = x[:, ::2] + x[:, 1::2]
    return rows[:, :, ::2] + rows[:, :, 1::2]


def _add_enlarged(fine: Array, coarse: Array) -> Array:
    count, height, width, channels = fine.shape
    pairs = fine.reshape(count, height // 2, 2, width, channels)
    return (pairs + np.repeat(coarse, 2, axis=2)[:, :, None]).reshape(fine.shape)


def _fold(x: Array) -> Array:
    count, height, width, channels = x.shape
    blocks = x.reshape(count, height // 2, 2, width // 2, 2 * channels).swapaxes(2, 3)
    return blocks.reshape(count, height // 2, width // 2, 4 * channels)


def _unfold(x: Array) -> Array:
    count, height, width, channels = x.shape
    blocks = x.reshape(count, height, width, 2, channels // 2).swapaxes(2, 3)
    return blocks.reshape(count, 2 * height, 2 * width, channels // 4)
