"""Model-based region grouping, by highest confidence first.

A group's cost is a weighted sum of TERMS. A partition's cost is the sum over its groups, each in
proportion to its area, plus a price for each group and a reward for each edge between two.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.templates.fitting import Fitter
from shapestream.engine.templates.regions import (
    AREA,
    BELIEF,
    COLOR,
    DEPTH,
    OUTSIDE,
    PRODUCTS,
    Cracks,
    Regions,
)
from shapestream.engine.templates.warps import Boundaries

TERMS = ("color", "area", "deform", "small", "large")
MERGE_EVIDENCE = ("count", *TERMS, "edge", "dip", "neck", "gap")
"""By how much a merge lowers each part of the partition's cost."""
OBJECT_EVIDENCE = ("count", *TERMS, "belief", "depth", "contact", "border")
"""What tells an object from debris."""
_FRAGMENT = 1.0  # the "small" term of a group that may be only part of an object


class Sizes(NamedTuple):
    """The middle and spread of the log of an object's area, in working pixels."""

    center: float
    spread: float

    @property
    def typical(self) -> float:
        return float(np.exp(self.center))

    @classmethod
    def of(cls, areas: Array) -> "Sizes":
        """The sizes of known objects."""
        low, middle, high = np.percentile(np.log(areas), [10, 50, 90])
        return cls(float(middle), max(0.2, float(high - low) / 2.56))

    @classmethod
    def most_of(cls, areas: Array) -> "Sizes":
        """A guess from groups that may be debris, and so count by their widths."""
        middle = np.quantile(np.log(areas), 0.5, weights=np.sqrt(areas), method="inverted_cdf")
        return cls(float(middle), 0.45)


ANY_SIZE = Sizes(0.0, np.inf)


class Weights(NamedTuple):
    """They turn evidence into log odds: that two groups are one object, and that a group is one."""

    merge: Array
    keep: Array


DEFAULT_WEIGHTS = Weights(
    np.array([1.0, 0.5, 10.0, 0.5, 1.0, 1.0, 4.0, 4.0, 0.0, 3.0]),
    np.array([-1.0, 0.0, 4.0, 0.3, 1.5, 0.5, 1.0, 2.0, 0.0, 0.0]),
)
CONTRAST_WEIGHTS = DEFAULT_WEIGHTS._replace(keep=np.append(1.0, DEFAULT_WEIGHTS.keep[1:]))
"""Contrast alone is less sure of a true object than a trained network is, so more is kept."""


class Pairs(NamedTuple):
    """Merges that could be made."""

    groups: Array
    """(n, 2)"""
    terms: Array
    """Of the merged group."""
    evidence: Array


