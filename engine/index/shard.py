"""A share of the catalog, held as a few fixed segments."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.index.segment import Hits, Segment

if TYPE_CHECKING:
    from shapestream.engine.index.kinds import AnySegment
    from shapestream.engine.solids.segment import SolidSegment

S = TypeVar("S", bound="AnySegment")


class Part(NamedTuple, Generic[S]):
    segment: S
    alive: Array
    """For each of its shapes, whether it is still in the catalog."""

    @classmethod
    def whole(cls, segment: S) -> "Part[S]":
        return cls(segment, np.ones(len(segment.numbers), bool))

    def find(self, numbers: Array) -> tuple[Array, Array]:
        """The places of those numbered shapes that are here, and a mask of which those are."""
        places = self.segment.numbers.searchsorted(numbers) % len(self.alive)
        here = (self.segment.numbers[places] == numbers) & self.alive[places]
        return places[here], here


class Shard:
    """It never changes: a new one takes its place, so a query needs no lock."""

    def __init__(self, parts: Iterable[Part[Any]] = ()) -> None:
        held = [part for part in parts if len(part.alive)]
        self.parts: list[Part[Segment]] = [p for p in held if isinstance(p.segment, Segment)]
        self.solids: list[Part[SolidSegment]] = [
            part for part in held if not isinstance(part.segment, Segment)
        ]
        largest = max((len(part.alive) for part in self.parts), default=1)
        # A smaller tree needs fewer regions searched, to be as sure of its nearest keys.
        self._efforts = [(len(part.alive) / largest) ** 0.25 for part in self.parts]

    @classmethod
    def of(cls, *segments: "AnySegment") -> "Shard":
        return cls(map(Part.whole, segments))

    def lookup(self, queries: Array, nearest: int, regions: int, least: int = 0) -> list[Hits]:
        """The nearest keys in each segment that has at `least` so many shapes."""
        return [
            segment.lookup(alive, queries, nearest, math.ceil(effort * regions))
            for (segment, alive), effort in zip(self.parts, self._efforts, strict=True)
            if len(alive) >= least
        ]

    def ids(self, numbers: Array) -> dict[int, str]:
        return {
            int(part.segment.numbers[place]): part.segment.model(place).id
            for part in self.parts
            for place in part.find(numbers)[0]
        }
