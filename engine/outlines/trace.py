"""Sub-pixel rings around whatever differs from the background.

Contrast is worked out only along a sparse scan and along the rings themselves, so the cost follows
the outlines' length far more than the picture's area.
"""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, inlined, kernel, unsigned

MAX_POINTS = 400_000
"""Tracing stops here, so that a picture of noise ends quickly."""

_SHORTEST_RING = 12


@inlined
def _excess(pixels: Array, ground: Array, shift: int, x: int, y: int) -> float:
    """How far a pixel's distance from the background is above the level."""
    height, width, channels = pixels.shape
    row = unsigned(min(max(y, 0), height - 1) >> shift)
    column = unsigned(min(max(x, 0), width - 1) >> shift)
    squares = f32(0)
    if 0 <= x < width and 0 <= y < height:
        for channel in range(3 if channels == 3 else 1):  # so that it unrolls
            value = f32(pixels[unsigned(y), unsigned(x), channel])
            squares += (value - ground[row, column, channel]) ** 2
    return math.sqrt(squares) - ground[row, column, channels]


@inlined
def _scan(pixels: Array, ground: Array, shift: int, stride: int, y: int, inside: Array) -> bool:
    """Note which of a row's every `stride`th pixels have an excess, and say whether any has."""
    _, width, channels = pixels.shape
    line, cells, some = pixels[y], ground[y >> shift], False
    for sample in range((width - 1) // stride + 1):
        x = unsigned(sample * stride)
        cell, squares = x >> unsigned(shift), f32(0)
        for channel in range(3 if channels == 3 else 1):
            squares += (f32(line[x, channel]) - cells[cell, channel]) ** 2
        inside[sample] = squares > cells[cell, unsigned(channels)] ** 2
        some |= inside[sample]
    return some


@kernel
def trace_rings(pixels: Array, ground: Array, shift: int, stride: int) -> tuple[Array, Array]:
    """Marching squares from each crossing that a scan with the given stride meets.

    `ground` is (rows, columns, channels + 1): for each cell of 2**shift pixels, the background's
    color and then the level of contrast at which the edge lies.

    Returns points (n, 3) and each ring's start. A point is x, y and a flag that is 0 where the ring
    only follows the picture's border. Outer rings have a positive signed area, holes a negative.
    If tracing had to stop, there are MAX_POINTS points, of which the last belong to no ring.
    """
    height, width, _ = pixels.shape
    points = np.empty((min(MAX_POINTS, 2 * (height + 1) * (width + 1)), 3), np.float32)
    starts = np.empty(len(points) // _SHORTEST_RING + 2, np.int32)
    crossed = np.zeros((height // stride + 1, width + 1), np.bool_)
    scanned = np.zeros((width - 1) // stride + 2, np.bool_)
    rings = count = starts[0] = 0
    for row in range(0, height, stride):
        was_inside = False
        if not _scan(pixels, ground, shift, stride, row, scanned):
            continue
        for sample in range(len(scanned)):
            if scanned[sample] == was_inside:
                continue
            edge = sample * stride
            inside = _excess(pixels, ground, shift, edge, row) > 0
            if inside == was_inside:  # the two sums rounded differently
                continue
            was_inside = inside
            while edge and (_excess(pixels, ground, shift, edge - 1, row) > 0) == inside:
                edge -= 1
            if crossed[row // stride, edge]:
                continue

            # The walk straddles the edge: (x, y) is inside, and one step along (dx, dy) is outside.
            first_x, first_dx = (edge, -1) if inside else (edge - 1, 1)
            x, y, dx, dy = first_x, row, first_dx, 0
            within = _excess(pixels, ground, shift, x, y)
            without = _excess(pixels, ground, shift, x + dx, y)
            while True:
                if count == len(points):
                    return points, starts[: rings + 1]
                real = 0 <= x + dx < width and 0 <= y + dy < height
                share = within / (within - without) if real else 0.5
                points[count, 0], points[count, 1] = x + share * dx, y + share * dy
                points[count, 2] = real
                count += 1
                if dy == 0 and y % stride == 0:
                    crossed[y // stride, max(x, x + dx)] = True
                diagonal = _excess(pixels, ground, shift, x + dx - dy, y + dy + dx)
                if diagonal > 0:
                    x, y, dx, dy, within = x + dx - dy, y + dy + dx, dy, -dx, diagonal
                else:
                    ahead = _excess(pixels, ground, shift, x - dy, y + dx)
                    if ahead > 0:
                        x, y, within, without = x - dy, y + dx, ahead, diagonal
                    else:
                        dx, dy, without = -dy, dx, ahead
                if x == first_x and y == row and dx == first_dx:
                    break
            if count - starts[rings] < _SHORTEST_RING:
                count = starts[rings]
            else:
                rings += 1
                starts[rings] = count
    return points[:count], starts[: rings + 1]