class Grouping:
    """A partition of the regions. Each region starts as a group, and a merge makes a new one."""

    def __init__(self, regions: Regions, fitter: Fitter, sizes: Sizes) -> None:
        self._fitter, self._sizes = fitter, sizes
        self._labels = regions.labels
        self.group_of = np.arange(len(regions.sums))
        self.sums, self._peaks = regions.sums, regions.peaks
        self._keep_cracks(regions.cracks)
        alone = np.column_stack([self.groups, self.groups])
        self.terms = np.vstack([np.zeros(len(TERMS)), self._terms(alone)])

    @property
    def groups(self) -> Array:
        return np.unique(self.group_of)[1:]

    def merge(self, confidence: Callable[[Pairs], Array]) -> None:
        """Make merges while any has a positive confidence.

        A merge goes ahead once neither of its groups has a better one. So distant merges share
        a round, and their fits share a batch.
        """
        pairs = self._pairs(0)
        while len(pairs.groups):
            gains = confidence(pairs)
            ranked = np.argsort(-gains)[: np.count_nonzero(gains > 0)]
            if not len(ranked):
                return
            _, firsts = np.unique(pairs.groups[ranked], return_index=True)
            chosen = ranked[np.bincount(firsts // 2, minlength=len(ranked)) == 2]
            newest = len(self.sums)
            self._unite(pairs.groups[chosen], pairs.terms[chosen])
            untouched = ~np.isin(pairs.groups, pairs.groups[chosen]).any(axis=1)
            fresh = self._pairs(newest)
            pairs = Pairs(
                *(np.concatenate([a[untouched], b]) for a, b in zip(pairs, fresh, strict=True))
            )

    def object_evidence(self) -> Array:
        """A row of OBJECT_EVIDENCE for each of `groups`."""
        groups, owners, neighbors = self.groups, self._cracks.owners, self._cracks.neighbors
        sums, terms = self.sums[groups], self.terms[groups]
        perimeters = np.diff(self._starts)[groups]
        contact, border = (
            np.bincount(owners, where, len(self.sums))[groups] / perimeters
            for where in (neighbors > 0, neighbors == OUTSIDE)
        )
        terms[border > 0, TERMS.index("small")] *= 0.3  # the rest may lie outside the picture
        means = sums[:, [BELIEF, DEPTH]] / sums[:, [AREA]]
        return np.column_stack([np.ones(len(groups)), -terms, means, contact, border > 0])

    def rivalry(self, groups: Array) -> Array:
        """A cost that compares across templates, because no learned weight is in it."""
        _, misfit, deform, small, large = self.terms[groups].T
        return misfit + 0.04 * (deform + small + large)

    def labels(self, groups: Array) -> Array:
        """A picture in which the pixels of groups[i] are i + 1."""
        names = np.zeros(len(self.sums), np.int32)
        names[groups] = np.arange(1, len(groups) + 1)
        return names[self.group_of].take(self._labels)

    def on_border(self, groups: Array) -> Array:
        return np.isin(groups, self._cracks.owners[self._cracks.neighbors == OUTSIDE])

    def boundaries(self, pairs: Array) -> Boundaries:
        """The boundary of each of (n, 2) pairs of groups. A group paired with itself is alone."""
        lengths = np.diff(self._starts)[pairs]
        lengths[pairs[:, 0] == pairs[:, 1], 1] = 0
        lengths = lengths.ravel()
        ends = lengths.cumsum()
        rows = np.repeat(self._starts[pairs.ravel()] + lengths - ends, lengths)
        rows += np.arange(len(rows))
        outer = self._cracks.neighbors[rows] != np.repeat(pairs[:, ::-1].ravel(), lengths)
        starts = np.append(0, outer.cumsum()[ends[1::2] - 1])
        rows, cracks = rows[outer], self._cracks
        return Boundaries(
            cracks.segments.take(rows, axis=0),
            cracks.shifts[rows],
            cracks.neighbors[rows] != 0,
            starts,
        )

    def _keep_cracks(self, cracks: Cracks) -> None:
        rows = np.flatnonzero(cracks.owners != cracks.neighbors)
        self._cracks = cracks.take(rows[np.argsort(cracks.owners[rows], kind="stable")])
        self._starts = np.searchsorted(self._cracks.owners, np.arange(len(self.sums) + 1))

    def _unite(self, pairs: Array, terms: Array) -> None:
        renamed = np.append(np.arange(len(self.sums)), OUTSIDE)
        renamed[pairs] = len(self.sums) + np.arange(len(pairs))[:, None]
        self.group_of = renamed[self.group_of]
        self.sums = np.vstack([self.sums, self.sums[pairs].sum(axis=1)])
        self._peaks = np.append(self._peaks, self._peaks[pairs].max(axis=1))
        self.terms = np.vstack([self.terms, terms])
        owners, neighbors = renamed[self._cracks.owners], renamed[self._cracks.neighbors]
        self._keep_cracks(self._cracks._replace(owners=owners, neighbors=neighbors))

    def _terms(self, pairs: Array) -> Array:
        """TERMS for the union of each pair. Logs keep one wild term from drowning the others."""
        sums = self.sums[pairs[:, 0]] + self.sums[pairs[:, 1]] * (pairs[:, :1] != pairs[:, 1:])
        area = sums[:, AREA]
        mean = sums[:, COLOR] / area[:, None]
        covariance = (sums[:, PRODUCTS] / area[:, None]).reshape(-1, 3, 3)
        covariance -= mean[:, :, None] * mean[:, None]
        color = 0.5 * np.log(np.linalg.det(np.eye(3) + covariance / 0.05))
        fits = self._fitter.fit(self.boundaries(pairs))
        size = (np.log(area) - self._sizes.center) / self._sizes.spread
        small, large = np.log1p(np.minimum(size, 0) ** 2), np.log1p(np.maximum(size, 0) ** 2)
        misfit = np.sqrt(np.log(fits.area_costs).clip(0, 2))
        return np.column_stack([color, misfit, np.log1p(fits.deform_costs), small, large])

    def _pairs(self, newest: int) -> Pairs:
        """The merges that involve a group numbered `newest` or later."""
        cracks, count = self._cracks, len(self.sums)
        between = np.flatnonzero((cracks.neighbors > 0) & (cracks.neighbors < cracks.owners))
        codes = cracks.owners[between].astype(np.int64) * count + cracks.neighbors[between]
        codes, which, lengths = np.unique(codes, return_inverse=True, return_counts=True)
        edges = np.bincount(which, cracks.edges[between], len(codes)) / lengths
        saddles = np.zeros(len(codes))
        np.maximum.at(saddles, which, cracks.depths[between].astype(float))
        pairs = np.column_stack(np.divmod(codes, count))
        dips = 1 - saddles / (self._peaks[pairs].min(axis=1) + 1e-6)
        necks = lengths / np.sqrt(self.sums[pairs, AREA].min(axis=1))
        seams = np.column_stack([-edges, -dips, necks.clip(0, 2), np.zeros(len(pairs))])

        apart = self._across_neighbors(pairs, codes)
        pairs = np.vstack([pairs, apart])
        seams = np.vstack([seams, np.tile((0, 0, 0, -1), (len(apart), 1))])
        new = pairs[:, 0] >= newest
        pairs, seams = pairs[new], seams[new]

        terms = self._terms(pairs)
        shares = self.sums[pairs, AREA] / self.sums[pairs, AREA].sum(axis=1, keepdims=True)
        before = np.einsum("np,npt->nt", shares, self.terms[pairs])
        return Pairs(pairs, terms, np.column_stack([np.ones(len(pairs)), before - terms, seams]))

    def _across_neighbors(self, touching: Array, codes: Array) -> Array:
        """Pairs of undersized groups with a common neighbor, which may lie across one object."""
        links = np.vstack([touching, touching[:, ::-1]])
        links = links[self.terms[links[:, 1], TERMS.index("small")] > _FRAGMENT]
        links = links[np.lexsort(links.T[::-1])]
        found = [
            np.column_stack([links[k:, 1], links[:-k, 1]])[links[k:, 0] == links[:-k, 0]]
            for k in range(1, 5)
        ]
        apart = np.setdiff1d(np.vstack(found) @ (len(self.sums), 1), codes)
        return np.column_stack(np.divmod(apart, len(self.sums)))
