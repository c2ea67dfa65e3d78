"""Searching the instance tree: discriminants lead to leaves, whose networks shortlist instances."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel
from shapestream.engine.templates.instances import Instances
from shapestream.engine.templates.silhouettes import GRID, Silhouettes

LEAVES, SHORTLIST = 8, 128
"""How many leaves a search visits, and how many of their instances get an exact cost."""
_UNFAMILIAR = 1.5  # a region that fits worse is unlike all that the networks were trained on


class Tree(NamedTuple):
    """Node 0 is the root. A negative child c is the leaf ~c. Instances are stored leaf by leaf."""

    projection: Array
    """Moments to keys, scaled so that distance between keys follows difference in area."""
    keys: Array
    planes: Array
    """(nodes, key size + 1): a unit normal and an offset. Child 1 is on the positive side."""
    children: Array
    neighbors: Array
    """(nodes, k): the instances nearest each deciding plane."""
    leaf_starts: Array
    hidden: Array
    """(leaves, key size + 1, units): each leaf network's first layer, with biases last."""
    output: Array
    """(leaves, units + 1): its second layer, which gives E_area."""
    activations: Array
    """(instances, units): each key through its leaf's first layer, to be subtracted."""
    cophenetic: Array
    """How well the clustering keeps the distances between keys, as a correlation."""


class Found(NamedTuple):
    instances: Array
    costs: Array
    """E_area + beta * E_deform."""


def search(
    tree: Tree,
    instances: Instances,
    regions: Silhouettes,
    leaves: int = LEAVES,
    shortlist: int = SHORTLIST,
) -> Found:
    """The instance that fits each region best, of those that the tree leads to."""
    return cheapest(instances, regions, shortlists(tree, instances, regions, leaves, shortlist))


def search_thoroughly(tree: Tree, instances: Instances, regions: Silhouettes) -> Found:
    """As `search`, but regions that the tree fits badly are compared with every instance."""
    found = search(tree, instances, regions)
    odd = found.costs > _UNFAMILIAR
    found.instances[odd], found.costs[odd] = cheapest(
        instances, Silhouettes(*(part[odd] for part in regions))
    )
    return found


def shortlists(
    tree: Tree, instances: Instances, regions: Silhouettes, leaves: int, length: int
) -> Array:
    """(n, k) instances: the best by the leaves' networks, then the nearest plane's neighbors."""
    queries = regions.moments @ tree.projection
    lists = np.zeros((len(queries), length + tree.neighbors.shape[1]), np.int64)
    _shortlist_each(*tree[2:-1], instances.penalties, queries, leaves, lists)
    return lists


def cheapest(instances: Instances, regions: Silhouettes, lists: Array | None = None) -> Found:
    """The instance of least exact cost in each region's list; by brute force without lists."""
    count = len(regions.bitmaps)
    if lists is None:
        lists = np.arange(len(instances.areas))[None]
    found = Found(np.empty(count, np.int64), np.empty(count))
    _cheapest(
        instances.bitmaps, instances.areas, instances.penalties, regions.bitmaps, lists, *found
    )
    return found


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@kernel
def shared_area(a: Array, b: Array) -> float:
    total = np.uint64(0)
    for row in range(GRID):
        total += _count_bits(a[row] & b[row])
    return float(total)


@kernel
def _cheapest(
    bitmaps: Array,
    areas: Array,
    penalties: Array,
    regions: Array,
    lists: Array,
    best: Array,
    costs: Array,
) -> None:
    for n in range(len(regions)):
        region = regions[n]
        area = shared_area(region, region) + 1
        best[n], costs[n] = 0, math.inf
        for i in lists[n % len(lists)]:
            shared = shared_area(region, bitmaps[i]) + 1
            cost = area * (areas[i] + 1) / (shared * shared) + penalties[i]
            if cost < costs[n]:
                best[n], costs[n] = i, cost


@kernel
def _shortlist_each(
    planes: Array,
    children: Array,
    neighbors: Array,
    leaf_starts: Array,
    hidden: Array,
    output: Array,
    activations: Array,
    penalties: Array,
    queries: Array,
    leaves: int,
    lists: Array,
) -> None:
    size, units = queries.shape[1], hidden.shape[2]
    length = lists.shape[1] - neighbors.shape[1]
    # Branches not taken, and the squared distances to the planes that must be crossed for each.
    waiting, detours = np.empty(len(planes) + 1, np.int64), np.empty(len(planes) + 1)
    met, guesses = np.empty(len(penalties), np.int64), np.empty(len(penalties), np.float32)
    lifted = np.empty(units, np.float32)
    for n in range(len(queries)):
        waiting[0], detours[0], pending, count = 0, 0.0, 1, 0
        closest, margin = 0, math.inf
        for visit in range(min(leaves, len(hidden))):
            pick = 0
            for k in range(pending):
                pick = k if detours[k] < detours[pick] else pick
            node, detour = waiting[pick], detours[pick]
            pending -= 1
            waiting[pick], detours[pick] = waiting[pending], detours[pending]
            while node >= 0:
                side = planes[node, size]
                for d in range(size):
                    side += planes[node, d] * queries[n, d]
                if visit == 0 and abs(side) < margin:
                    closest, margin = node, abs(side)
                waiting[pending] = children[node, int(side <= 0)]
                detours[pending] = detour + side * side
                pending += 1
                node = children[node, int(side > 0)]
            leaf = ~node
            for u in range(units):
                lifted[u] = hidden[leaf, size, u]
            for d in range(size):
                for u in range(units):
                    lifted[u] += np.float32(queries[n, d]) * hidden[leaf, d, u]
            for i in range(leaf_starts[leaf], leaf_starts[leaf + 1]):
                guess = output[leaf, units]
                for u in range(units):
                    guess += output[leaf, u] * abs(lifted[u] - activations[np.uint64(i), u])
                met[count], guesses[count] = i, guess + penalties[i]
                count += 1
        _take_least(guesses, met, count, lists[n, :length])
        for k in range(neighbors.shape[1]):
            lists[n, length + k] = neighbors[closest, k]


@kernel
def _take_least(values: Array, items: Array, count: int, taken: Array) -> None:
    """Fill `taken` with the items of least value, found by bisection, which needs no branches."""
    low = high = values[0]
    for i in range(count):
        low, high = min(low, values[i]), max(high, values[i])
    for _ in range(16):
        middle, below = np.float32((low + high) / 2), 0
        for i in range(count):
            below += values[i] <= middle
        if below > len(taken):
            high = middle
        else:
            low = middle
    filled = 0
    for i in range(count):
        if filled < len(taken):
            taken[filled] = items[i]
            filled += values[i] <= low
