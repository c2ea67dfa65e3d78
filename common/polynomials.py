"""Implicit polynomials, and what the toolkit says of them. NumPy alone evaluates them."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from numpy.polynomial import chebyshev

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput

MAX_DEGREE = 18
_CHUNK = 4096
_LEVEL = 1e-9
"""A slope that is only rounding error. That of a distance is 1."""

Over = Literal["first", "second", "union"]
"""Whose points two fits are compared over."""


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A function of the plane or of space that is zero on a curve or a surface.

    Near its data, a fitted one is about the signed distance to them, positive outside.
    """

    coefficients: Array
    """(degree + 1,) along each axis: [i, j] multiplies the Chebyshev product Tᵢ(u) Tⱼ(v)."""
    frame: Array
    """(dimension, dimension + 1): x, y to u, v. It takes the data into the box from -1 to 1."""

    @property
    def degree(self) -> int:
        return len(self.coefficients) - 1

    @property
    def dimension(self) -> int:
        return self.coefficients.ndim

    def __call__(self, points: Array) -> Array:
        """The values at (..., dimension) points."""
        return self._evaluate(self.coefficients[..., None], points)[..., 0]

    def gradient(self, points: Array) -> Array:
        """(..., dimension): the gradients at such points."""
        derivative = _derivative(self.degree)
        slopes = [_along(axis, derivative, self.coefficients) for axis in range(self.dimension)]
        return self._evaluate(np.stack(slopes, axis=-1), points) @ self.frame[:, :-1]

    def distance(self, points: Array) -> Array:
        """How far points lie from the zero set, to first order; at most the box's length."""
        slope = np.linalg.norm(self.gradient(points), axis=-1)
        length = 2 / np.linalg.norm(self.frame[:, :-1], -2)
        apart = np.abs(self(points)) / slope.clip(_LEVEL)
        return np.where(slope > _LEVEL, apart.clip(max=length), length)

    def transformed(self, pose: Array) -> "Polynomial":
        """The polynomial of the data moved by an affine pose, (dimension, dimension + 1).

        Its values grow with the pose's scale, so that they remain distances.
        """
        pose, size = np.asarray(pose, float), self.dimension
        if pose.shape == (size + 1, size + 1) and np.allclose(pose[-1], np.eye(size + 1)[-1]):
            pose = pose[:-1]
        if pose.shape != (size, size + 1) or not np.isfinite(pose).all():
            raise BadInput(f"the pose must be an affine {size}x{size + 1} matrix of finite numbers")
        stretches = np.linalg.svd(pose[:, :-1], compute_uv=False)
        if stretches[-1] <= 1e-12 * stretches[0]:
            raise BadInput("the pose is singular: it flattens the shape")
        scale = stretches.prod() ** (1 / size)
        return Polynomial(scale * self.coefficients, self.frame @ _inverse(pose))

    def monomials(self) -> Array:
        """[i, j] multiplies xⁱ yʲ. At high degrees, first move the data near the origin."""
        corners = self.from_box(np.indices((2,) * self.dimension).T * 2.0 - 1)
        reach = np.abs(corners).max() / 2
        nodes, solver = _interpolation(self.degree)
        places = np.indices(self.coefficients.shape)
        values = self(reach * np.moveaxis(nodes[places], 0, -1))
        for axis in range(self.dimension):
            values = _along(axis, solver, values)
        degrees = places.sum(axis=0)
        return np.where(degrees <= self.degree, values / reach**degrees, 0)

    def on_grid(self, ticks: Array) -> Array:
        """The values on the grid that has these ticks along each axis of the box."""
        values, basis = self.coefficients, chebyshev.chebvander(ticks, self.degree)
        for axis in range(self.dimension):
            values = _along(axis, basis, values)
        return values

    def from_box(self, points: Array) -> Array:
        """(..., dimension) points of the box, in the data's coordinates."""
        back = _inverse(self.frame)[:-1]
        return points @ back[:, :-1].T + back[:, -1]

    def __mul__(self, factor: float) -> "Polynomial":
        return replace(self, coefficients=factor * self.coefficients)

    __rmul__ = __mul__

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        """The difference, in the frame of the one of higher degree."""
        if other.degree > self.degree:
            return -1 * (other - self)
        nodes = _interpolation(self.degree)[0]
        values = other(
            self.from_box(np.moveaxis(nodes[np.indices(self.coefficients.shape)], 0, -1))
        )
        solver = np.linalg.inv(chebyshev.chebvander(nodes, self.degree))
        for axis in range(self.dimension):
            values = _along(axis, solver, values)
        return replace(self, coefficients=self.coefficients - values)

    def _evaluate(self, coefficients: Array, points: Array) -> Array:
        """Several polynomials in this frame at once: one for each place of the last axis."""
        points = np.asarray(points, float)
        if points.shape[-1:] != (self.dimension,):
            raise BadInput(f"the points must have {self.dimension} coordinates each")
        boxed = points.reshape(-1, self.dimension) @ self.frame[:, :-1].T + self.frame[:, -1]
        values = np.empty((len(boxed), coefficients.shape[-1]))
        for start in range(0, len(boxed), _CHUNK):
            first, *others = chebyshev.chebvander(boxed[start : start + _CHUNK].T, self.degree)
            partial = first @ coefficients.reshape(self.degree + 1, -1)
            for basis in others:
                partial = (basis[:, None] @ partial.reshape(*basis.shape, -1))[:, 0]
            values[start : start + _CHUNK] = partial
        return values.reshape(*points.shape[:-1], coefficients.shape[-1])


@dataclass(frozen=True, eq=False)
class Fit:
    """A polynomial, and the data that it was fitted to."""

    polynomial: Polynomial
    points: Array
    """(n, dimension)."""
    residual: float
    """The 3L objective as a share of that of the zero polynomial: 0 is perfect, 1 useless."""

    @property
    def error(self) -> float:
        """The root mean square distance from the points to the zero set, in the data's units."""
        return float(np.sqrt(np.square(self.polynomial.distance(self.points)).mean()))


@dataclass(frozen=True)
class Comparison:
    """Two fits under PIM. All but `cosine` are in the data's units, squared."""

    distance: float
    """The mean squared difference of the polynomials: about that of their curves or surfaces."""
    inner_product: float
    first_norm: float
    second_norm: float
    cosine: float


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A polynomial as a weighted sum of others, plus a remainder orthogonal to them under PIM."""

    weights: Array
    remainder: Polynomial


@dataclass(frozen=True, eq=False)
class Patch:
    """As much of a curve or surface, from one start, as a polynomial of one degree fits well."""

    indices: Array
    """Of its points among the data's, from the start outward."""
    fit: Fit


def _along(axis: int, matrix: Array, array: Array) -> Array:
    return (array.swapaxes(axis, -1) @ matrix.T).swapaxes(axis, -1)


def _inverse(affine: Array) -> Array:
    return np.linalg.inv(np.vstack([affine, np.eye(len(affine) + 1)[-1]]))


@cache
def _derivative(degree: int) -> Array:
    return np.vstack([chebyshev.chebder(np.eye(degree + 1)), np.zeros(degree + 1)])


@cache
def _interpolation(degree: int) -> tuple[Array, Array]:
    """Chebyshev's nodes, and the matrix from values at them to coefficients of powers."""
    nodes = chebyshev.chebpts1(degree + 1)
    return nodes, np.linalg.inv(np.vander(nodes, increasing=True))
