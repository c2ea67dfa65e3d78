"""Named arrays in one file, which is mapped into memory rather than read.

A file is its arrays, each aligned, then a JSON table of them, the table's length and a checksum.
"""

import json
import mmap
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from shapestream.common.arrays import Array

_ALIGNMENT = 64
_LENGTH = _CHECKSUM = struct.Struct("<I")


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    table, checksum = {}, 0
    with path.open("wb") as file:

        def write(data: bytes | memoryview) -> None:
            nonlocal checksum
            file.write(data)
            checksum = zlib.crc32(data, checksum)

        for name, array in arrays.items():
            write(bytes(-file.tell() % _ALIGNMENT))
            table[name] = dtype_to_descr(array.dtype), array.shape, file.tell()
            write(array.reshape(-1).view(np.uint8).data)
        text = json.dumps(table).encode()
        write(text + _LENGTH.pack(len(text)))
        file.write(_CHECKSUM.pack(checksum))


def cut_short(array: Array) -> bool:
    """Whether the file behind an array has shrunk, so that reading it may crash the process."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return isinstance(owner, mmap.mmap) and owner.size() < len(owner)  # even if it is deleted


def map_arrays(path: Path, verify: bool) -> dict[str, Array] | None:
    """None if the file is gone or cut short or, with `verify`, in any way damaged."""
    try:
        with path.open("rb") as file:
            # Never written to, but Numba would compile every kernel again for read-only arrays.
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        body, end = data[: -_CHECKSUM.size], -_CHECKSUM.size - _LENGTH.size
        if verify and (zlib.crc32(body),) != _CHECKSUM.unpack(data[len(body) :]):
            return None
        (length,) = _LENGTH.unpack(body[-_LENGTH.size :])
        return {
            name: np.ndarray(shape, descr_to_dtype(kind), data, offset)
            for name, (kind, shape, offset) in json.loads(
                data[end - length : end].tobytes()
            ).items()
        }
    except (OSError, ValueError, TypeError, AttributeError, struct.error):
        return None
