"""Polynomials to 16-byte keys, whose squared Euclidean distance approximates PIM."""

from enum import IntEnum
from importlib.resources import files

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel
from shapestream.engine.patches.polynomial import POWERS, TERMS, fit_3l

KEY_BYTES = TERMS + 1

BASIS = np.array(
    [row.split() for row in files(__package__).joinpath("key_basis.txt").read_text().splitlines()],
    float,
)
"""Part of the index format: a root of the mean PIM matrix, on principal axes, in key units.

Each row reads either the terms that are odd in x or the even ones, and the first odd row leads.
"""

_ODD = (BASIS[:, POWERS[:, 0] % 2 == 1] != 0).any(axis=1)
_NEARLY_SYMMETRIC = 4


class Kind(IntEnum):
    """A key's last byte. Only keys of one kind are compared."""

    WHOLE = 0
    WHOLE_AFFINE = 1
    AROUND_HOLES = 2
    """A whole outer ring that has holes. A hundred washers must not crowd out one plain disc."""
    HOLES = 3
    PATCH = 4
    PATCH_AFFINE = 5
    MAXIMAL = 6


def unfolded_keys(curves: Array) -> Array:
    """(curves, 15) floats."""
    return fit_3l(curves) @ BASIS.T


def keys_of(
    curves: Array, frames: Array, kinds: Array, labels: Array, query: bool
) -> tuple[Array, Array, Array]:
    """Keys, their frames, and the label of the curve that each came from.

    A patch and its mirror image share a key: whichever has a negative first number is mirrored,
    and so is its frame. A query close to that fold is asked both ways.
    """
    return _fold(fit_3l(curves), frames, kinds, labels, BASIS, _ODD, _NEARLY_SYMMETRIC * query)


@kernel
def _fold(
    coefficients: Array,
    frames: Array,
    kinds: Array,
    labels: Array,
    basis: Array,
    odd: Array,
    margin: int,
) -> tuple[Array, Array, Array]:
    keys = np.empty((2 * len(frames), KEY_BYTES), np.int8)
    folded, sources = np.empty((2 * len(frames), 2, 3)), np.empty(2 * len(frames), np.int32)
    key, count = np.empty(TERMS), 0
    for curve in range(len(frames)):
        for row in range(TERMS):
            total = 0.0
            for term in range(TERMS):
                total += basis[row, term] * coefficients[curve, term]
            key[row] = total
        for sign in (1, -1):
            if sign * key[0] >= -margin:
                for row in range(TERMS):
                    value = sign * key[row] if odd[row] else key[row]
                    keys[count, row] = np.rint(min(max(value, -127), 127))
                keys[count, TERMS] = kinds[curve]
                for axis in range(2):
                    folded[count, axis, 0] = sign * frames[curve, axis, 0]
                    folded[count, axis, 1] = frames[curve, axis, 1]
                    folded[count, axis, 2] = frames[curve, axis, 2]
                sources[count] = labels[curve]
                count += 1
    return keys[:count], folded[:count], sources[:count]
