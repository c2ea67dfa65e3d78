"""A changing set of shapes, held as a few fixed segments."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.segment import Hits, Segment

_GROWTH = 4
"""Each segment is at least this many times the next, so there are few and merging is rare."""


class Part(NamedTuple):
    segment: Segment
    alive: Array
    """For each of its shapes, whether it is still in the catalog."""

    def size(self) -> int:
        return int(np.count_nonzero(self.alive))

    def find(self, numbers: Array) -> tuple[Array, Array]:
        """The places of those numbered shapes that are here, and a mask of which those are."""
        places = self.segment.numbers.searchsorted(numbers) % len(self.alive)
        here = (self.segment.numbers[places] == numbers) & self.alive[places]
        return places[here], here


class Shard:
    """Changes replace `parts` whole, so a query that has read it needs no lock."""

    def __init__(self) -> None:
        self.parts: tuple[Part, ...] = ()
        self._changing = threading.Lock()

    def __len__(self) -> int:
        return sum(part.size() for part in self.parts)

    def add(self, segment: Segment) -> None:
        with self._changing:
            parts = [*self.parts, _whole(segment)]
            first, size = len(parts) - 1, parts[-1].size()
            while first and parts[first - 1].size() < _GROWTH * size:
                first -= 1
                size += parts[first].size()
            self._keep([*parts[:first], _merged(parts[first:])])

    def remove(self, numbers: Array | Sequence[int]) -> None:
        with self._changing:
            parts = [Part(old, alive & ~np.isin(old.numbers, numbers)) for old, alive in self.parts]
            self._keep([_merged([p]) if p.size() < len(p.alive) / 2 else p for p in parts])

    def compact(self) -> Segment:
        """Merge everything into one segment, and return it."""
        with self._changing:
            part = _merged(self.parts)
            self._keep([part])
            return part.segment

    def lookup(self, queries: Array, nearest: int, regions: int) -> list[Hits]:
        """The nearest keys in each segment."""
        return [segment.lookup(alive, queries, nearest, regions) for segment, alive in self.parts]

    def ids(self, numbers: Array) -> dict[int, str]:
        return {
            int(part.segment.numbers[place]): part.segment.model(place).id
            for part in self.parts
            for place in part.find(numbers)[0]
        }

    def _keep(self, parts: Sequence[Part]) -> None:
        self.parts = tuple(part for part in parts if part.size())


def _whole(segment: Segment) -> Part:
    return Part(segment, np.ones(len(segment.numbers), bool))


def _merged(parts: Sequence[Part]) -> Part:
    if len(parts) == 1 and parts[0].alive.all():
        return parts[0]
    return _whole(Segment.merge([part.segment for part in parts], [part.alive for part in parts]))
