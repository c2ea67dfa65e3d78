"""The one way that hot loops are compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., object])

# Kernels cast to keep sums in single precision, and to spare indices the check for a minus sign.
f32: Any = np.float32
i32: Any = np.int32
i64: Any = np.int64
unsigned: Any = np.uint64

# This much of fast math lets sums vectorize, but keeps infinities and NaN meaningful.
_OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}, "error_model": "numpy"}
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running."""
    # Numba's cache notices changes in a kernel's own file alone, but it files kernels by name.
    function.__qualname__ += f"_{_imports_digest(function):x}"
    return numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def step(function: Function) -> Function:
    """A part of a kernel, for kernels alone to call. It must allocate nothing."""
    return numba.njit(**_INNER, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A `step` so small that it belongs inside its caller's loop."""
    return numba.njit(forceinline=True, **_INNER, **_OPTIONS)(function)


def _imports_digest(function: Any) -> int:
    """Changes with any file from which the function's module imports compiled code by name."""
    imported = {
        value.py_func.__code__.co_filename: value.py_func
        for value in function.__globals__.values()
        if is_jitted(value) and value.py_func.__module__ != function.__module__
    }
    return sum(_file_digest(file) + _imports_digest(other) for file, other in imported.items())


@cache
def _file_digest(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())
