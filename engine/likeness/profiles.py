"""An outline as the search by likeness reads it, and the elastic match between two of them.

Each outline gives two views: itself, and itself with narrow slits bridged. A view is a short key
for the index, and a profile: evenly spaced points, each with a measure of the holes near it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, i32, kernel, unsigned

POINTS = 96
COARSE = 32
VIEWS = 2
UNIT = 2048
"""Profiles are 16-bit, with this many steps to the outline's root mean square radius."""

_FINE = 3 * POINTS
_SPANS = np.array([1, 2, 3, 5, 8, 12, 18, 27, 39]) / 96
"""How far along the outline, in turns, each point looks ahead and behind."""

_FEATURES = 2 * len(_SPANS) + 2
_HARMONICS = 7
KEY_BYTES = 80
_WAVES = np.exp(2j * np.pi * np.outer(range(_HARMONICS), range(COARSE)) / COARSE)
_COSINES, _SINES = _WAVES.real.astype(np.float32), _WAVES.imag.astype(np.float32)

_SLIT_WIDTH = 0.15  # of the root of the area
_SLIT_DEPTH = 4.0  # the way around a slit, in widths
_STRETCH = 0.5
"""The cost of pairing a point with one more point of the other outline."""


class Profiles(NamedTuple):
    """The first axis of each array is the view, and the second the shape."""

    points: Array
    """(VIEWS, n, 3, POINTS) int16: x, y and the nearness of holes."""
    keys: Array
    """(VIEWS, n, KEY_BYTES) uint8, the same at any turn, scale, flip or starting point."""
    complexity: Array
    """(VIEWS, n): the logarithm of total turning times perimeter² / area; 0 for a circle."""

    @classmethod
    def empty(cls, count: int) -> "Profiles":
        return cls(
            np.empty((VIEWS, count, 3, POINTS), np.int16),
            np.empty((VIEWS, count, KEY_BYTES), np.uint8),
            np.empty((VIEWS, count), np.float32),
        )

    def put(self, place: int, rings: Sequence[Array]) -> None:
        """Describe one shape from its outer ring and its holes."""
        starts = [0]
        for ring in rings:
            starts.append(starts[-1] + len(ring))
        _describe(np.concatenate(rings, dtype=np.float32), np.array(starts), place, *self)

    @classmethod
    def of(cls, shapes: Sequence[Sequence[Array]]) -> "Profiles":
        profiles = cls.empty(len(shapes))
        for place, rings in enumerate(shapes):
            profiles.put(place, rings)
        return profiles


@kernel
def _describe(
    rings: Array, starts: Array, place: int, profiles: Array, keys: Array, complexity: Array
) -> None:
    holes = np.empty((len(starts) - 2, 3))
    for hole in range(len(holes)):
        area, holes[hole, 0], holes[hole, 1] = _area(rings[starts[hole + 1] : starts[hole + 2]])
        holes[hole, 2] = abs(area)
    ring, step = _evenly(rings[: starts[1]])
    features = np.empty((_FEATURES, COARSE), np.float32)
    for view in range(VIEWS):
        area = abs(_area(ring)[0]) + step * step
        profile = profiles[view, place]
        _profile(ring, holes, area, profile)
        turns = max(_turning(profile) / (2 * math.pi), 1)
        complexity[view, place] = math.log(turns * (step * _FINE) ** 2 / (4 * math.pi * area))
        _features(profile, False, features)
        _key(features, complexity[view, place], keys[view, place])
        if view == 0:
            ring, step = _evenly(_bridged(ring, step, _SLIT_WIDTH * math.sqrt(area)))


@kernel
def _area(ring: Array) -> tuple[float, float, float]:
    """The signed area, and the mean x and y of the points."""
    area = x = y = 0.0
    for i in range(len(ring)):
        area += float(ring[i - 1, 0] + ring[i, 0]) * (ring[i, 1] - ring[i - 1, 1]) / 2
        x, y = x + ring[i, 0], y + ring[i, 1]
    return area, x / len(ring), y / len(ring)


@kernel
def _evenly(ring: Array) -> tuple[Array, float]:
    """The ring at equal steps, and the step."""
    sides, perimeter = np.empty(len(ring), np.float32), 0.0
    for i in range(len(ring)):
        dx, dy = ring[i, 0] - ring[i - 1, 0], ring[i, 1] - ring[i - 1, 1]
        sides[i] = math.sqrt(dx * dx + dy * dy) + 1e-6
        perimeter += sides[i]
    even, i, along = np.empty((_FINE, 2), np.float32), 0, 0.0
    for k in range(_FINE):
        while along > sides[i] and i + 1 < len(ring):
            along -= sides[i]
            i += 1
        for axis in range(2):
            even[k, axis] = ring[i - 1, axis] + along / sides[i] * (
                ring[i, axis] - ring[i - 1, axis]
            )
        along += perimeter / _FINE
    return even, perimeter / _FINE


