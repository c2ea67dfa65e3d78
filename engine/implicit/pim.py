"""Polynomial interpolated measures: the inner product that a set of points gives polynomials."""

import math
from collections.abc import Sequence

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.polynomials import Comparison, Decomposition, Fit, Over, Polynomial
from shapestream.common.toolkit import check_over


def compare(first: Fit, second: Fit, over: Over = "union") -> Comparison:
    """PIM between two fits where they lie, over the points of either or both. Degrees may differ.

    An open curve or surface has no outside, so the second polynomial takes the sign that makes its
    gradients agree with the first's.
    """
    if first.polynomial.dimension != second.polynomial.dimension:
        raise BadInput("a curve cannot be compared with a surface")
    sets = {"first": [first], "second": [second], "union": [first, second]}
    check_over(over)
    points = np.concatenate([each.points for each in sets[over]])
    probes = points[:: len(points) // 500 + 1]
    slopes = (first.polynomial.gradient(probes) * second.polynomial.gradient(probes)).sum(axis=1)
    ours, theirs = _values([first.polynomial, second.polynomial], points)
    theirs *= -1 if np.sign(slopes).sum() < 0 else 1
    product, norms = float(ours @ theirs), (float(ours @ ours), float(theirs @ theirs))
    cosine = product / (math.sqrt(norms[0] * norms[1]) or math.inf)
    return Comparison(float(np.square(ours - theirs).sum()), product, *norms, cosine)


def distance(first: Polynomial, second: Polynomial, points: Array) -> float:
    """The mean of (f - g)² over any (n, dimension) points."""
    ours, theirs = _values([first, second], points)
    return float(np.square(ours - theirs).sum())


def inner_product(first: Polynomial, second: Polynomial, points: Array) -> float:
    """The mean of f·g over any (n, dimension) points."""
    ours, theirs = _values([first, second], points)
    return float(ours @ theirs)


def decompose(polynomial: Polynomial, onto: Sequence[Polynomial], points: Array) -> Decomposition:
    """Project a polynomial onto the span of others, under the inner product over the points."""
    values = _values([polynomial, *onto], points)
    weights = np.linalg.lstsq(values[1:].T, values[0])[0]
    for weight, other in zip(weights.tolist(), onto, strict=True):
        polynomial -= weight * other
    return Decomposition(weights, polynomial)


def _values(polynomials: Sequence[Polynomial], points: Array) -> Array:
    """A row for each polynomial, whose dot products are the inner products.

    This equals aᵀ M b, but needs no common basis and does not square the rounding error.
    """
    points = np.asarray(points, float)
    if points.ndim != 2 or not len(points) or not np.isfinite(points).all():
        raise BadInput("PIM needs at least one point, as rows of finite numbers")
    return np.array([polynomial(points) for polynomial in polynomials]) / math.sqrt(len(points))
