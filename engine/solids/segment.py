"""A fixed set of 3D objects in flat arrays, with the methods of the 2D `Segment`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.solids import Solid
from shapestream.engine.index.segment import Hits
from shapestream.engine.index.tree import build_tree, search_tree
from shapestream.engine.solids.patches import KEY_BYTES, model_patches
from shapestream.engine.solids.surface import Surface


class SolidModel(NamedTuple):
    id: str
    points: Array
    """(n, 6) float16: the points of its `Surface`, and their normals."""
    to_file: Array


@dataclass(frozen=True, eq=False)
class SolidSegment:
    numbers: Array
    """Each solid's number in the catalog, ascending."""
    ids: Array
    to_files: Array
    points: Array
    """All models' points, end to end."""
    point_starts: Array
    keys: Array
    """In tree order; and so are `frames` and `owners`."""
    frames: Array
    owners: Array
    """The place in `numbers` of each key's solid."""
    splits: Array

    @classmethod
    def build(cls, solids: Sequence[tuple[int, Solid]]) -> "SolidSegment":
        """Index numbered solids that came from `solid_of`."""
        models, keys, frames, owners = {}, [], [], []
        for number, solid in solids:
            surface = Surface.of(solid.points)
            points = np.hstack([surface.points, surface.normals]).astype(np.float16)
            models[number] = SolidModel(solid.id, points, surface.to_file)
            patches = model_patches(surface)
            keys.append(patches.keys)
            frames.append(patches.frames.astype(np.float16))
            owners.append(np.full(len(patches.keys), number))
        return cls._assemble(models, keys, frames, owners)

    @classmethod
    def merge(
        cls, segments: Sequence["SolidSegment"], keep: Sequence[Array] = ()
    ) -> "SolidSegment":
        """One segment of several, with no refitting. `keep` holds a mask of solids for each."""
        models: dict[int, SolidModel] = {}
        keys, frames, owners = [], [], []
        masks = keep or [np.ones(len(segment.numbers), bool) for segment in segments]
        for segment, mask in zip(segments, masks, strict=True):
            models |= {
                int(segment.numbers[at]): segment.model(at) for at in np.flatnonzero(mask).tolist()
            }
            kept = mask[segment.owners]
            keys.append(segment.keys[kept])
            frames.append(segment.frames[kept])
            owners.append(segment.numbers[segment.owners[kept]])
        return cls._assemble(models, keys, frames, owners)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "SolidSegment":
        return cls(*(arrays[field.name] for field in fields(cls)))

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def model(self, place: int) -> SolidModel:
        points = self.points[self.point_starts[place] : self.point_starts[place + 1]]
        return SolidModel(str(self.ids[place]), points, self.to_files[place])

    def lookup(self, alive: Array, queries: Array, nearest: int, regions: int) -> Hits:
        """The frames of the hits are (queries, nearest, 3, 4)."""
        roots = np.array([0, len(self.keys)])
        found, distances = search_tree(
            self.keys, self.splits, roots, self.owners, alive, queries, nearest, regions
        )
        return Hits(self.numbers[self.owners[found]], distances, self.frames.take(found, axis=0))

    @classmethod
    def _assemble(
        cls,
        models: dict[int, SolidModel],
        keys: list[Array],
        frames: list[Array],
        owners: list[Array],
    ) -> "SolidSegment":
        numbers = np.array(sorted(models), np.int64)
        ordered = [models[number] for number in numbers.tolist()]
        all_keys = np.concatenate([np.empty((0, KEY_BYTES), np.int8), *keys])
        order, splits = build_tree(all_keys, np.array([0, len(all_keys)]))
        return cls(
            numbers=numbers,
            ids=np.array([model.id for model in ordered], str),
            to_files=np.array([model.to_file for model in ordered]).reshape(-1, 4, 4),
            points=np.concatenate([np.empty((0, 6), np.float16), *(m.points for m in ordered)]),
            point_starts=np.cumsum([0, *(len(model.points) for model in ordered)]),
            keys=all_keys,
            frames=np.concatenate([np.empty((0, 3, 4), np.float16), *frames])[order],
            owners=np.searchsorted(numbers, np.concatenate([numbers[:0], *owners])[order]).astype(
                np.int32
            ),
            splits=splits,
        )
