"""Where patches begin and end: the extrema of curvature, taken in pairs."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel

_WEAKEST_TURN = 0.1  # radians


@kernel
def smooth(ring: Array, reach: int) -> Array:
    """(n, 2): a closed ring's x and y, twice averaged over `reach` points to either side."""
    count = len(ring)
    reach = min(reach, count // 8)
    source, result = np.empty(count + 2 * reach + 1), np.empty((count, 2), np.float32)
    for axis in range(2):
        for i in range(count):
            result[i, axis] = ring[i, axis]
        for _ in range(2):
            source[0], i = 0, count - reach
            for k in range(count + 2 * reach):
                i = i if i < count else 0
                source[k + 1] = source[k] + result[i, axis]
                i += 1
            for i in range(count):
                result[i, axis] = (source[i + 2 * reach + 1] - source[i]) / (2 * reach + 1)
    return result


@kernel
def peaks(values: Array, reach: int, least: float, most: int) -> Array:
    """The highest local maxima of a circular sequence, as rows of (position, value), best first."""
    count = len(values)
    found, total = np.empty((most + 1, 2)), 0
    for i in range(count):
        value, before, after = values[i], values[i - 1], values[i + 1 if i + 1 < count else 0]
        if value < least or value <= before or value < after:
            continue
        highest = True
        for k in range(2, min(reach, count // 2) + 1):
            highest &= value > values[i - k] and value >= values[(i + k) % count]
        if highest:
            place = total
            while place and found[place - 1, 1] < value:
                found[place, 0], found[place, 1] = found[place - 1, 0], found[place - 1, 1]
                place -= 1
            vertex = (before - after) / (2 * (before - 2 * value + after))
            found[place, 0], found[place, 1] = (i + vertex) % count, value
            total = min(total + 1, most)
    return found[:total]


@kernel
def corners(ring: Array, lengths: Array, reach: int, most: int) -> Array:
    """Rows of (position, turn): where a ring turns most between chords of `reach` points."""
    count = len(ring)
    reach = max(min(reach, count // 6), 1)
    turns = np.empty(count)
    for i in range(count):
        ahead = i + reach if i + reach < count else i + reach - count
        ax, ay = ring[i, 0] - ring[i - reach, 0], ring[i, 1] - ring[i - reach, 1]
        bx, by = ring[ahead, 0] - ring[i, 0], ring[ahead, 1] - ring[i, 1]
        cosine = (ax * bx + ay * by) / math.sqrt((ax * ax + ay * ay) * (bx * bx + by * by) + 1e-30)
        turn = math.sqrt(max(2 - 2 * cosine, 0))  # near the angle, and cheaper
        turns[i] = turn if lengths[i] > 0 else 0
    return peaks(turns, reach, _WEAKEST_TURN, most)


@kernel
def pairs(anchors: Array, lengths: Array, shortest: float, longest: float, most: int) -> Array:
    """Rows of (start, end) between two anchors, strongest anchors first, with end > start.

    Spans are in points, and a patch is left out if it runs over any that are no evidence.
    """
    count = len(lengths)
    missing = np.zeros(2 * count + 1, np.int32)
    for i in range(2 * count):
        missing[i + 1] = missing[i] + (lengths[i if i < count else i - count] == 0)
    spans, total = np.empty((most, 2)), 0
    for weaker in range(len(anchors)):
        for stronger in range(weaker):
            start, end = anchors[stronger, 0], anchors[weaker, 0]
            for _ in range(2):
                start, end = end, start
                span = (end - start) % count
                gaps = missing[int(start + span)] - missing[int(start)]
                if shortest <= span <= longest and gaps <= 0.1 * span and total < most:
                    spans[total, 0], spans[total, 1] = start, start + span
                    total += 1
    return spans[:total]
