"""Where patches begin and end: the extrema of curvature, taken in pairs.

Like all kernels of this package, these work on some `rings` of a scene at once, given by their
places in its `starts`. A span is a row of a ring, and a start and an end in points along it.
"""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, kernel, step, unsigned

_WEAKEST_TURN = 0.1  # radians


@kernel
def smooth(points: Array, starts: Array, rings: Array, reach: int) -> Array:
    """(n, 2): the rings' x and y, twice averaged over `reach` points to either side."""
    result = np.empty((len(points), 2), np.float32)
    sums = np.zeros(len(points) + 2 * reach + 1)
    for ring in rings:
        first, count = starts[ring], starts[ring + 1] - starts[ring]
        side, own = min(reach, count // 8), result[first : first + count]
        for axis in range(2):
            for i in range(count):
                own[i, axis] = points[unsigned(first + i), axis]
            for _ in range(2):
                i, total = count - side, 0.0
                for k in range(count + 2 * side):
                    i = i if i < count else 0
                    total += own[unsigned(i), axis]
                    sums[k + 1] = total
                    i += 1
                for i in range(count):
                    own[i, axis] = (sums[unsigned(i + 2 * side + 1)] - sums[i]) / (2 * side + 1)
    return result


@step
def peaks(values: Array, reach: int, least: float, found: Array) -> int:
    """Fill all but the last row of `found` with a circular sequence's highest local maxima.

    Rows are (position, value), best first. Returns how many there are.
    """
    count, total = len(values), 0
    for i in range(count):
        value = values[i]
        if value < least:
            continue
        before, after = values[i - 1], values[i + 1 - count]
        if value <= before or value < after:
            continue
        highest = True
        for k in range(2, min(reach, count // 2) + 1):
            highest &= value > values[i - k] and value >= values[i + k - count]
        if highest:
            place = total
            while place and found[place - 1, 1] < value:
                found[place, 0], found[place, 1] = found[place - 1, 0], found[place - 1, 1]
                place -= 1
            vertex = (before - after) / (2 * (before - 2 * value + after))
            found[place, 0], found[place, 1] = (i + vertex) % count, value
            total = min(total + 1, len(found) - 1)
    found[total, 1] = 0
    return total


@kernel
def corners(
    points: Array, lengths: Array, starts: Array, rings: Array, chord: int, most: Array
) -> Array:
    """(rings, n, 2): where each turns most between chords, and how much; 0 after the last."""
    longest = 0
    for count in most:
        longest = max(longest, count)
    found, turns = np.zeros((len(rings), longest + 1, 2)), np.empty(len(points), np.float32)
    for place, ring in enumerate(rings):
        first, count = starts[ring], starts[ring + 1] - starts[ring]
        own, reach = points[first : first + count], max(min(chord, count // 6), 1)
        for i in range(count):
            ahead = i + reach - count
            ax, ay = own[i, 0] - own[i - reach, 0], own[i, 1] - own[i - reach, 1]
            bx, by = own[ahead, 0] - own[i, 0], own[ahead, 1] - own[i, 1]
            norms = math.sqrt((ax * ax + ay * ay) * (bx * bx + by * by) + f32(1e-30))
            turn = math.sqrt(max(f32(2) - f32(2) * (ax * bx + ay * by) / norms, f32(0)))
            turns[i] = turn if lengths[first + i] > 0 else 0  # near the angle, and cheaper
        peaks(turns[:count], reach, float(_WEAKEST_TURN), found[place, : most[place] + 1])
    return found


@kernel
def pairs(anchors: Array, lengths: Array, starts: Array, rings: Array, limits: Array) -> Array:
    """Spans between two of each ring's corners, strongest corners first.

    `limits` holds each ring's shortest span, its longest, and the most that are wanted. A span is
    left out if it runs over points that are no evidence.
    """
    room = 0
    for place in range(len(rings)):
        room += int(limits[place, 2])
    spans, missing, total = np.empty((room, 3)), np.zeros(2 * len(lengths) + 1, np.int32), 0
    for place, ring in enumerate(rings):
        first, count = starts[ring], starts[ring + 1] - starts[ring]
        for i in range(count):
            missing[i + 1] = missing[i] + (lengths[unsigned(first + i)] == 0)
        for i in range(count):
            missing[unsigned(count + i + 1)] = missing[count] + missing[i + 1]
        full = total + int(limits[place, 2])
        for weaker in range(anchors.shape[1]):
            if not anchors[place, weaker, 1] or total == full:
                break
            for stronger in range(weaker):
                start, end = anchors[place, stronger, 0], anchors[place, weaker, 0]
                for _ in range(2):
                    start, end = end, start
                    span = end - start if end > start else end - start + count
                    gaps = missing[int(start + span)] - missing[int(start)]
                    fits = limits[place, 0] <= span <= limits[place, 1]
                    if fits and gaps <= 0.1 * span and total < full:
                        spans[total, 0], spans[total, 1], spans[total, 2] = (
                            ring,
                            start,
                            start + span,
                        )
                        total += 1
    return spans[:total]