@kernel
def _bridged(ring: Array, step: float, width: float) -> Array:
    """The ring, cut short across each narrow mouth of a deep hollow."""
    x, y = np.empty(2 * _FINE, np.float32), np.empty(2 * _FINE, np.float32)  # two laps
    swept = np.zeros(2 * _FINE + 1)
    for i in range(2 * _FINE):
        a, b = i % _FINE, (i + 1) % _FINE
        x[i], y[i] = ring[a, 0], ring[a, 1]
        swept[i + 1] = swept[i] + ring[a, 0] * ring[b, 1] - ring[a, 1] * ring[b, 0]
    dropped_until, squares = np.zeros(_FINE, np.int64), np.empty(_FINE, np.float32)
    for ahead in range(3, _FINE // 2 + 1):
        mouth, narrow = f32(min(width, ahead * step / _SLIT_DEPTH) ** 2), i32(0)
        for i in range(_FINE):  # this vectorizes, and mostly leaves nothing for the next loop
            dx, dy = x[unsigned(i + ahead)] - x[i], y[unsigned(i + ahead)] - y[i]
            squares[i] = dx * dx + dy * dy
            narrow = i32(narrow + i32(squares[i] < mouth))
        for i in range(_FINE if narrow else 0):
            j = unsigned(i + ahead)
            if squares[i] < mouth:
                enclosed = swept[j] - swept[i] + (x[j] * y[i] - y[j] * x[i])
                if enclosed * swept[_FINE] < 0:
                    dropped_until[i] = i + ahead
    kept, count, until = np.empty((_FINE, 2), np.float32), 0, 0
    for i in range(_FINE):
        until = max(until, dropped_until[i] - _FINE)
    for i in range(_FINE):
        if i >= until:
            kept[count, 0], kept[count, 1] = ring[i, 0], ring[i, 1]
            count += 1
        until = max(until, dropped_until[i])
    return kept[:count] if count > _FINE // 16 else ring


@kernel
def _profile(ring: Array, holes: Array, area: float, profile: Array) -> None:
    _, mean_x, mean_y = _area(ring)
    variance = 0.0
    for i in range(_FINE):
        variance += ((ring[i, 0] - mean_x) ** 2 + (ring[i, 1] - mean_y) ** 2) / _FINE
    scale = UNIT / math.sqrt(variance)
    for k in range(POINTS):
        x = (ring[3 * k, 0] + ring[3 * k + 1, 0] + ring[3 * k + 2, 0]) / 3
        y = (ring[3 * k, 1] + ring[3 * k + 1, 1] + ring[3 * k + 2, 1]) / 3
        near = 0.0
        for hole in range(len(holes)):
            apart = ((holes[hole, 0] - x) ** 2 + (holes[hole, 1] - y) ** 2) / variance
            near += holes[hole, 2] / area / (1 + apart) ** 2
        profile[0, k], profile[1, k] = (x - mean_x) * scale, (y - mean_y) * scale
        profile[2, k] = UNIT * math.sqrt(min(near, 1))


@kernel
def _turning(profile: Array) -> float:
    total = 0.0
    for k in range(POINTS):
        ax, ay = profile[0, k - 1] - profile[0, k - 2], profile[1, k - 1] - profile[1, k - 2]
        bx, by = profile[0, k] - profile[0, k - 1], profile[1, k] - profile[1, k - 1]
        # The chord between unit tangents: nearly the angle, and far cheaper.
        cosine = (ax * bx + ay * by) / math.sqrt((ax * ax + ay * ay) * (bx * bx + by * by) + 1.0)
        total += math.sqrt(max(2 - 2 * cosine, 0))
    return total


@kernel
def _features(profile: Array, flipped: bool, features: Array) -> None:
    """Fill (features, n): the heights of other points over each point's tangent, and so on."""
    count = features.shape[1]
    group = POINTS // count
    work = np.zeros((5, 3 * count), np.float32)  # three laps, so that no index wraps
    for axis in range(3):
        sign = np.float32((-1 if flipped and axis == 0 else 1) / (group * UNIT))
        for k in range(count):
            total = np.float32(0)
            for i in range(k * group, (k + 1) * group):
                total += profile[axis, POINTS - 1 - i if flipped else i]
            for lap in range(3):
                work[axis, lap * count + k] = total * sign
    x, y, across, down = work[0], work[1], work[3], work[4]
    for k in range(count):
        dx, dy = x[count + k + 1] - x[count + k - 1], y[count + k + 1] - y[count + k - 1]
        length = math.sqrt(dx * dx + dy * dy) + np.float32(1e-9)
        across[k], down[k] = dx / length, dy / length
        features[-2, k], features[-1, k] = math.sqrt(x[k] ** 2 + y[k] ** 2), 2 * work[2, k]
    for row in range(2 * len(_SPANS)):
        span = max(int(_SPANS[row // 2] * count + 0.5), 1)
        other = count + (span if row % 2 else -span)
        far_x, far_y, heights, squares = x[other:], y[other:], features[row], np.float32(0)
        for k in range(count):
            heights[k] = (far_y[k] - y[k]) * across[k] - (far_x[k] - x[k]) * down[k]
            squares += heights[k] * heights[k]
        weight = np.float32(1 / ((math.sqrt(squares / count) + 0.02) * math.sqrt(len(_SPANS))))
        for k in range(count):
            heights[k] *= weight


@kernel
def _key(features: Array, complexity: float, key: Array) -> None:
    """The features' Fourier magnitudes. A flip swaps ahead with behind, so those are pooled."""
    for pair in range(len(_SPANS)):
        rows = (2 * pair + 2, 2 * pair + 3)  # the two shortest spans are one at this coarseness
        for harmonic in range(_HARMONICS):
            pooled = 0.0
            for row in rows:
                real = imaginary = np.float32(0)
                for k in range(COARSE):
                    real += features[row, k] * _COSINES[harmonic, k]
                    imaginary += features[row, k] * _SINES[harmonic, k]
                pooled += math.sqrt(real * real + imaginary * imaginary) / COARSE
            key[pair * _HARMONICS + harmonic] = min(150 * math.sqrt(pooled), 255)
    for spare in range(len(_SPANS) * _HARMONICS, KEY_BYTES):
        key[spare] = min(max(20 * complexity, 0), 255)


@kernel
def key_distances(keys: Array, key: Array) -> Array:
    """The sum of absolute differences from one key to each of (n, KEY_BYTES)."""
    distances = np.empty(len(keys), np.int32)
    for row in range(len(keys)):
        total = np.int32(0)
        for i in range(len(key)):
            total = np.int32(total + abs(np.int32(np.int32(keys[row, i]) - np.int32(key[i]))))
        distances[row] = total
    return distances


@kernel
def elastic_distances(query: Array, profiles: Array, count: int) -> Array:
    """The mean cost of the best ordered pairing of `count` points, from any start, either side up.

    `query` is one profile, and `profiles` several.
    """
    ours = np.empty((2, _FEATURES + 2, count), np.float32)
    theirs = np.empty((_FEATURES + 2, count), np.float32)
    for side in range(2):
        _features(query, side == 1, ours[side, :_FEATURES])
        _append_squares(ours[side], _FEATURES, _FEATURES + 1, -2.0)
    costs, distances = np.empty((2, count, count), np.float32), np.empty(len(profiles))
    flat = costs.reshape(-1)
    for place in range(len(profiles)):
        _features(profiles[place], False, theirs[:_FEATURES])
        _append_squares(theirs, _FEATURES + 1, _FEATURES, 1.0)
        for side in range(2):
            np.dot(ours[side].T, theirs, costs[side])
        for i in range(len(flat)):
            flat[i] = math.sqrt(max(flat[i], np.float32(0)))
        distances[place] = min(_warp(costs[0]), _warp(costs[1]))
    return distances


@kernel
def _append_squares(features: Array, squares: int, ones: int, factor: float) -> None:
    """Fill two more rows, so that one matrix product gives |a|² - 2 a·b + |b|²."""
    for k in range(features.shape[1]):
        features[squares, k], features[ones, k] = 0, 1
    for row in range(_FEATURES):
        for k in range(features.shape[1]):
            features[squares, k] += features[row, k] ** 2
            features[row, k] *= np.float32(factor)


@kernel
def _warp(costs: Array) -> float:
    """Dynamic time warping around two rings, from the pair that a looser pass finds best."""
    count, stretch = len(costs), np.float32(_STRETCH)
    # The looser pass may start anywhere and need not close, so it takes a whole row at a time.
    last, this = np.zeros(count + 2, np.float32), np.zeros(count + 2, np.float32)
    for lap in range(count + count // 2):
        row = costs[lap % count]
        for j in range(count):
            this[j + 2] = row[j] + min(last[j + 1], min(last[j], last[j + 2]) + stretch)
        this[0], this[1] = this[count], this[count + 1]
        last, this = this, last
    start = 0
    for j in range(count):
        start = j if last[j + 2] < last[start + 2] else start

    band, far = count // 5, np.float32(1e9)
    for j in range(count + 1):
        this[j] = far if j else 0
    for i in range(count):
        row, low = costs[(i + count // 2) % count], max(i - band, 0)
        diagonal, left = this[low], far
        this[low] = far
        for j in range(low, min(i + band + 1, count)):
            column = j + start + 1
            cost = row[np.uint64(column - count if column >= count else column)]
            above = this[np.uint64(j + 1)]
            left = min(min(diagonal + cost, above + stretch) + cost, left + (cost + stretch))
            diagonal, this[np.uint64(j + 1)] = above, left
    return this[count] / (2 * count)
