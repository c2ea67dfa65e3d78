"""The normal equations of a 3L fit, in a Chebyshev basis on the data's own bounding box.

Since 2 Tᵢ Tⱼ = Tᵢ₊ⱼ + T|ᵢ₋ⱼ|, their matrix follows from the sums of the basis of twice the degree.
That is far fewer sums over the points than the matrix has entries. A curve is treated as a surface
with no terms in z.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv, dsyev

from shapestream.common.arrays import Array
from shapestream.common.polynomials import Fit, Polynomial
from shapestream.engine.kernel import kernel

OFFSET = 0.03
"""How far the outer level sets lie from the data, as a share of its root mean square radius."""

RIDGE = 4e-7
"""The penalty, for each point, on a coefficient times one more than its degree, squared."""

_BLOCK = 128


class Spread(NamedTuple):
    center: Array
    variances: Array
    """Along the principal axes, ascending."""
    axes: Array
    """As columns."""

    @classmethod
    def of(cls, points: Array) -> "Spread":
        center, covariance = _covariance(points)
        return cls(center, *dsyev(covariance)[:2])

    @property
    def radius(self) -> float:
        return math.sqrt(sum(self.variances.tolist()))


class Equations:
    """They serve any degree up to the one that they were summed for."""

    def __init__(
        self, points: Array, normals: Array, spread: Spread, degree: int, offset: float = OFFSET
    ) -> None:
        self._points, self._offset = points, offset * spread.radius
        self._frame = _box(points, spread.center, spread.axes, self._offset)
        self._sums, self._targets = _sum_basis(points, normals, self._frame, self._offset, degree)

    def solve(self, degree: int, ridge: float = RIDGE) -> Fit:
        count, dimension = self._points.shape
        powers, places = _terms(degree, dimension)
        matrix, right = _assemble(self._sums, self._targets, powers, ridge * count)
        _, solution, failed = dposv(matrix.T, right, overwrite_a=True)
        if failed:  # rounding outweighed the ridge
            return self.solve(degree, max(100 * ridge, 1e-14))
        coefficients = np.zeros((degree + 1,) * dimension)
        coefficients.put(places, self._offset * solution)
        residual = max(1 - float(solution @ right) / (2 * count), 0.0)
        return Fit(Polynomial(coefficients, self._frame), self._points, residual)


def term_count(degree: int, dimension: int) -> int:
    return math.comb(degree + dimension, dimension)


@cache
def _terms(degree: int, dimension: int) -> tuple[Array, Array]:
    """Each term's three degrees, and its place in a flattened array of coefficients."""
    powers = np.indices((degree + 1,) * dimension).reshape(dimension, -1).T
    places = np.flatnonzero(powers.sum(axis=1) <= degree)
    return np.ascontiguousarray(np.pad(powers[places], ((0, 0), (0, 3 - dimension)))), places


@kernel
def _covariance(points: Array) -> tuple[Array, Array]:
    count, dimension = points.shape
    center, covariance = np.zeros(dimension), np.zeros((dimension, dimension))
    for a in range(dimension):
        total = 0.0
        for i in range(count):
            total += points[i, a]
        center[a] = total / count
        for b in range(a + 1):
            total = 0.0
            for i in range(count):
                total += (points[i, a] - center[a]) * (points[i, b] - center[b])
            covariance[a, b] = covariance[b, a] = total / count
    return center, covariance


@kernel
def _box(points: Array, center: Array, axes: Array, margin: float) -> Array:
    count, dimension = points.shape
    frame = np.zeros((dimension, dimension + 1))
    for a in range(dimension):
        low = high = 0.0
        for i in range(count):
            along = 0.0
            for b in range(dimension):
                along += (points[i, b] - center[b]) * axes[b, a]
            low, high = min(low, along), max(high, along)
        half = (high - low) / 2 + margin
        frame[a, dimension] = -(high + low) / 2 / half
        for b in range(dimension):
            frame[a, b] = axes[b, a] / half
            frame[a, dimension] -= center[b] * frame[a, b]
    return frame


@kernel
def _sum_basis(
    points: Array, normals: Array, frame: Array, offset: float, degree: int
) -> tuple[Array, Array]:
    """Each basis function summed over the three level sets, and again times their -1, 0 and 1."""
    count, dimension = points.shape
    size = 2 * degree + 1
    depth = size if dimension == 3 else 1
    sums, targets = np.zeros((size, size, depth)), np.zeros((size, size, depth))
    basis, product = np.ones((3, size, 3 * _BLOCK)), np.empty(3 * _BLOCK)
    for start in range(0, count, _BLOCK):
        taken = min(_BLOCK, count - start)
        for a in range(dimension):
            u = basis[a, 1]
            for p in range(taken):
                along, step = frame[a, dimension], 0.0
                for b in range(dimension):
                    along += frame[a, b] * points[start + p, b]
                    step += frame[a, b] * normals[start + p, b] * offset
                u[p], u[taken + p], u[2 * taken + p] = along - step, along + step, along
            for i in range(2, size):
                new, last, older = basis[a, i], basis[a, i - 1], basis[a, i - 2]
                for p in range(3 * taken):
                    new[p] = 2 * u[p] * last[p] - older[p]
        for k in range(depth):
            for j in range(size - k):
                for p in range(3 * taken):
                    product[p] = basis[1, j, p] * basis[2, k, p]
                for i in range(size - k - j):
                    first, total = basis[0, i], 0.0
                    for p in range(3 * taken):
                        total += first[p] * product[p]
                    sums[i, j, k] += total
                    if i + j + k <= degree:
                        total, outer, outer_product = 0.0, first[taken:], product[taken:]
                        for p in range(taken):
                            total += outer[p] * outer_product[p] - first[p] * product[p]
                        targets[i, j, k] += total
    return sums, targets


@kernel
def _assemble(sums: Array, targets: Array, powers: Array, ridge: float) -> tuple[Array, Array]:
    """The lower triangle of the matrix, and the right-hand side."""
    matrix, right = np.zeros((len(powers), len(powers))), np.empty(len(powers))
    for row in range(len(powers)):
        a, b, c = powers[row, 0], powers[row, 1], powers[row, 2]
        right[row] = targets[a, b, c]
        for column in range(row + 1):
            d, e, f = powers[column, 0], powers[column, 1], powers[column, 2]
            total = 0.0
            for i in (a + d, abs(a - d)):
                for j in (b + e, abs(b - e)):
                    total += sums[i, j, c + f] + sums[i, j, abs(c - f)]
            matrix[row, column] = total / 8
        matrix[row, row] += ridge * (1 + a + b + c) ** 2
    return matrix, right
