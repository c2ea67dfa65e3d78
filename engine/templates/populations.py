"""Pictures compared by the distributions of their objects' shapes."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.templates import PopulationMatch, Specimen

Table = Mapping[str, Array]
"""One picture's population: for each parameter, a value for each object."""

MEASURES = ("area", "length", "width", "cost")
DEFAULT_PARAMETERS = ("stretch", "width", "cost")
DEFAULT_BINS, MAX_BINS = 6, 256

METRICS: dict[str, Callable[[Array, Array], Array]] = {
    "bhattacharyya": lambda p, q: np.sqrt((1 - np.sqrt(p * q).sum(axis=-1)).clip(0)),
    "chi-squared": lambda p, q: ((p - q) ** 2 / np.maximum(p + q, 1e-12)).sum(axis=-1) / 2,
    "intersection": lambda p, q: (1 - np.minimum(p, q).sum(axis=-1)).clip(0),
}
"""Distances between histograms, from 0 for equal ones to 1 for disjoint ones."""


class Ranking(NamedTuple):
    matches: list[PopulationMatch]
    """Most alike first."""
    centers: Array
    """(parameters, bins): the value at the middle of each bin."""
    query: Array
    """(parameters, bins): the query's histograms."""
    histograms: Array
    """(matches, parameters, bins)"""


def tabulate(specimens: Sequence[Specimen]) -> dict[str, Array]:
    """The parameters and measures that all the objects have, but for those cut by the border."""
    rows = [
        {**each.parameters, **{measure: getattr(each, measure) for measure in MEASURES}}
        for each in specimens
        if not each.on_border
    ]
    names = [name for name in rows[0] if all(name in row for row in rows)] if rows else []
    return {name: np.array([row[name] for row in rows], np.float32) for name in names}


def bin_centers(tables: Sequence[Table], parameters: Sequence[str], bins: int) -> Array:
    """(parameters, bins), at quantiles of all the objects, so that every bin is of use."""
    if not 2 <= bins <= MAX_BINS:
        raise BadInput(f"the number of bins must be from 2 to {MAX_BINS}, not {bins}")
    if not parameters:
        raise BadInput("choose at least one parameter")
    shares = np.linspace(0.02, 0.98, bins)
    pooled = (np.concatenate([_column(table, name) for table in tables]) for name in parameters)
    return np.array([np.quantile(values, shares) for values in pooled])


def histograms(table: Table, parameters: Sequence[str], centers: Array) -> Array:
    """(parameters, bins), each row summing to 1. A value is shared between its two nearest bins."""
    bins = np.arange(centers.shape[1])
    rows = []
    for name, middles in zip(parameters, centers, strict=True):
        places = np.interp(_column(table, name), middles, bins)
        rows.append((1 - np.abs(places[:, None] - bins)).clip(0).mean(axis=0))
    return np.array(rows)


def rank(
    query: Table,
    stored: Mapping[str, Table],
    parameters: Sequence[str] = DEFAULT_PARAMETERS,
    bins: int = DEFAULT_BINS,
    metric: str = "bhattacharyya",
) -> Ranking:
    """The stored pictures that hold objects, by their mean distance over the parameters."""
    if metric not in METRICS:
        raise BadInput(f"the metric must be one of {', '.join(METRICS)}, not {metric!r}")
    if not query:
        raise BadInput("the query picture holds no whole object")
    names = [name for name, table in stored.items() if table]
    centers = bin_centers([stored[name] for name in names] or [query], parameters, bins)
    own = histograms(query, parameters, centers)
    others = np.reshape(
        [histograms(stored[n], parameters, centers) for n in names], (-1, *own.shape)
    )
    distances = METRICS[metric](own, others).mean(axis=1)
    order = np.argsort(distances, kind="stable")
    matches = [PopulationMatch(names[i], float(distances[i])) for i in order]
    return Ranking(matches, centers, own, others[order])


def _column(table: Table, name: str) -> Array:
    if name not in table:
        raise BadInput(f"there is no parameter {name!r}; choose from {', '.join(table)}")
    return table[name]
