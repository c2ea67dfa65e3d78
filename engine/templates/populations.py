"""Pictures compared by the distributions of their objects' shapes.

A picture's table has a row for each whole object: the template's parameters, then MEASURES.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.populations import Comparison, Population
from shapestream.common.templates import Specimen

MEASURES = ("area", "length", "width", "circularity", "roughness", "cost")

METRICS: dict[str, Callable[[Array, Array], Array]] = {
    "bhattacharyya": lambda p, q: np.sqrt((1 - np.sqrt(p * q).sum(axis=-1)).clip(0)),
    "chi-squared": lambda p, q: ((p - q) ** 2 / np.maximum(p + q, 1e-12)).sum(axis=-1) / 2,
    "intersection": lambda p, q: (1 - np.minimum(p, q).sum(axis=-1)).clip(0),
}
"""Distances between histograms, from 0 for equal ones to 1 for disjoint ones."""


def tabulate(specimens: Sequence[Specimen]) -> Array:
    """Sizes are in mm where known. Objects that the border cuts are left out."""
    rows = [
        [
            *each.parameters.values(),
            *each.sizes,
            _circularity(each),
            each.roughness,
            each.cost,
        ]
        for each in specimens
        if not each.on_border
    ]
    if not rows:
        raise BadInput("the picture shows no whole object")
    return np.array(rows, np.float32)


def _circularity(found: Specimen) -> float:
    """1 for a disc."""
    perimeter = np.hypot(*(found.outline - np.roll(found.outline, 1, axis=0)).T).sum()
    return 4 * np.pi * found.area / perimeter**2


def rank(
    query: Array, stored: Mapping[str, Array], parameters: Sequence[str], comparison: Comparison
) -> tuple[Array, Population, list[Population]]:
    """The bins' centers, the query, and the stored pictures of least mean distance from it."""
    columns = _checked_columns(comparison, [*parameters, *MEASURES])
    names, tables = ["", *stored], [query, *stored.values()]
    values = np.concatenate([table[:, columns] for table in tables])
    counts = np.array([len(table) for table in tables])
    # At quantiles of the stored objects, so that every bin is of use.
    shares = np.linspace(0.02, 0.98, comparison.bins)
    centers = np.quantile(values[len(query) :] if stored else values, shares, axis=0).T
    shapes = histograms(values, counts, centers)
    distances = METRICS[comparison.metric](shapes[0], shapes).mean(axis=1)
    best = 1 + np.argsort(distances[1:], kind="stable")[: comparison.top]
    matches = [Population(names[i], int(counts[i]), float(distances[i]), shapes[i]) for i in best]
    return centers, Population("", len(query), 0.0, shapes[0]), matches


def histograms(values: Array, counts: Array, centers: Array) -> Array:
    """(pictures, parameters, bins), from all the pictures' rows in turn.

    A value is shared between its two nearest bins, so that a small change in it is a small change.
    """
    bins = centers.shape[1]
    firsts = np.repeat(np.arange(len(counts)) * bins, counts)
    totals = []
    for column, middles in zip(values.T, centers, strict=True):
        places = np.interp(column, middles, np.arange(bins))
        lower = np.minimum(places.astype(int), bins - 2)
        below = np.bincount(firsts + lower, 1 - (places - lower), len(counts) * bins)
        above = np.bincount(firsts + lower + 1, places - lower, len(counts) * bins)
        totals.append((below + above).reshape(-1, bins))
    return np.stack(totals, axis=1) / counts[:, None, None]


def _checked_columns(comparison: Comparison, known: Sequence[str]) -> list[int]:
    if comparison.metric not in METRICS:
        raise BadInput(f"the metric must be one of {', '.join(METRICS)}, not {comparison.metric!r}")
    for name in comparison.parameters:
        if name not in known:
            raise BadInput(f"there is no parameter {name!r}; choose from {', '.join(known)}")
    return [known.index(name) for name in comparison.parameters]
