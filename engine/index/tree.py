"""The region tree: key space, halved again and again until each region holds few keys.

The tree is implicit. Keys lie in tree order; the run [low, high) splits at its middle, and the
axis and value of that split are stored at the middle's own index. Halving by count keeps the depth
logarithmic however many keys are equal.
"""

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import i32, i64, kernel, unsigned

REGION = 32
FAR = 1 << 30
"""The distance in a place that no key has filled."""

_AXES = 15


@kernel
def build_tree(keys: Array, order: Array, roots: Array) -> Array:
    """Put each run of `order` between two roots in tree order. Returns (n, 2) axes and values."""
    splits = np.zeros((len(order), 2), np.int8)
    spare, counts = np.empty_like(order), np.empty(256, np.int32)
    pending, depth = np.empty((len(roots) + 64, 2), np.int64), 0
    for root in range(len(roots) - 1):
        pending[depth, 0], pending[depth, 1] = roots[root], roots[root + 1]
        depth += 1
    while depth:
        depth -= 1
        low, high = pending[depth, 0], pending[depth, 1]
        if high - low <= REGION:
            continue
        axis, widest = 0, -1.0
        for trial in range(_AXES):
            samples = total = squares = 0
            for i in range(low, high, (high - low) // 64 + 1):
                value = i64(keys[order[i], trial])
                samples, total, squares = samples + 1, total + value, squares + value * value
            if squares - total * total / samples > widest:
                axis, widest = trial, squares - total * total / samples

        # A counting sort along the axis.
        counts[:] = 0
        for i in range(low, high):
            counts[keys[order[i], axis] + 128] += 1
        place = low
        for value in range(256):
            counts[value], place = place, place + counts[value]
        for i in range(low, high):
            value = keys[order[i], axis] + 128
            spare[counts[value]] = order[i]
            counts[value] += 1
        for i in range(low, high):
            order[i] = spare[i]

        middle = (low + high) // 2
        splits[middle, 0], splits[middle, 1] = axis, keys[order[middle], axis]
        pending[depth, 1] = middle
        pending[depth + 1, 0], pending[depth + 1, 1] = middle, high
        depth += 2
    return splits


@kernel
def search_tree(
    keys: Array,
    splits: Array,
    roots: Array,
    owners: Array,
    alive: Array,
    queries: Array,
    nearest: int,
    regions: int,
) -> tuple[Array, Array]:
    """Each query's nearest keys of its kind, from its own region and the closest others.

    Returns (queries, nearest) key indices and squared distances, nearest first.
    """
    found = np.zeros((len(queries), nearest), np.int64)
    distances = np.full((len(queries), nearest), FAR, np.int32)
    heap = np.empty((64 * regions, 3), np.int64)  # bound, low, high
    for row in range(len(queries)):
        query = queries[row]
        heap[0, 0], heap[0, 1], heap[0, 2] = 0, roots[query[_AXES]], roots[query[_AXES] + 1]
        waiting = 1
        for _ in range(regions):
            if not waiting or heap[0, 0] >= distances[row, -1]:
                break
            bound, low, high = heap[0, 0], heap[0, 1], heap[0, 2]
            waiting -= 1
            slot = 0
            while 2 * slot + 1 < waiting:
                child = 2 * slot + 1
                child += child + 1 < waiting and heap[child + 1, 0] < heap[child, 0]
                if heap[waiting, 0] <= heap[child, 0]:
                    break
                for field in range(3):
                    heap[slot, field] = heap[child, field]
                slot = child
            for field in range(3):
                heap[slot, field] = heap[waiting, field]

            while high - low > REGION:
                middle = (low + high) // 2
                gap = i64(query[splits[middle, 0]]) - splits[middle, 1]
                if gap < 0:
                    other_low, other_high, high = middle, high, middle
                else:
                    other_low, other_high, low = low, middle, middle
                beyond = bound + gap * gap
                if beyond < distances[row, -1]:
                    slot = waiting
                    waiting += 1
                    while slot and heap[(slot - 1) // 2, 0] > beyond:
                        for field in range(3):
                            heap[slot, field] = heap[(slot - 1) // 2, field]
                        slot = (slot - 1) // 2
                    heap[slot, 0], heap[slot, 1], heap[slot, 2] = beyond, other_low, other_high

            for i in range(low, high):
                distance = i32(0)
                for axis in range(_AXES + 1):
                    gap16 = np.int16(np.int16(keys[unsigned(i), axis]) - np.int16(query[axis]))
                    distance = i32(distance + i32(gap16) * i32(gap16))
                if distance < distances[row, -1] and alive[owners[i]]:
                    place = nearest - 1
                    while place and distances[row, place - 1] > distance:
                        distances[row, place] = distances[row, place - 1]
                        found[row, place] = found[row, place - 1]
                        place -= 1
                    distances[row, place], found[row, place] = distance, i
    return found, distances
