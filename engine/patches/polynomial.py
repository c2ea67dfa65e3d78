"""Quartic implicit polynomials: the 3L fit."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, inlined, kernel, step, unsigned

POWERS = np.array([(total - j, j) for total in range(5) for j in range(total + 1)])
"""The powers of x and y that each coefficient multiplies: 1, x, y, x², xy, ..., y⁴."""

TERMS = len(POWERS)
OFFSET = 0.15
"""How far the two outer level sets lie from a curve whose spread is about 1."""

RIDGE = np.array([0.01 / 24 / math.comb(i + j, i) for i, j in POWERS])
"""A penalty on each coefficient for each point, weighted so that no turn changes it."""

_LANES, _RIGHT = 48, TERMS * TERMS
_MOMENT = (POWERS[:, None] + POWERS) @ (9, 1)  # which moment each entry of the normal matrix is


@inlined
def _subtract_products(system: Array, target: int, first: int, second: int, lanes: int) -> None:
    target, first, second = unsigned(target), unsigned(first), unsigned(second)
    for lane in range(lanes):
        system[target, lane] -= system[first, lane] * system[second, lane]


@inlined
def _multiply(system: Array, target: int, factor: int, lanes: int) -> None:
    target, factor = unsigned(target), unsigned(factor)
    for lane in range(lanes):
        system[target, lane] *= system[factor, lane]


@step
def _solve_side_by_side(system: Array, lanes: int) -> None:
    """Cholesky's method on many systems at once, which vectorizes where one small system cannot.

    Row i * TERMS + j holds each matrix's entry (i, j), and the right side is row i = TERMS.
    """
    for i in range(TERMS + 1):
        for j in range(min(i + 1, TERMS)):
            for k in range(j):
                _subtract_products(system, i * TERMS + j, i * TERMS + k, j * TERMS + k, lanes)
            if j < i:
                _multiply(system, i * TERMS + j, j * TERMS + j, lanes)
            else:
                diagonal = system[i * TERMS + i]
                for lane in range(lanes):
                    diagonal[lane] = 1 / math.sqrt(max(diagonal[lane], 1e-30))
    for i in range(TERMS - 1, -1, -1):
        for k in range(i + 1, TERMS):
            _subtract_products(system, _RIGHT + i, k * TERMS + i, _RIGHT + k, lanes)
        _multiply(system, _RIGHT + i, i * TERMS + i, lanes)


@kernel
def fit_3l(curves: Array) -> Array:
    """Fit each of (curves, 4, n) float32 rows of x, y and unit normals. Returns (curves, 15).

    Minimizes the ridge plus the sum of f(p)² + (f(p + c·normal) - c)² + (f(p - c·normal) + c)².
    """
    count = curves.shape[2]
    coefficients = np.empty((len(curves), TERMS))
    x_powers, y_powers = np.ones((9, 3 * count), np.float32), np.ones((9, 3 * count), np.float32)
    moments, system = np.empty((9, 9)), np.empty((_RIGHT + TERMS, _LANES + 8))
    offset = f32(OFFSET)
    for curve in range(len(curves)):
        for level in range(3):
            shift = f32(level - 1) * offset
            for k in range(count):
                x_powers[1, unsigned(level * count + k)] = (
                    curves[curve, 0, k] + shift * curves[curve, 2, k]
                )
                y_powers[1, unsigned(level * count + k)] = (
                    curves[curve, 1, k] + shift * curves[curve, 3, k]
                )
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
        lane = curve % _LANES
        for row in range(TERMS):
            i, j = unsigned(POWERS[row, 0]), unsigned(POWERS[row, 1])
            total = f32(0)
            for k in range(count):
                outer = unsigned(2 * count + k)
                total += x_powers[i, outer] * y_powers[j, outer] - x_powers[i, k] * y_powers[j, k]
            system[_RIGHT + row, lane] = offset * total
            for column in range(row + 1):
                system[row * TERMS + column, lane] = moments.flat[unsigned(_MOMENT[row, column])]
            system[row * TERMS + row, lane] += count * RIDGE[row]
        if lane == _LANES - 1 or curve == len(curves) - 1:
            _solve_side_by_side(system, lane + 1)
            for done in range(lane + 1):
                for term in range(TERMS):
                    coefficients[curve - lane + done, term] = system[_RIGHT + term, done]
    return coefficients
