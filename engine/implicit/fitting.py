"""3L fitting: least squares to the distance from a curve or surface, on three of its level sets."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.polynomials import MAX_DEGREE, Fit
from shapestream.engine.implicit.equations import OFFSET, RIDGE, Equations, Spread, term_count
from shapestream.engine.implicit.samples import Data, oriented_points
from shapestream.engine.kernel import kernel

_CLOSE_ENOUGH = 0.005  # of the data's root mean square radius
_PROBES = 600


def fit(
    data: Data,
    degree: int | None = None,
    *,
    affine: bool = False,
    offset: float = OFFSET,
    ridge: float = RIDGE,
) -> Fit:
    """Minimize the ridge plus the sum of f(p)² + (f(p + c·normal) - c)² + (f(p - c·normal) + c)².

    c is `offset` times the data's root mean square radius. With no `degree`, take the lowest that
    comes within 0.5% of that radius, or within a fifth of the best that any degree does.

    The fit follows any turn, shift or scaling of the data. With `affine` it follows any affine map
    of the points, since the level sets are laid where their covariance is a circle's.
    """
    if not (1e-4 <= offset <= 1 and 0 <= ridge <= 1):
        raise BadInput("the offset must be from 0.0001 to 1, and the ridge from 0 to 1")
    points, normals, spread = oriented_points(data)
    if degree is not None:
        check_degree(degree, points)
    if not affine:
        return _fit(points, normals, spread, degree, offset, ridge)
    stretch = spread.axes * np.sqrt(spread.variances)
    white, normals = (points - spread.center) @ np.linalg.inv(stretch).T, normals @ stretch
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-300)
    found = _fit(white, normals, Spread.of(white), degree, offset, ridge)
    polynomial = found.polynomial.transformed(np.column_stack([stretch, spread.center]))
    return Fit(polynomial, points, found.residual)


def check_degree(degree: int, points: Array) -> None:
    if not isinstance(degree, int | np.integer) or not 1 <= degree <= MAX_DEGREE:
        raise BadInput(f"the degree must be a whole number from 1 to {MAX_DEGREE}, not {degree}")
    needed = term_count(degree, points.shape[1])
    if (count := _distinct(points, needed)) < needed:
        raise BadInput(
            f"too few points for degree {degree}: it needs {needed} different ones, "
            f"and there are {count}"
        )


def _fit(
    points: Array, normals: Array, spread: Spread, degree: int | None, offset: float, ridge: float
) -> Fit:
    if degree is not None:
        return Equations(points, normals, spread, degree, offset).solve(degree, ridge)
    dimension = points.shape[1]
    count = _distinct(points, 2 * term_count(MAX_DEGREE, dimension))
    degrees = [1, *(d for d in range(2, MAX_DEGREE + 1) if 2 * term_count(d, dimension) <= count)]
    equations = Equations(points, normals, spread, degrees[-1], offset)
    probes, fits, errors = points[:: len(points) // _PROBES + 1], [], []
    for trial in degrees:
        fits.append(equations.solve(trial, ridge))
        # More terms follow the noise more closely, which is no gain.
        freedom = max(1 - term_count(trial, dimension) / len(points), 0.1)
        distances = fits[-1].polynomial.distance(probes).clip(max=0.2 * spread.radius)
        errors.append(math.sqrt(np.square(distances).mean() / freedom))
        if errors[-1] <= _CLOSE_ENOUGH * spread.radius:
            return fits[-1]
    return next(
        each for each, error in zip(fits, errors, strict=True) if error <= 1.2 * min(errors)
    )


@kernel
def _distinct(points: Array, most: int) -> int:
    """How many different points there are, counting no further than `most`."""
    seen, count = np.empty(most, np.int64), 0
    for i in range(len(points)):
        for other in seen[:count]:
            same = points[i, 0] == points[other, 0] and points[i, 1] == points[other, 1]
            if same and points[i, -1] == points[other, -1]:
                break
        else:
            seen[count] = i
            count += 1
            if count == most:
                break
    return count
