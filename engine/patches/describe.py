"""Which patches stand for a blob: those that are enrolled, and a query's, cheapest first."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.outlines.scene import STEPS_PER_SIZE, Scene
from shapestream.engine.patches.corners import corners, pairs, peaks, smooth
from shapestream.engine.patches.frames import (
    WHOLE_POINTS,
    area_frame,
    patch_frames,
    radii,
    whole_frames,
)
from shapestream.engine.patches.keys import KEY_BYTES, Kind, keys_of
from shapestream.engine.patches.maximal import maximal_spans

_SMOOTHING = 2  # points; a blob is about 200 points long
_CHORD = 6
_FEW_CORNERS = 9


class Patches(NamedTuple):
    keys: Array
    """(n, 16) int8."""
    frames: Array
    """(n, 2, 3): each patch's own coordinates to the scene's."""
    middles: Array
    """(n,) the scene point halfway along each patch."""


_NONE = Patches(np.empty((0, KEY_BYTES), np.int8), np.empty((0, 2, 3)), np.empty(0, np.int32))


def joined(batches: Sequence[Patches]) -> Patches:
    return Patches(*map(np.concatenate, zip(_NONE, *batches, strict=True)))


def model_patches(scene: Scene) -> Patches:
    """What is enrolled for a scene's one blob."""
    batches = list(_whole(scene, 0, query=False))
    for first, ring, lengths, share in _long_rings(scene, 0):
        anchors, count = corners(ring, lengths, _CHORD, 16), len(ring)
        # A shape with few corners needs every pair of them, and patches that end at none.
        few = np.count_nonzero(anchors[:, 1] > 0.4) < _FEW_CORNERS
        shortest, longest = (0.05 * count, 0.7 * count) if few else (0.1 * count, 0.45 * count)
        spans = pairs(anchors, lengths, shortest, longest, round(80 * share))
        batches.append(_open(first, ring, spans, Kind.PATCH, query=False))
        spans = pairs(anchors, lengths, 0.16 * count, longest, round(48 * share))
        batches.append(_open(first, ring, spans, Kind.PATCH_AFFINE, query=False))
        if few:
            spans = maximal_spans(ring, lengths, _starts(anchors, count, round(24 * share)))
            batches.append(_open(first, ring, spans, Kind.MAXIMAL, query=False))
    return joined(batches)


def query_patches(scene: Scene, blob: int, kind: Kind, most: int, heap: bool = False) -> Patches:
    """One batch of a blob's patches. WHOLE stands for all the kinds that need it in full view.

    In a `heap`, each part is much smaller than the blob, and so are its corners and patches.
    """
    if heap:
        return _heap_patches(scene, blob, kind, most)
    if kind == Kind.WHOLE:
        return _NONE if blob == scene.fragments else joined(list(_whole(scene, blob, query=True)))
    batches = []
    for first, ring, lengths, share in _long_rings(scene, blob):
        # Several parts in one blob make a longer outline, with more corners to choose among.
        crowd = min(max(np.count_nonzero(lengths) / 600, share), 8)
        anchors = corners(ring, lengths, _CHORD, round(22 * crowd) + 6)
        if kind == Kind.MAXIMAL:
            spans = maximal_spans(ring, lengths, _starts(anchors, len(ring), round(most * crowd)))
        else:
            longest = (0.5 if blob == scene.fragments else 0.8) * len(ring)
            spans = pairs(anchors, lengths, 20.0, longest, round(most * crowd))
        batches.append(_open(first, ring, spans, kind, query=True))
    return joined(batches)


def is_heap(scene: Scene, blob: int) -> bool:
    """Whether a blob is large and winding enough to be more than two or three parts."""
    span = scene.span(blob)
    return bool(scene.sizes[blob] > 250 and span.stop - span.start > 3.2 * STEPS_PER_SIZE)


def _heap_patches(scene: Scene, blob: int, kind: Kind, most: int) -> Patches:
    batches = []
    for first, ring, lengths, _ in _long_rings(scene, blob, _SMOOTHING // 2, 30):
        parts = min(np.count_nonzero(lengths) / 200, 16)
        anchors = corners(ring, lengths, _CHORD // 2, round(16 * parts) + 2)
        spans = pairs(anchors, lengths, 14.0, min(110.0, 0.8 * len(ring)), round(most * parts))
        batches.append(_open(first, ring, spans, kind, query=True))
    return joined(batches)


def _long_rings(
    scene: Scene, blob: int, smoothing: int = _SMOOTHING, shortest: int = 100
) -> Iterator[tuple[int, Array, Array, float]]:
    """Each ring worth cutting up: its start, smoothed points, lengths and share of the blob."""
    starts = scene.starts[scene.blobs[blob] : scene.blobs[blob + 1] + 1].tolist()
    for first, end in pairwise(starts):
        if first == starts[0] or end - first >= shortest:
            ring = smooth(scene.points[first:end], smoothing)
            yield first, ring, scene.lengths[first:end], (end - first) / (starts[-1] - starts[0])


def _starts(anchors: Array, count: int, even: int) -> Array:
    return np.concatenate([anchors[:8, 0], np.arange(even) * count / max(even, 1)])


def _open(first: int, ring: Array, spans: Array, kind: Kind, query: bool) -> Patches:
    keys, frames, sources = keys_of(
        *patch_frames(ring, spans, kind == Kind.PATCH_AFFINE), kind, query
    )
    middles = first + ((spans[:, 0] + spans[:, 1]) / 2).astype(np.int32) % len(ring)
    return Patches(keys, frames, middles[sources])


def _whole(scene: Scene, blob: int, query: bool) -> Iterator[Patches]:
    """The outer ring, and then the holes together, each turned by its farthest points."""
    first, end, *_ = starts = scene.starts[scene.blobs[blob] : scene.blobs[blob + 1] + 1].tolist()
    ring = smooth(scene.points[first:end], _SMOOTHING)
    for kind in (Kind.WHOLE, Kind.WHOLE_AFFINE):
        base = area_frame(ring, kind == Kind.WHOLE_AFFINE)
        if not np.isfinite(base).all():  # a ring with no area
            return
        anchors = _farthest(ring, base, query)
        keys, frames, _ = keys_of(*whole_frames(ring, base, anchors), kind, query)
        yield Patches(keys, frames, np.full(len(keys), first, np.int32))

    if starts[-1] > end:
        holes = scene.points[end : starts[-1]]
        path = np.ascontiguousarray(holes[:, :2])
        frames = whole_frames(path, base, _farthest(path, base, query))[1]
        sample = holes[np.linspace(0, len(holes) - 1, 2 * WHOLE_POINTS).astype(int)].T
        linear = frames[:, :, :2]
        points = np.linalg.inv(linear) @ (sample[:2] - frames[:, :, 2:])
        normals = linear.transpose(0, 2, 1) @ sample[2:]
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        curves = np.concatenate([points, normals], axis=1).astype(np.float32, order="C")
        keys, frames, _ = keys_of(curves, frames, Kind.HOLES, query)
        yield Patches(keys, frames, np.full(len(keys), first, np.int32))


def _farthest(ring: Array, base: Array, query: bool) -> Array:
    """The catalog keeps every near tie, so that a query can make do with the two farthest."""
    radius = radii(ring, base)
    found = peaks(radius, len(ring) // 40, 0.85 * radius.max(), 2 if query else 8)
    return found if len(found) else np.zeros((1, 2))
