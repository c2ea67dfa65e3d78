"""Algebraic invariants: functions of a polynomial's coefficients that a pose leaves alone.

A polynomial is a sum of forms, each of one degree. Turning it changes neither the Bombieri norm of
a form nor that of any power of the form's Laplacian. Shifts and affine maps are first undone, by
moving the polynomial to a position that its own coefficients define.
"""

import math
from functools import cache

import numpy as np
from scipy.linalg import expm
from scipy.optimize import brentq, least_squares
from scipy.special import factorial

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.polynomials import Polynomial


def euclidean_invariants(polynomial: Polynomial) -> Array:
    """Numbers that no turn, flip or shift changes: 9 for a quartic.

    They are the norms of each form and of its repeated Laplacians, the leading form's first. Those
    of the form of degree k are in the data's units to the power 1 - k.
    """
    upright, size = _about_its_box(polynomial)
    norms, degrees = _norms(_centered(upright).monomials())
    return norms * size ** (1.0 - degrees)


def affine_invariants(polynomial: Polynomial) -> Array:
    """Numbers that no affine map, and no factor on the polynomial, changes: 8 for a quartic.

    To compare data seen at a slant, fit them with `affine=True`.
    """
    degree = polynomial.degree
    if degree < 3:
        raise BadInput("affine invariants need degree 3 or more: all ellipses are affinely equal")
    boxed = polynomial.transformed(polynomial.frame)
    norms, degrees = _norms(_centered(_rounded(boxed)).monomials())
    # The unit of length is the one at which the lower forms together weigh as much as the leading.
    shares, drops = norms[1:] / norms[0], degree - degrees[1:]
    lower = (drops > 0) & (np.diff(degrees) < 0)
    if shares[lower].max() < 1e-9:
        return np.where(drops > 0, 0, shares)
    unit = brentq(lambda u: np.square(shares * np.exp(-u * drops))[lower].sum() - 1, -15, 15)
    return shares * np.exp(-unit * drops)


def _about_its_box(polynomial: Polynomial) -> tuple[Polynomial, float]:
    """Moved and scaled to where powers of x and y are well conditioned, and by what scale."""
    dimension = polynomial.dimension
    size = 1 / np.linalg.svd(polynomial.frame[:, :-1], compute_uv=False)[-1]
    middle = polynomial.from_box(np.zeros(dimension))
    return polynomial.transformed(np.column_stack([np.eye(dimension), -middle]) / size), size


def _centered(polynomial: Polynomial) -> Polynomial:
    """Shifted so that the form below the leading one is least. That shift is linear in it."""
    slopes, below = _leading_slopes(polynomial)
    shift = np.linalg.lstsq(slopes.T, below, rcond=1e-7)[0]
    return polynomial.transformed(np.column_stack([np.eye(len(shift)), shift]))


def _rounded(polynomial: Polynomial) -> Polynomial:
    """Mapped, keeping volume, so that the leading form's norm is least: unique but for a turn."""
    size = polynomial.dimension
    upper = tuple(indices[:-1] for indices in np.triu_indices(size))

    def stretched(entries: Array) -> Polynomial:
        logarithm = np.zeros((size, size))
        logarithm[upper] = logarithm.T[upper] = entries
        logarithm[-1, -1] = -np.trace(logarithm)
        return polynomial.transformed(np.pad(expm(logarithm), ((0, 0), (0, 1))))

    def imbalance(entries: Array) -> Array:
        """At the least norm, the form's derivatives are orthogonal and equally long."""
        slopes, _ = _leading_slopes(stretched(entries))
        gram = slopes @ slopes.T
        return (gram / (np.trace(gram) or 1) - np.eye(size) / size)[upper]

    found = least_squares(imbalance, np.zeros(len(upper[0])), bounds=(-4, 4), gtol=1e-14)
    if np.abs(found.fun).max() > 1e-6:
        raise BadInput("the leading form is degenerate, so affine invariants are not defined")
    return stretched(found.x)


def _leading_slopes(polynomial: Polynomial) -> tuple[Array, Array]:
    """The leading form's partial derivatives, and the form below it, as Bombieri vectors."""
    monomials = polynomial.monomials()
    degrees, weights = _bombieri(monomials.shape)
    below = degrees == polynomial.degree - 1
    slopes = [(weights * _derivative(monomials, axis))[below] for axis in range(monomials.ndim)]
    return np.array(slopes), (weights * monomials)[below]


def _norms(monomials: Array) -> tuple[Array, Array]:
    """The norms, and the degree of the form that each came from."""
    degrees, weights = _bombieri(monomials.shape)
    top, found = len(monomials) - 1, []
    for times in range(top // 2 + 1):
        squares = np.bincount(degrees.ravel(), np.square(weights * monomials).ravel())
        for degree in range(2 * times, top + 1):
            norm = math.sqrt(squares[degree - 2 * times]) / math.perm(degree, 2 * times)
            found.append((-degree, times, norm))
        axes = range(monomials.ndim)
        monomials = np.sum([_derivative(_derivative(monomials, a), a) for a in axes], axis=0)
    negated, _, norms = np.array(sorted(found)).T
    return norms, -negated


def _derivative(monomials: Array, axis: int) -> Array:
    lowering = np.diag(np.arange(1.0, len(monomials)), -1)
    return (monomials.swapaxes(axis, -1) @ lowering).swapaxes(axis, -1)


@cache
def _bombieri(shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Each monomial's degree, and the weight that makes sums of squares proof against turning."""
    powers = np.indices(shape)
    degrees = powers.sum(axis=0)
    return degrees, np.sqrt(factorial(powers).prod(axis=0) / factorial(degrees))
