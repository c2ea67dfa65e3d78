"""Which patches stand for a scene's blobs: those that are enrolled, and a query's."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.outlines.scene import STEPS_PER_SIZE, Scene
from shapestream.engine.patches.corners import corners, pairs, smooth
from shapestream.engine.patches.frames import patch_frames
from shapestream.engine.patches.keys import Kind, keys_of
from shapestream.engine.patches.maximal import maximal_spans
from shapestream.engine.patches.wholes import whole_frames

_SMOOTHING, _CHORD = 2, 6  # points; a blob is about 200 points long
_FEW_CORNERS = 9


class Patches(NamedTuple):
    keys: Array
    """(n, 16) int8."""
    frames: Array
    """(n, 2, 3): each patch's own coordinates to the scene's."""
    middles: Array
    """(n,) the scene point halfway along each patch."""


class _Rings:
    """The rings of some blobs that are worth cutting up, smoothed."""

    def __init__(self, scene: Scene, blobs: Sequence[int], smoothing: int, shortest: int) -> None:
        self.scene = scene
        starts, firsts = scene.starts.tolist(), scene.blobs.tolist()
        rows = [
            (ring, count, count / (starts[firsts[blob + 1]] - starts[firsts[blob]]), blob)
            for blob in blobs
            for ring in range(firsts[blob], firsts[blob + 1])
            if (count := starts[ring + 1] - starts[ring]) >= shortest or ring == firsts[blob]
        ]
        places, self.counts, self.shares, self.blobs = np.array(rows).reshape(-1, 4).T
        self.places = places.astype(np.int32)
        self.points = smooth(scene.points, scene.starts, self.places, smoothing)

    def unexplained(self) -> Array:
        """How many of each ring's points are evidence."""
        counts = np.add.reduceat(self.scene.lengths > 0, self.scene.starts[:-1], dtype=np.int32)
        return counts[self.places]

    def corners(self, chord: int, most: Array) -> Array:
        scene = self.scene
        return corners(
            self.points, scene.lengths, scene.starts, self.places, chord, most.astype(int)
        )

    def pairs(self, anchors: Array, shortest: Array | float, longest: Array, most: Array) -> Array:
        limits = np.empty((len(most), 3))
        limits[:, 0], limits[:, 1], limits[:, 2] = shortest, longest, most + 0.5
        return pairs(anchors, self.scene.lengths, self.scene.starts, self.places, limits)

    def maximal(self, anchors: Array, evenly: Array) -> Array:
        """Maximum-length spans from the strongest corners, and from so many even starts a ring."""
        origins = [
            (ring, start)
            for ring, count, found, even in zip(
                self.places.tolist(),
                self.counts.tolist(),
                anchors,
                evenly.round().astype(int).tolist(),
                strict=True,
            )
            if even
            for start in (
                *found[:8, 0][found[:8, 1] > 0].tolist(),
                *(k * count / even for k in range(even)),
            )
        ]
        scene = self.scene
        return maximal_spans(
            self.points, scene.lengths, scene.starts, np.array(origins).reshape(-1, 2)
        )

    def patches(self, spans: Array, kind: Kind, query: bool) -> Patches:
        curves, frames, middles = patch_frames(
            self.points, self.scene.starts, spans, kind == Kind.PATCH_AFFINE
        )
        return Patches(*keys_of(curves, frames, np.full(len(spans), kind, np.int8), middles, query))


def _wholes(scene: Scene, smoothed: Array, blobs: Array, query: bool) -> Patches:
    found = whole_frames(scene.points, smoothed, scene.starts, scene.blobs, blobs, query)
    return Patches(*keys_of(*found, query))


def model_patches(scene: Scene) -> Patches:
    """What is enrolled for all of a scene's blobs."""
    blobs = range(len(scene.sizes))
    rings = _Rings(scene, blobs, _SMOOTHING, 100)
    counts, shares = rings.counts, rings.shares
    anchors = rings.corners(_CHORD, np.full(len(counts), 16))
    # A shape with few corners needs every pair of them, and patches that end at none.
    few = (anchors[:, :, 1] > 0.4).sum(axis=1) < _FEW_CORNERS
    shortest, longest = np.where(few, 0.05, 0.1) * counts, np.where(few, 0.7, 0.45) * counts
    spans = {
        Kind.PATCH: rings.pairs(anchors, shortest, longest, 72 * shares),
        Kind.PATCH_AFFINE: rings.pairs(anchors, 0.16 * counts, longest, 28 * shares),
        Kind.MAXIMAL: rings.maximal(anchors, 24 * shares * few),
    }
    wholes = _wholes(scene, rings.points, np.array(blobs, np.int32), False)
    batches = [wholes, *(rings.patches(s, k, False) for k, s in spans.items())]
    return Patches(*map(np.concatenate, zip(*batches, strict=True)))


def query_patches(
    scene: Scene, blobs: Sequence[int], kind: Kind, most: int, heap: bool = False
) -> list[Patches]:
    """A batch for each of some blobs, in ascending order.

    WHOLE stands for all the kinds that need a blob in full view. In a `heap`, each part is much
    smaller than the blob, and so are its corners and patches.
    """
    if not blobs:
        return []
    if kind == Kind.WHOLE:
        closed = np.array([blob for blob in blobs if blob != scene.fragments], np.int32)
        outlines = smooth(scene.points, scene.starts, scene.blobs.take(closed), _SMOOTHING)
        patches = _wholes(scene, outlines, closed, query=True)
    else:
        rings = _Rings(scene, blobs, *((_SMOOTHING // 2, 30) if heap else (_SMOOTHING, 100)))
        spans = _heap_spans(rings, most) if heap else _spans(rings, kind, most)
        patches = rings.patches(spans, kind, query=True)
    if len(blobs) == 1:
        return [patches]
    cuts = patches.middles.searchsorted(scene.starts[scene.blobs[list(blobs)]]).tolist()
    keys, frames, middles = patches
    return [Patches(keys[a:b], frames[a:b], middles[a:b]) for a, b in pairwise([*cuts, None])]


def is_heap(scene: Scene, blob: int) -> bool:
    """Whether a blob is large and winding enough to be more than two or three parts."""
    span = scene.span(blob)
    return bool(scene.sizes[blob] > 250 and span.stop - span.start > 3.2 * STEPS_PER_SIZE)


def _spans(rings: _Rings, kind: Kind, most: int) -> Array:
    # Several parts in one blob make a longer outline, with more corners to choose among.
    crowd = np.minimum(np.maximum(rings.unexplained() / 600, rings.shares), 8)
    anchors = rings.corners(_CHORD, 22 * crowd + 6.5)
    if kind == Kind.MAXIMAL:
        return rings.maximal(anchors, most * crowd)
    longest = np.where(rings.blobs == rings.scene.fragments, 0.5, 0.8) * rings.counts
    return rings.pairs(anchors, 20, longest, most * crowd)


def _heap_spans(rings: _Rings, most: int) -> Array:
    parts = np.minimum(rings.unexplained() / 200, 16)
    anchors = rings.corners(_CHORD // 2, 16 * parts + 2.5)
    return rings.pairs(anchors, 14, np.minimum(110, 0.8 * rings.counts), most * parts)
