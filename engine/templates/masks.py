"""Masks as people save them, to labels."""

import cv2
import numpy as np
from skimage import measure

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Picture
from shapestream.engine.readers import pictures

_SPECK = 4  # pixels


def read_labels(mask: Picture) -> Array:
    """int32 labels, 0 for background.

    An object is a gray level or a color. Where one is used again in a separate clump, as in a plain
    black and white mask, that is another object.
    """
    pixels = pictures.decode(mask) if isinstance(mask, bytes) else np.asarray(mask)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buif" or not pixels.size:
        raise BadInput(f"a mask must be gray or colored, not {pixels.dtype} {pixels.shape}")
    if not np.isfinite(pixels).all():
        raise BadInput("the mask holds NaN or infinity")
    codes = _codes(pixels)
    if _is_blurred(codes):
        codes = _sharpen(pixels)
    inside = codes != _background(codes)
    clump_count, clumps = cv2.connectedComponents(inside.view(np.uint8))
    _, objects, areas = np.unique(
        codes[inside] * clump_count + clumps[inside], return_inverse=True, return_counts=True
    )
    if not (areas > _SPECK).any():
        raise BadInput("the mask holds no object")
    labels = np.zeros(codes.shape, np.int32)
    labels[inside] = (np.cumsum(areas > _SPECK) * (areas > _SPECK))[objects]
    return labels


def _codes(pixels: Array) -> Array:
    """A whole number for each value or color; 0 for black and for what is transparent."""
    if pixels.dtype.kind == "f" or pixels.itemsize > 1:
        pixels = np.searchsorted(np.union1d(np.unique(pixels), 0), pixels)
    channels = np.atleast_3d(pixels).astype(np.int64)
    codes = channels[..., :3] @ (channels.max() + 1) ** np.arange(min(channels.shape[2], 3))
    if channels.shape[2] == 4 and np.ptp(alpha := channels[..., 3]):
        codes = (codes + 1) * (alpha > alpha.max() / 2)
    return codes


def _background(codes: Array) -> int:
    """What most of the border is, which may be white; or else black."""
    border = np.concatenate([codes[0], codes[-1], codes[:, 0], codes[:, -1]])
    values, counts = np.unique(border, return_counts=True)
    return int(values[counts.argmax()]) if counts.max() > len(border) / 2 else 0


def _is_blurred(codes: Array) -> bool:
    """Whether JPEG or smoothing has left many specks of many values."""
    pieces = measure.label(codes, background=-1, connectivity=1)
    is_speck = np.bincount(pieces.ravel()) <= _SPECK
    return is_speck.mean() > 0.7 and len(np.unique(codes[is_speck[pieces]])) > 8


def _sharpen(pixels: Array) -> Array:
    """Recover a black and white mask. Blurred labels are lost for good."""
    values = np.atleast_3d(pixels)[..., :3].mean(axis=2)
    values = (values - values.min()) / np.ptp(values)
    between = ((values > 0.15) & (values < 0.85)).view(np.uint8)
    if cv2.erode(between, np.ones((5, 5), np.uint8)).any():
        raise BadInput("the mask is a photograph, or its labels are blurred; save it as a PNG")
    return (values > 0.5).astype(np.int64)
