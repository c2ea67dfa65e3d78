"""The shortlist index: each segment's profiles, derived when first needed."""

import threading
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.model import Model
from shapestream.engine.index.segment import Segment
from shapestream.engine.index.shard import Shard
from shapestream.engine.likeness.profiles import Profiles, key_distances

_derived: WeakKeyDictionary[Segment, Profiles] = WeakKeyDictionary()
_deriving = threading.Lock()


def profiles_of(segment: Segment) -> Profiles:
    with _deriving:
        if segment not in _derived:
            profiles = Profiles.empty(len(segment.numbers))
            for place in range(len(segment.numbers)):
                profiles.put(place, segment.model(place).rings())
            _derived[segment] = profiles
        return _derived[segment]


class Shortlist(NamedTuple):
    """Shapes of one shard, in one view."""

    rows: Array
    points: Array
    complexity: Array


class Index:
    """A shard as it stands now. Rows run through its segments, end to end."""

    def __init__(self, shard: Shard) -> None:
        parts = shard.parts
        self._segments = [part.segment for part in parts]
        self._profiles = [profiles_of(segment) for segment in self._segments]
        self._starts = np.cumsum([0, *(len(part.alive) for part in parts)])
        self.alive = np.flatnonzero(np.concatenate([[], *(part.alive for part in parts)]))

    def nearest(self, view: int, key: Array, most: int) -> Shortlist:
        """The living shapes with the nearest keys, by row. The shard must not be empty."""
        distances = np.concatenate([key_distances(each.keys[view], key) for each in self._profiles])
        rows = np.sort(self.alive[smallest(distances[self.alive], most)])
        places = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        chosen = [
            (each.points[view, within - start], each.complexity[view, within - start])
            for each, within, start in zip(self._profiles, places, self._starts, strict=False)
        ]
        return Shortlist(rows, *map(np.concatenate, zip(*chosen, strict=True)))

    def model(self, row: int) -> Model:
        part = int(np.searchsorted(self._starts, row, "right")) - 1
        return self._segments[part].model(row - self._starts[part])


def smallest(values: Array, most: int) -> Array:
    """The places of the smallest values, in no order."""
    return np.argpartition(values, most)[:most] if len(values) > most else np.arange(len(values))
