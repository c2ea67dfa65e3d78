"""The one way that hot loops are compiled.

Numba's cache notices changes only in a kernel's own file, so a kernel calls no kernel from another.
"""

from collections.abc import Callable
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Lets sums vectorize, but keeps infinities and NaN meaningful.
_REORDERED_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running."""
    return numba.njit(cache=True, nogil=True, fastmath=_REORDERED_MATH, error_model="numpy")(
        function
    )
