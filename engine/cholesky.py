"""Small positive definite systems, solved inside kernels without a call to LAPACK."""

import math

from shapestream.common.arrays import Array
from shapestream.engine.kernel import inlined


@inlined
def factor(matrix: Array, size: int) -> None:
    """Overwrite the lower triangle of the leading block with L, where L Lᵀ is that block.

    The diagonal is left holding reciprocals, as `solve` expects.
    """
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest * matrix[j, j] if j < i else 1 / math.sqrt(max(rest, 1e-30))


@inlined
def solve(factored: Array, vector: Array, size: int) -> None:
    """Overwrite b with the x for which L Lᵀ x = b."""
    for i in range(size):
        rest = vector[i]
        for k in range(i):
            rest -= factored[i, k] * vector[k]
        vector[i] = rest * factored[i, i]
    for i in range(size - 1, -1, -1):
        rest = vector[i]
        for k in range(i + 1, size):
            rest -= factored[k, i] * vector[k]
        vector[i] = rest * factored[i, i]
