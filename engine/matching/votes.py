"""Matched patches vote for shapes, T(c), and the votes that agree on a pose make a hypothesis."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.model import REACH
from shapestream.engine.index.segment import Hits
from shapestream.engine.index.tree import FAR
from shapestream.engine.kernel import kernel
from shapestream.engine.patches.describe import Patches
from shapestream.engine.ranking import largest

_KEY_NOISE = 20.0
"""The squared distance below which keys are as good as equal."""

_STRANGE = 100.0
"""At this squared distance, a patch is as likely to be none of the catalog's."""

_SAME_POSE = 0.15
"""How far apart two poses may put a model and still agree, as a share of its reach."""

_MOST_SQUEEZE = 2.4
POSES = 32
"""Of one shape, at most."""


class Votes(NamedTuple):
    """One for each pair of a query's patch and a catalog patch near it."""

    numbers: Array
    weights: Array
    """P(c | r): the chance that the query's patch is this one, weighted by nearness."""
    poses: Array
    """(n, 2, 3): model to scene, were it so."""
    middles: Array
    """The scene point that cast the vote."""


class Hypotheses(NamedTuple):
    """Shapes at poses, likeliest first."""

    numbers: Array
    poses: Array
    """(n, 3, 3): model to scene."""


def cast_votes(patches: Patches, hits: Hits, nearest: int) -> Votes:
    """Keep each patch's nearest hits, from whichever shards, so shards do not sway the weights."""
    return Votes(*_cast(patches.frames, patches.middles, *hits, nearest))


def tally(votes: Votes, lengths: Array) -> Counter[int]:
    """For each shape, the sum of P(c | r) over the patches that are still unexplained.

    Tallies add up across batches. As a share of the total, a shape's sum is the paper's T(c).
    """
    unexplained = lengths[votes.middles] > 0
    numbers, places = np.unique(votes.numbers[unexplained], return_inverse=True)
    sums = np.bincount(places, votes.weights[unexplained])
    return Counter(dict(zip(numbers.tolist(), sums.tolist(), strict=True)))


def hypotheses(
    votes: Votes, lengths: Array, size: float, most: int, each: int = POSES, faintest: float = 0.0
) -> Hypotheses:
    """The best supported poses, by the votes of unexplained points.

    At most `each` are of one shape, and none has less than the `faintest` share of the first's.
    """
    order = (votes.numbers - votes.weights / 2).argsort()  # by shape, and the strongest first
    return Hypotheses(*_gather(order, *votes, lengths, size, most, each, faintest))


@kernel
def _cast(
    frames: Array, middles: Array, numbers: Array, distances: Array, their_frames: Array, most: int
) -> tuple[Array, Array, Array, Array]:
    room = len(frames) * most
    shapes, weights = np.empty(room, np.int64), np.empty(room)
    poses, voters = np.empty((room, 2, 3)), np.empty(room, np.int32)
    order, count = np.empty(numbers.shape[1], np.int64), 0
    for patch in range(len(frames)):
        for hit in range(len(order)):
            place = hit
            while place and (
                distances[patch, order[place - 1]],
                numbers[patch, order[place - 1]],
            ) > (
                distances[patch, hit],
                numbers[patch, hit],
            ):
                order[place] = order[place - 1]
                place -= 1
            order[place] = hit
        first, total = count, 1 / (_STRANGE + _KEY_NOISE) ** 2
        for hit in order[:most]:
            if distances[patch, hit] == FAR:
                break
            weight = 1 / (distances[patch, hit] + _KEY_NOISE) ** 2
            total += weight
            ours, theirs, pose = frames[patch], their_frames[patch, hit], poses[count]
            a, b = float(theirs[0, 0]), float(theirs[0, 1])
            c, d = float(theirs[1, 0]), float(theirs[1, 1])
            determinant = a * d - b * c
            for axis in range(2):
                pose[axis, 0] = (ours[axis, 0] * d - ours[axis, 1] * c) / determinant
                pose[axis, 1] = (ours[axis, 1] * a - ours[axis, 0] * b) / determinant
                moved = pose[axis, 0] * theirs[0, 2] + pose[axis, 1] * theirs[1, 2]
                pose[axis, 2] = ours[axis, 2] - moved
            squares = pose[0, 0] ** 2 + pose[0, 1] ** 2 + pose[1, 0] ** 2 + pose[1, 1] ** 2
            area = abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0])
            if squares < (_MOST_SQUEEZE + 1 / _MOST_SQUEEZE) * area:
                shapes[count], weights[count], voters[count] = (
                    numbers[patch, hit],
                    weight,
                    middles[patch],
                )
                count += 1
        for vote in range(first, count):
            weights[vote] /= total
    return shapes[:count], weights[:count], poses[:count], voters[:count]


@kernel
def _gather(
    order: Array,
    numbers: Array,
    weights: Array,
    poses: Array,
    middles: Array,
    lengths: Array,
    size: float,
    most: int,
    each: int,
    faintest: float,
) -> tuple[Array, Array]:
    """Cluster each shape's votes around the strongest: the heaviest clusters' shapes and poses."""
    leaders, support = np.empty(len(order), np.int64), np.zeros(len(order))
    count, first, heaviest = 0, 0, 0.0
    for place in range(len(order)):
        vote = order[place]
        pose = poses[vote]
        reach = REACH * math.sqrt(abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]))
        if lengths[middles[vote]] > 0 and 0.03 * size < reach < 2.5 * size:
            for cluster in range(first, count):
                other, apart = poses[leaders[cluster]], 0.0
                for axis in range(2):
                    apart += (pose[axis, 2] - other[axis, 2]) ** 2
                    for column in range(2):
                        apart += (REACH / 2 * (pose[axis, column] - other[axis, column])) ** 2
                if apart < (_SAME_POSE * reach) ** 2:
                    support[cluster] += weights[vote]
                    break
            else:
                if count - first < each:
                    leaders[count], support[count] = vote, weights[vote]
                    count += 1
        if place + 1 == len(order) or numbers[order[place + 1]] != numbers[vote]:
            for cluster in range(first, count):  # a round shape's many poses must not take all room
                support[cluster] /= 1 + 0.1 * (cluster - first)
                heaviest = max(heaviest, support[cluster])
            first = count
    best = largest(support[:count], faintest * heaviest, most)
    shapes, homographies = np.empty(len(best), np.int64), np.zeros((len(best), 3, 3))
    for place in range(len(best)):
        vote = leaders[best[place]]
        shapes[place], homographies[place, 2, 2] = numbers[vote], 1
        for entry in range(6):
            homographies[place].flat[entry] = poses[vote].flat[entry]
    return shapes, homographies
