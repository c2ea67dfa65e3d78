"""Matched surface patches vote for solids, T(c), and those that agree make a hypothesis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.segment import Hits
from shapestream.engine.index.tree import FAR

NEAREST = 12
_KEY_NOISE = 50.0
"""The squared distance below which keys are as good as equal."""

_SAME_POSE = 0.35
"""How far apart two poses may put a scan and still agree, in its radii."""

_POSES_PER_SOLID = 2


class Hypothesis(NamedTuple):
    number: int
    pose: Array
    """(3, 4): the scan's surface to the model's."""
    support: float
    """The part of T(c), the mean of P(c | r) over the patches, that agrees with this pose."""


def hypotheses(frames: Array, hits: Sequence[Hits], most: int) -> list[Hypothesis]:
    """The best supported poses, from a query's (patches, ways, 3, 4) frames and their hits."""
    count, ways = frames.shape[:2]
    numbers, distances, theirs = (np.hstack(arrays) for arrays in zip(*hits, strict=True))
    # Each patch keeps its nearest hits, whichever way and shard they came from.
    flat = distances.reshape(count, -1)
    chosen = np.argsort(flat, axis=1, kind="stable")[:, :NEAREST]
    near = np.take_along_axis(flat, chosen, axis=1)
    weights = (near < FAR) / (near + _KEY_NOISE) ** 2
    weights = (weights / weights.sum(axis=1, keepdims=True).clip(1e-30) / count).ravel()
    way, hit = np.divmod(chosen, distances.shape[1])
    row, hit = (np.arange(count)[:, None] * ways + way).ravel(), hit.ravel()

    ours, matched, numbers = frames.reshape(-1, 3, 4)[row], theirs[row, hit], numbers[row, hit]
    linear = matched[:, :, :3].astype(float) @ np.linalg.inv(ours[:, :, :3])
    poses = np.concatenate([linear, matched[:, :, 3:] - linear @ ours[:, :, 3:]], axis=2)
    found: list[Hypothesis] = []
    for number in np.unique(numbers[weights > 0]).tolist():
        votes = (numbers == number) & (weights > 0)
        found += _clusters(number, poses[votes], weights[votes])
    return sorted(found, key=lambda each: -each.support)[:most]


def _clusters(number: int, poses: Array, weights: Array) -> list[Hypothesis]:
    flat = (poses * (3**-0.5, 3**-0.5, 3**-0.5, 1)).reshape(len(poses), -1)
    squares = np.square(flat).sum(axis=1)
    agree = squares[:, None] + squares - 2 * flat @ flat.T < _SAME_POSE**2
    found: list[Hypothesis] = []
    while len(found) < _POSES_PER_SOLID and weights.any():
        members = agree[(agree @ weights).argmax()]
        shares = weights * members
        left, stretches, right = np.linalg.svd((mean := np.average(poses, 0, shares))[:, :3])
        mean[:, :3] = stretches.mean() * left @ right
        found.append(Hypothesis(number, mean, float(shares.sum())))
        weights = weights - shares
    return found
