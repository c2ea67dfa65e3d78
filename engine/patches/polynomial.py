"""Quartic implicit polynomials: the 3L fit, and the PIM distance between two of them."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.cholesky import factor, solve
from shapestream.engine.kernel import f32, kernel

POWERS = np.array([(total - j, j) for total in range(5) for j in range(total + 1)])
"""The powers of x and y that each coefficient multiplies: 1, x, y, x², xy, ..., y⁴."""

TERMS = len(POWERS)
OFFSET = 0.15
"""How far the two outer level sets lie from a curve whose spread is about 1."""

RIDGE = np.array([0.01 / 24 / math.comb(i + j, i) for i, j in POWERS])
"""A penalty on each coefficient for each point, weighted so that no turn changes it."""


def monomials(points: Array) -> Array:
    """(..., 15): each term's value at each of (..., 2) points."""
    return (points[..., None, :] ** POWERS).prod(axis=-1)


def pim_matrix(points: Array) -> Array:
    """M, for which aᵀ M b is the mean of the product of two polynomials over (n, 2) points."""
    terms = monomials(points)
    return terms.T @ terms / len(points)


def pim_distance(first: Array, second: Array, points: Array) -> float:
    """The mean squared difference of two polynomials over points: about that of their curves."""
    difference = first - second
    return float(difference @ pim_matrix(points) @ difference)


@kernel
def fit_3l(curves: Array) -> Array:
    """Fit each of (curves, 4, n) float32 rows of x, y and unit normals. Returns (curves, 15).

    Minimizes the ridge plus the sum of f(p)² + (f(p + c·normal) - c)² + (f(p - c·normal) + c)².
    """
    count = curves.shape[2]
    coefficients = np.empty((len(curves), TERMS))
    x_powers, y_powers = np.ones((9, 3 * count), np.float32), np.ones((9, 3 * count), np.float32)
    moments, normal = np.empty((9, 9)), np.empty((TERMS, TERMS))
    offset = f32(OFFSET)
    for curve in range(len(curves)):
        for level in range(3):
            shift = f32(level - 1) * offset
            for k in range(count):
                x_powers[1, level * count + k] = curves[curve, 0, k] + shift * curves[curve, 2, k]
                y_powers[1, level * count + k] = curves[curve, 1, k] + shift * curves[curve, 3, k]
        for power in range(1, 8):
            for k in range(3 * count):
                x_powers[power + 1, k] = x_powers[power, k] * x_powers[1, k]
                y_powers[power + 1, k] = y_powers[power, k] * y_powers[1, k]
        # The normal matrix has 120 entries, but only these 45 different ones.
        for i in range(9):
            for j in range(9 - i):
                total = f32(0)
                for k in range(3 * count):
                    total += x_powers[i, k] * y_powers[j, k]
                moments[i, j] = total
        solution = coefficients[curve]
        for row in range(TERMS):
            i, j = POWERS[row, 0], POWERS[row, 1]
            total = f32(0)
            for k in range(count):
                outer = x_powers[i, 2 * count + k] * y_powers[j, 2 * count + k]
                total += outer - x_powers[i, k] * y_powers[j, k]
            solution[row] = offset * total
            for column in range(row + 1):
                normal[row, column] = moments[i + POWERS[column, 0], j + POWERS[column, 1]]
            normal[row, row] += count * RIDGE[row]
        factor(normal, TERMS)
        solve(normal, solution, TERMS)
    return coefficients
