"""Maximum invariant patches: from a start, as much as one polynomial fits well.

The error is measured against the patch's own size, so the same patch is found at any pose or scale.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour
from shapestream.common.polynomials import Fit, Patch
from shapestream.common.shapes import Shape
from shapestream.engine.implicit.equations import Equations, Spread, term_count
from shapestream.engine.implicit.fitting import check_degree
from shapestream.engine.implicit.normals import neighbors_of
from shapestream.engine.implicit.samples import (
    OUTLINE_SAMPLES,
    Data,
    checked,
    evenly,
    oriented_points,
)

WELL_FIT = 0.2
"""The largest residual of a patch."""

MAX_PATCHES = 1000

_OFFSET = 0.15
_RIDGE = 1e-6
_GROWTH = 1.3
_NEARBY = np.array([0.88, 0.92, 0.96, 1.0, 1.04])


def maximal_patches(
    data: Data, degree: int = 4, starts: int | Sequence[int] = 12, tolerance: float = WELL_FIT
) -> list[Patch]:
    """A patch from each start: onward along a contour or a shape's outline, outward otherwise.

    `starts` is a number of them to spread evenly, or indices of points. A start from which not even
    the smallest patch reaches `tolerance`, a residual, gives that smallest patch.
    """
    if isinstance(data, Shape):
        data = Contour(evenly(checked(data.outline, (2,))[0], OUTLINE_SAMPLES))
    points, normals, _ = oriented_points(data)
    check_degree(degree, points)
    if not 0 < tolerance < 1:
        raise BadInput(f"the tolerance must lie between 0 and 1, not {tolerance}")
    if not 1 <= (starts if isinstance(starts, int) else len(starts)) <= MAX_PATCHES:
        raise BadInput(f"ask for 1 to {MAX_PATCHES} patches")
    if not isinstance(starts, int) and not all(0 <= start < len(points) for start in starts):
        raise BadInput(f"each start must be the index of one of the {len(points)} points")
    orders = (
        _onward(len(points), data.closed, starts)
        if isinstance(data, Contour)
        else _outward(points, starts)
    )
    least = term_count(degree, points.shape[1])
    patches = []
    for order in orders:
        if len(order) >= least and np.ptp(points[order[:least]], axis=0).any():
            fit = _grow(points[order], normals[order], degree, tolerance)
            patches.append(Patch(order[: len(fit.points)], fit))
    return patches


def _onward(count: int, closed: bool, starts: int | Sequence[int]) -> Iterator[Array]:
    for start in (
        np.unique(np.arange(starts) * count // starts) if isinstance(starts, int) else starts
    ):
        yield np.arange(start, start + count if closed else count) % count


def _outward(points: Array, starts: int | Sequence[int]) -> Iterator[Array]:
    """Points by their distance along the surface. Each start is the farthest from the others."""
    from scipy.sparse import csgraph, csr_array

    steps, neighbors = neighbors_of(points, 12)
    rows = np.arange(len(points) + 1) * neighbors.shape[1]
    graph = csr_array((steps.ravel(), neighbors.ravel(), rows), (len(points),) * 2)
    apart = np.linalg.norm(points - points.mean(axis=0), axis=1)
    for turn in range(starts if isinstance(starts, int) else len(starts)):
        start = apart.argmax() if isinstance(starts, int) else starts[turn]
        distances = csgraph.dijkstra(graph, directed=False, indices=start)
        straight = np.linalg.norm(points - points[start], axis=1)
        apart = np.minimum(apart, straight) if turn else straight
        yield np.argsort(distances, kind="stable")[: np.isfinite(distances).sum()]


def _grow(points: Array, normals: Array, degree: int, tolerance: float) -> Fit:
    """The fit of the longest run of the points, from the first, that stays within tolerance."""

    def fitted(count: int) -> Fit:
        run = points[:count]
        return Equations(run, normals[:count], Spread.of(run), degree, _OFFSET).solve(
            degree, _RIDGE
        )

    # Noise spoils short runs and shape spoils long ones, so the search comes down from the whole.
    least = min(2 * term_count(degree, points.shape[1]), len(points))
    good, bad = len(points), None
    while (fit := fitted(good)).residual > tolerance and good > least:
        good, bad = max(int(good / _GROWTH), least), good
    if bad is None or fit.residual > tolerance:
        return fit
    while bad - good > max(good // 100, 1):
        middle = (good + bad) // 2
        good, bad = (middle, bad) if fitted(middle).residual <= tolerance else (good, middle)

    # Of the lengths nearby, take the one at which the polynomial changes least.
    fits = [fitted(count) for count in np.rint(good * _NEARBY).clip(least, len(points)).astype(int)]
    probes = fits[0].points[:: len(fits[0].points) // 32 + 1]
    values = np.array([each.polynomial(probes) for each in fits])
    return fits[1 + np.square(values[2:] - values[:-2]).sum(axis=1).argmin()]
