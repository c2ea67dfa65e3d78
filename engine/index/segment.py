"""A fixed set of shapes in flat arrays: their models, their patches' keys, and a region tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.shapes import Shape
from shapestream.engine.index.model import FACTS, Model, model_of
from shapestream.engine.index.tree import build_tree, search_tree
from shapestream.engine.patches.describe import model_patches
from shapestream.engine.patches.keys import KEY_BYTES, Kind

INDEX_VERSION = "1"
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
    """By kind, then in tree order; and so are `frames`, `owners` and `splits`."""
    frames: Array
    owners: Array
    """The place in `numbers` of each key's shape."""
    splits: Array
    roots: Array
    """Where each kind's keys begin."""

    @classmethod
    def build(cls, shapes: Sequence[tuple[int, Shape]]) -> "Segment":
        """Fit and index numbered shapes that `check_shape` has passed."""
        models, keys, frames, owners = {}, [], [], []
        for number, shape in shapes:
            models[number], scene = model_of(shape)
            patches = model_patches(scene)
            keys.append(patches.keys)
            frames.append(np.rint(patches.frames.clip(-32767, 32767)).astype(np.int16))
            owners.append(np.full(len(patches.keys), number))
        return cls._assemble(models, keys, frames, owners)

    @classmethod
    def merge(cls, segments: Sequence["Segment"], keep: Sequence[Array] = ()) -> "Segment":
        """One segment of several, with no refitting. `keep` holds a mask of shapes for each."""
        models, keys, frames, owners = {}, [], [], []
        masks = keep or [np.ones(len(segment.numbers), bool) for segment in segments]
        for segment, mask in zip(segments, masks, strict=True):
            for place in np.flatnonzero(mask).tolist():
                models[int(segment.numbers[place])] = segment.model(place)
            kept = mask[segment.owners]
            keys.append(segment.keys[kept])
            frames.append(segment.frames[kept])
            owners.append(segment.numbers[segment.owners[kept]])
        return cls._assemble(models, keys, frames, owners)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Segment":
        return cls(*(arrays[field.name] for field in fields(cls)))

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def select(self, numbers: Array | Sequence[int]) -> "Segment":
        """Those of its shapes that have one of these numbers."""
        mask = np.isin(self.numbers, numbers)
        return self if mask.all() else self.merge([self], [mask])

    def model(self, place: int) -> Model:
        name = self.names[self.name_starts[place] : self.name_starts[place + 1]].tobytes().decode()
        points = self.points[self.point_starts[place] : self.point_starts[place + 1]]
        return Model(name, points, self.facts[place])

    def lookup(self, alive: Array, queries: Array, nearest: int, regions: int) -> Hits:
        found, distances = search_tree(
            self.keys, self.splits, self.roots, self.owners, alive, queries, nearest, regions
        )
        return Hits(self.numbers[self.owners[found]], distances, self.frames.take(found, axis=0))

    @classmethod
    def _assemble(
        cls, models: dict[int, Model], keys: list[Array], frames: list[Array], owners: list[Array]
    ) -> "Segment":
        numbers = np.array(sorted(models), np.int64)
        ordered = [models[number] for number in numbers.tolist()]
        names = [model.id.encode() for model in ordered]
        all_keys = np.concatenate([np.empty((0, KEY_BYTES), np.int8), *keys])
        all_owners = np.concatenate([numbers[:0], *owners])
        order = np.argsort(all_keys[:, -1], kind="stable")
        roots = np.searchsorted(all_keys[order, -1], np.arange(len(Kind) + 1))
        splits = build_tree(all_keys, order, roots)
        return cls(
            numbers=numbers,
            facts=np.array([model.facts for model in ordered], FACTS),
            names=np.frombuffer(bytearray().join(names), np.uint8),
            name_starts=np.cumsum([0, *map(len, names)]),
            points=np.concatenate([np.empty((0, 3), np.int16), *(m.points for m in ordered)]),
            point_starts=np.cumsum([0, *(len(model.points) for model in ordered)]),
            keys=all_keys[order],
            frames=np.concatenate([np.empty((0, 2, 3), np.int16), *frames])[order],
            owners=np.searchsorted(numbers, all_owners[order]).astype(np.int32),
            splits=splits,
            roots=roots,
        )
