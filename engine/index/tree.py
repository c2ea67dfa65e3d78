"""The region tree: key space, halved again and again until each region holds few keys.

The tree is implicit. Keys lie in tree order, and the run [low, high) splits at its middle. Middles
lie at least half a region apart, so each has its own place in a short table of splits. Halving by
count keeps the depth logarithmic however many keys are equal.
"""

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import i32, i64, kernel, step, unsigned

REGION = 32
FAR = 1 << 30
"""The distance in a place that no key has filled."""

_AXES = 15
_APART = REGION // 2
_ONE = unsigned(1)


def build_tree(keys: Array, roots: Array) -> tuple[Array, Array]:
    """Put each run of (n, 16) keys between two roots in tree order, in place.

    Returns where each key came from, and the table of splits: an axis and a value.
    """
    order = np.arange(len(keys), dtype=np.int32)
    return order, _build(keys, keys.view(np.int64), order, roots)


@step
def _widest_axis(keys: Array, sums: Array) -> int:
    sums[:] = 0
    samples = 0
    for i in range(0, len(keys), len(keys) // 48 + 1):
        samples += 1
        for axis in range(_AXES + 1):
            sums[0, axis] += keys[unsigned(i), axis]
            sums[1, axis] += i32(keys[unsigned(i), axis]) * i32(keys[unsigned(i), axis])
    best, widest = 0, -1
    for axis in range(_AXES):
        spread = samples * i64(sums[1, axis]) - i64(sums[0, axis]) ** 2
        if spread > widest:
            best, widest = axis, spread
    return best


@kernel
def _build(keys: Array, words: Array, order: Array, roots: Array) -> Array:
    """`words` is the same memory as `keys`, which moves faster eight bytes at a time."""
    splits, room = np.zeros((len(keys) // _APART + 1, 2), np.int8), 1
    pending, depth = np.empty((len(roots) + 64, 2), np.int64), 0
    for root in range(len(roots) - 1):
        pending[depth, 0], pending[depth, 1] = roots[root], roots[root + 1]
        room = max(room, (roots[root + 1] - roots[root]) // 2 + 2)
        depth += 1
    spare_words, spare_order = np.empty((room, 2), np.int64), np.empty(room, np.int32)
    counts, sums = np.empty(256, np.int32), np.empty((2, _AXES + 1), np.int32)
    while depth:
        depth -= 1
        low, high = pending[depth, 0], pending[depth, 1]
        if high - low <= REGION:
            continue
        axis, middle = unsigned(_widest_axis(keys[low:high], sums)), (low + high) // 2
        counts[:] = 0
        for i in range(unsigned(low), unsigned(high)):
            counts[unsigned(keys[i, axis] + 128)] += 1
        median, ties = -128, middle - low  # how many keys at the median go to the left
        while ties >= counts[median + 128]:
            ties -= counts[median + 128]
            median += 1

        # Each key is written to both sides, and only one of them moves on: no branch to mispredict.
        left, right = unsigned(low), unsigned(0)
        for i in range(unsigned(low), unsigned(high)):
            value, first, second, origin = keys[i, axis], words[i, 0], words[i, 1], order[i]
            tied = (value == median) & (ties > 0)
            goes_left, ties = (value < median) | tied, ties - tied
            words[left, 0], words[left, 1], order[left] = first, second, origin
            spare_words[right, 0], spare_words[right, 1], spare_order[right] = first, second, origin
            left, right = left + unsigned(goes_left), right + unsigned(not goes_left)
        for k in range(right):
            words[left + k, 0], words[left + k, 1] = spare_words[k, 0], spare_words[k, 1]
            order[left + k] = spare_order[k]

        splits[middle // _APART, 0], splits[middle // _APART, 1] = axis, median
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
    # The runs to visit, nearest first: each is its least distance, then its row in `runs`.
    queue, runs = np.empty(regions + 1, np.int64), np.empty((64 * regions, 2), np.int64)
    for row in range(len(queries)):
        query = queries[row]
        queue[0], runs[0, 0], runs[0, 1] = 0, roots[query[_AXES]], roots[query[_AXES] + 1]
        queued = known = 1
        for visit in range(regions):
            if visit == queued or queue[visit] >> 32 >= distances[row, -1]:
                break
            bound, run = queue[visit] >> 32, unsigned(queue[visit] & 0xFFFFFFFF)
            low, high = runs[run, 0], runs[run, 1]
            while high - low > REGION:
                middle = (low + high) >> 1
                split = unsigned(middle) // unsigned(_APART)
                gap = i64(query[unsigned(splits[split, 0])]) - splits[split, 1]
                other_low, other_high = (middle, high) if gap < 0 else (low, middle)
                low, high = (low, middle) if gap < 0 else (middle, high)
                beyond = bound + gap * gap
                if beyond < distances[row, -1]:
                    entry, place = beyond << 32 | known, unsigned(queued)
                    runs[unsigned(known), 0], runs[unsigned(known), 1] = other_low, other_high
                    while queue[place - _ONE] > entry:
                        queue[place] = queue[place - _ONE]
                        place -= _ONE
                    queue[place], queued, known = entry, min(queued + 1, regions), known + 1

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
