"""A fixed set of shapes in flat arrays: their models, their patches' keys, and a region tree."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.shapes import Shape
from shapestream.engine.index.model import FACTS, Facts, Model, models_of
from shapestream.engine.index.tree import build_tree, search_tree
from shapestream.engine.patches.describe import model_patches
from shapestream.engine.patches.keys import KEY_BYTES, Kind

INDEX_VERSION = "2"
"""Changes whenever the same shape would give different arrays."""


class Hits(NamedTuple):
    """The catalog's nearest patches to each of a query's, as (queries, k) arrays."""

    numbers: Array
    distances: Array
    """Squared, in key units; `FAR` where there was nothing to find."""
    frames: Array
    """(queries, k, 2, 3) int16: each patch's own coordinates to its model's."""


@dataclass(frozen=True, eq=False)
class Segment:
    numbers: Array
    """Each shape's number in the catalog, ascending."""
    facts: Array
    names: Array
    """All ids, in UTF-8, end to end."""
    name_starts: Array
    points: Array
    """All models' points, end to end."""
    point_starts: Array
    keys: Array
    """By kind, then in tree order; and so are `frames` and `owners`."""
    frames: Array
    owners: Array
    """The place in `numbers` of each key's shape."""
    splits: Array
    roots: Array
    """Where each kind's keys begin."""

    @classmethod
    def build(cls, shapes: Sequence[tuple[int, Shape]]) -> "Segment":
        """Fit and index numbered shapes that `check_shape` has passed."""
        shapes = sorted(shapes, key=lambda pair: pair[0])
        models, scene = models_of([shape for _, shape in shapes])
        keys, frames, middles = model_patches(scene)
        names = [shape.id.encode() for _, shape in shapes]
        by_kind = np.argsort(keys[:, -1], kind="stable")
        owners = scene.starts[scene.blobs[1:]].searchsorted(middles[by_kind], "right")
        return cls(
            np.array([number for number, _ in shapes], np.int64),
            models.facts,
            np.frombuffer(bytearray().join(names), np.uint8),
            np.cumsum([0, *map(len, names)]),
            models.points,
            models.starts,
            *_planted(
                keys[by_kind],
                np.rint(frames[by_kind].clip(-32767, 32767)).astype(np.int16),
                owners.astype(np.int32),
            ),
        )

    @classmethod
    def merge(cls, segments: Sequence["Segment"], keep: Sequence[Array] = ()) -> "Segment":
        """One segment of several, with no refitting. `keep` holds a mask of shapes for each."""
        masks = keep or [np.ones(len(segment.numbers), bool) for segment in segments]
        pairs = list(zip(segments, masks, strict=True))
        numbers = np.sort(np.concatenate([segment.numbers[mask] for segment, mask in pairs]))
        places = [
            np.where(mask, numbers.searchsorted(s.numbers), -1).astype(np.int32)
            for s, mask in pairs
        ]
        facts = np.empty(len(numbers), FACTS)
        for (segment, mask), new in zip(pairs, places, strict=True):
            facts[new[mask]] = segment.facts[mask]

        count = sum(np.count_nonzero(mask[segment.owners]) for segment, mask in pairs)
        keys, frames = np.empty((count, KEY_BYTES), np.int8), np.empty((count, 2, 3), np.int16)
        owners, end = np.empty(count, np.int32), 0
        for kind, (segment, new) in product(Kind, zip(segments, places, strict=True)):
            run = slice(segment.roots[kind], segment.roots[kind + 1])
            renumbered = new[segment.owners[run]]
            kept = np.flatnonzero(renumbered >= 0)
            start, end = end, end + len(kept)
            for source, target in (
                (segment.keys[run], keys),
                (segment.frames[run], frames),
                (renumbered, owners),
            ):
                source.take(kept, axis=0, out=target[start:end], mode="clip")
        return cls(
            numbers,
            facts,
            *_gathered([(s.names, s.name_starts) for s in segments], places, len(numbers)),
            *_gathered([(s.points, s.point_starts) for s in segments], places, len(numbers)),
            *_planted(keys, frames, owners),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Segment":
        return cls(*(arrays[field.name] for field in fields(cls)))

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def model(self, place: int) -> Model:
        name = self.names[self.name_starts.item(place) : self.name_starts.item(place + 1)]
        points = self.points[self.point_starts.item(place) : self.point_starts.item(place + 1)]
        return Model(str(name.data, "utf-8"), points, Facts(*self.facts.item(place)))

    def lookup(self, alive: Array, queries: Array, nearest: int, regions: int) -> Hits:
        found, distances = search_tree(
            self.keys, self.splits, self.roots, self.owners, alive, queries, nearest, regions
        )
        numbers = self.numbers.take(self.owners.take(found))
        return Hits(numbers, distances, self.frames.take(found, axis=0))


def _planted(keys: Array, frames: Array, owners: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Keys that are sorted by kind, in tree order, and with their splits and roots."""
    roots = np.array([bisect_left(keys[:, -1], kind) for kind in range(len(Kind) + 1)])
    order, splits = build_tree(keys, roots)
    return keys, frames.take(order, axis=0), owners.take(order), splits, roots


def _gathered(
    sources: Sequence[tuple[Array, Array]], places: Sequence[Array], count: int
) -> tuple[Array, Array]:
    """Runs from several arrays, and their starts, each at its new place; -1 leaves one out."""
    starts = np.zeros(count + 1, np.int64)
    for (_, old_starts), new in zip(sources, places, strict=True):
        starts[new[new >= 0] + 1] = np.diff(old_starts)[new >= 0]
    starts = starts.cumsum()
    result = np.empty((starts[-1], *sources[0][0].shape[1:]), sources[0][0].dtype)
    for (values, old_starts), new in zip(sources, places, strict=True):
        # Neighbors that stay neighbors move together: mostly, that is a whole segment.
        kept = np.flatnonzero(new >= 0)
        breaks = np.flatnonzero((np.diff(kept) != 1) | (np.diff(new[kept]) != 1)) + 1
        for run in np.split(kept, breaks) if len(kept) else ():
            moved = values[old_starts[run[0]] : old_starts[run[-1] + 1]]
            result[starts[new[run[0]]] :][: len(moved)] = moved
    return result, starts
