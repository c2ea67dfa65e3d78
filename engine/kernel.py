"""The one way that hot loops are compiled.

Numba's cache notices changes only in a kernel's own file, so a kernel calls none from another file,
except the linear algebra in `cholesky.py`, which has no reason to change.
"""

from collections.abc import Callable
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# This much of fast math lets sums vectorize, but keeps infinities and NaN meaningful.
_OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running."""
    return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A small step of an inner loop, for kernels alone to call. It must allocate nothing."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)
