"""Learns the cost weights: logistic regression on the choices met while grouping the lessons."""

from collections.abc import Sequence

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.templates.appearance import sigmoid
from shapestream.engine.templates.fitting import Fitter
from shapestream.engine.templates.grouping import DEFAULT_WEIGHTS, Grouping, Pairs, Sizes, Weights
from shapestream.engine.templates.regions import AREA, Regions

_TRUST = 1.0  # how firmly the weights are held to their defaults
_MATCH = 0.5  # intersection over union


class _Truth:
    """Which true object a picture's groups belong to."""

    def __init__(self, regions: Regions, labels: Array) -> None:
        inside = regions.labels > 0
        self._areas = np.bincount(labels.ravel() + 1, minlength=2)
        codes = regions.labels[inside].astype(np.int64) * len(self._areas) + labels[inside] + 1
        codes, self._shared = np.unique(codes, return_counts=True)
        self._regions, self._objects = np.divmod(codes, len(self._areas))

    def of(self, grouping: Grouping) -> tuple[Array, Array]:
        """The label that most of each group's pixels have, and its intersection over union."""
        codes = grouping.group_of[self._regions] * len(self._areas) + self._objects
        codes, which = np.unique(codes, return_inverse=True)
        shared = np.bincount(which, self._shared, len(codes))
        order = np.argsort(shared)
        (groups, objects), shared = np.divmod(codes[order], len(self._areas)), shared[order]
        labels, overlaps = np.zeros(len(grouping.sums), int), np.zeros(len(grouping.sums))
        labels[groups] = objects - 1  # the largest share comes last, and stays
        overlaps[groups] = shared / (grouping.sums[groups, AREA] + self._areas[objects] - shared)
        return labels, overlaps


def learn_weights(
    lessons: Sequence[tuple[Regions, Array]], fitter: Fitter, sizes: Sizes
) -> Weights:
    """From each lesson's over-segmentation, and its true labels at the same scale."""
    truths = [_Truth(*lesson) for lesson in lessons]
    merge = DEFAULT_WEIGHTS.merge
    merges: list[Array] = []
    # The second pass meets the choices to which the first one's weights lead.
    for _ in range(2):
        objects = []
        for (regions, _), truth in zip(lessons, truths, strict=True):
            grouping = Grouping(regions, fitter, sizes)
            merges += _merges_met(grouping, truth, merge)
            labels, overlaps = (column[grouping.groups] for column in truth.of(grouping))
            matched = (labels > 0) & (overlaps > _MATCH)
            objects.append(np.column_stack([grouping.object_evidence(), matched])[labels >= 0])
        merge = _regress(merges, DEFAULT_WEIGHTS.merge)
    return Weights(merge, _regress(objects, DEFAULT_WEIGHTS.keep))


def _merges_met(grouping: Grouping, truth: _Truth, weights: Array) -> list[Array]:
    """Group by `weights`, and note each merge's evidence beside whether it would be right."""
    met = []
    newest = 0

    def confidence(pairs: Pairs) -> Array:
        nonlocal newest
        a, b = truth.of(grouping)[0][pairs.groups].T
        known = (pairs.groups[:, 0] >= newest) & (a > 0) & (b > 0)
        met.append(np.column_stack([pairs.evidence, a == b])[known])
        newest = len(grouping.sums)
        return pairs.evidence @ weights

    grouping.merge(confidence)
    return met


def _regress(rows: list[Array], default: Array) -> Array:
    """Newton's method, with a normal prior about `default`. A row ends with its right answer."""
    table = np.vstack([np.empty((0, len(default) + 1)), *rows])
    evidence, answers = table[:, :-1], table[:, -1]
    stiffness = _TRUST / (1 + 0.25 * default**2)
    weights = np.zeros(len(default))
    for _ in range(25):
        chances = sigmoid(evidence @ weights)
        slope = evidence.T @ (chances - answers) + stiffness * (weights - default)
        curvature = (evidence.T * chances * (1 - chances)) @ evidence + np.diag(stiffness)
        weights -= np.linalg.solve(curvature, slope)
    return weights
