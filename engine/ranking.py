"""The few largest of many values, inside kernels."""

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel


@kernel
def largest(values: Array, least: float, most: int) -> Array:
    """Indices of the `most` largest values that reach `least`, largest first, then earliest."""
    chosen = np.empty(most + 1, np.int32)
    count = 0
    for index in range(len(values)):
        if values[index] >= least:
            place = count
            while place and values[chosen[place - 1]] < values[index]:
                chosen[place] = chosen[place - 1]
                place -= 1
            chosen[place] = index
            count = min(count + 1, most)
    return chosen[:count]
