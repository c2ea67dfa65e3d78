"""The quick segmentation: one smooth background, seen at the border, and a level for each blob."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.cholesky import factor, solve
from shapestream.engine.kernel import f32, kernel, unsigned

_GRID_SIDE = 100
_FAINTEST = 9.0  # gray levels a channel


class Ground(NamedTuple):
    """What `trace_rings` needs, and how far to trust it."""

    cells: Array
    shift: int
    flat: bool
    """Whether each blob is of one color, as in a mask, a drawing or against a backlight."""
    hemmed: bool
    """Whether blobs take up so much of the border that they may be the background themselves."""
    noisy: bool
    """Whether it comes from a camera, rather than being drawn."""


def plain_ground(pixels: Array, inverse: bool = False) -> Ground:
    """Model the background of a picture, and put each blob's edge at half of its own contrast.

    The background has the border's color or, with `inverse`, the color most unlike it.
    """
    shift = max(math.ceil(math.log2(max(pixels.shape[:2]) / _GRID_SIDE)), 0)
    seed = _border_color(pixels)
    if inverse:
        colors = pixels[:: 1 << shift, :: 1 << shift].reshape(-1, len(seed))
        distances = np.linalg.norm(colors - seed, axis=1)
        seed = np.median(colors[distances >= distances.max() / 2], axis=0).astype(np.float32)
    cells, contrast, light, floor = _fit_background(pixels, shift, seed)
    count, labels = cv2.connectedComponents((contrast > floor).view(np.uint8))
    hem = _set_levels(cells, contrast, light, labels, count, floor)
    # A large blob may be a sheet, and then a few odd cells are the objects.
    large = cv2.countNonZero(labels) > 0.2 * labels.size
    flat = _unevenness(cells, contrast, labels, floor) < (0.003 if large else 0.04)
    noisy = floor > 1.1 * _FAINTEST * math.sqrt(len(seed))
    return Ground(cells, shift, flat, hem > (0.05 if large else 0.25), noisy)


@kernel
def _border_color(pixels: Array) -> Array:
    """The median color of the border. Corners count extra: a tightly cropped part spares them."""
    height, width, channels = pixels.shape
    counts = np.zeros((channels, 256), np.int32)
    for step in range(33):
        x, y = step * (width - 1) // 32, step * (height - 1) // 32
        weight = 8 if step % 32 == 0 else 1
        for c in range(channels):
            counts[c, pixels[0, x, c]] += weight
            counts[c, pixels[height - 1, x, c]] += weight
            counts[c, pixels[y, 0, c]] += weight
            counts[c, pixels[y, width - 1, c]] += weight
    color = np.zeros(channels, np.float32)
    for c in range(channels):
        below = 0
        for value in range(256):
            below += counts[c, value]
            if 2 * below > 4 * (31 + 16):
                color[c] = value
                break
    return color


@kernel
def _fit_background(pixels: Array, shift: int, seed: Array) -> tuple[Array, Array, Array, float]:
    """Grow a quadratic surface from the seed color over the samples that agree with it.

    Returns the cells with their colors filled in, each cell's contrast, its light relative to the
    middle of the picture, and the contrast below which a cell is background.
    """
    height, width, channels = pixels.shape
    rows, columns, half = ((height - 1) >> shift) + 1, ((width - 1) >> shift) + 1, 1 << shift >> 1
    surface = np.zeros((channels, 6))
    for c in range(channels):
        surface[c, 0] = seed[c]
    terms, change, normal = np.ones(6), np.empty(channels), np.empty((6, 6))
    faintest = _FAINTEST * math.sqrt(channels)
    floor, sparse = 2 * faintest, max(int(math.sqrt(rows * columns / 200)), 1)
    for _ in range(3):
        normal[:] = 0
        moments = np.zeros((channels, 6))
        squares = 0.0
        for row in range(0, rows, sparse):
            y, v = min((row << shift) + half, height - 1), 2 * row / rows - 1
            for column in range(0, columns, sparse):
                x, u = min((column << shift) + half, width - 1), 2 * column / columns - 1
                terms[1], terms[2], terms[3], terms[4], terms[5] = u, v, u * u, u * v, v * v
                distance = 0.0
                for c in range(channels):
                    change[c] = pixels[y, x, c]
                    for i in range(6):
                        change[c] -= surface[c, i] * terms[i]
                    distance += change[c] ** 2
                if distance < floor * floor:
                    squares += distance
                    for i in range(6):
                        for j in range(i + 1):
                            normal[i, j] += terms[i] * terms[j]
                        for c in range(channels):
                            moments[c, i] += terms[i] * change[c]
        floor = min(faintest + 2.5 * math.sqrt(squares / (normal[0, 0] + 1)), 4 * faintest)
        for i in range(6):
            normal[i, i] += 1  # a thin margin of background cannot bend the surface far
        factor(normal, 6)
        for c in range(channels):
            solve(normal, moments[c], 6)
            for i in range(6):
                surface[c, i] += moments[c, i]

    cells = np.empty((rows, columns, channels + 1), np.float32)
    contrast, light = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    middle = 4.0
    for c in range(channels):
        middle += max(surface[c, 0], 0)
    across = np.empty(columns, np.float32)
    color, samples = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for column in range(columns):
        across[column] = 2 * column / columns - 1
    for row in range(rows):  # a channel at a time, so that the arithmetic vectorizes
        line, v = pixels[min((row << shift) + half, height - 1)], 2 * row / rows - 1
        squared, brightness = contrast[row], light[row]
        squared[:], brightness[:] = 0, 4
        for c in range(channels):
            constant = f32(surface[c, 0] + v * (surface[c, 2] + v * surface[c, 5]))
            slope, bend = f32(surface[c, 1] + v * surface[c, 4]), f32(surface[c, 3])
            for column in range(columns):
                color[column] = constant + across[column] * (slope + across[column] * bend)
            for column in range(columns):
                samples[column] = line[unsigned(min((column << shift) + half, width - 1)), c]
                cells[row, column, c] = color[column]
            for column in range(columns):
                squared[column] += (samples[column] - color[column]) ** 2
                brightness[column] += color[column]
        for column in range(columns):
            squared[column] = math.sqrt(squared[column])
            share = brightness[column] / f32(middle)
            brightness[column] = min(max(share, f32(0.7)), f32(1.3))
    return cells, contrast, light, floor


@kernel
def _set_levels(
    cells: Array,
    contrast: Array,
    light: Array,
    labels: Array,
    count: int,
    floor: float,
) -> float:
    """Fill in each cell's level from the blob nearby. Like contrast, it grows with the light.

    Returns the share of the border that blobs take.
    """
    rows, columns = contrast.shape
    taken: Array = np.empty(labels.size, np.int32)
    length = 0
    for cell in range(labels.size):
        taken[length] = cell
        length += labels.flat[cell] > 0
    taken, plateau = taken[:length], np.zeros(count)
    for _ in range(3):  # the mean of the brighter cells, which leaves out those on an edge
        total, area = np.zeros(count), np.zeros(count)
        for cell in taken:
            label, value = labels.flat[cell], contrast.flat[cell] / light.flat[cell]
            if value >= 0.8 * plateau[label]:
                total[label] += value
                area[label] += 1
        for label in range(1, count):
            plateau[label] = total[label] / area[label]
    # The samples of a thin or tiny blob miss its core, so it takes the level of the largest blob.
    largest = 0
    for label in range(count):
        if area[label] > area[largest]:
            largest = label
    for label in range(count):
        if area[label] < 6:
            plateau[label] = plateau[largest]

    for row in range(rows):
        for column in range(columns):
            cells[row, column, -1] = max(plateau[0] * light[row, column] / 2, floor)
    hem = 0
    for cell in taken:
        row, column = divmod(cell, columns)
        own = plateau[labels[row, column]]
        if own != plateau[0]:
            for near_row in range(max(row - 1, 0), min(row + 2, rows)):
                for near_column in range(max(column - 1, 0), min(column + 2, columns)):
                    r, c = unsigned(near_row), unsigned(near_column)
                    cells[r, c, -1] = max(own * light[r, c] / 2, floor)
        hem += row == 0 or column == 0 or row == rows - 1 or column == columns - 1
    return hem / (2 * (rows + columns))


@kernel
def _unevenness(cells: Array, contrast: Array, labels: Array, floor: float) -> float:
    """Patches that are neither background nor their blob's color, as a share of the blobs' area."""
    rows, columns = contrast.shape
    odd, area = np.empty((rows, columns), np.uint8), 0
    for row in range(rows):
        for column in range(columns):
            value, usual = contrast[row, column], 2 * cells[row, column, cells.shape[2] - 1]
            odd[row, column] = (value > 0.5 * floor) & (abs(value - usual) > 0.12 * usual)
            area += labels[row, column] > 0
    patches = 0
    for row in range(rows - 1):  # fewer than four cells may just have fallen on edges
        above, below = odd[row], odd[row + 1]
        for column in range(columns - 1):
            patches += above[column] & above[column + 1] & below[column] & below[column + 1]
    return patches / (area + 100)
