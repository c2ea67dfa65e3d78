"""Everything that the service needs of the place where its work runs."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol, TypeVar

from shapestream.common.frames import continues
from shapestream.common.inputs import Frame
from shapestream.common.results import Result
from shapestream.engine.catalog.cache import Stored
from shapestream.engine.index.shard import Part, Shard
from shapestream.engine.stages import LocalStages, Stages
from shapestream.engine.stream import Stream

T = TypeVar("T")
U = TypeVar("U")


class Step(NamedTuple):
    result: Result
    stream: Stream | None
    """Given with the last result for a frame or batch: the state to go on from."""


class Workers(Stages, Protocol):
    """Any call may raise Unavailable if a worker died."""

    shard_count: int

    def hold(self, shard: int, share: Sequence[Stored]) -> None:
        """Have a shard hold these segments and no others. It is safe to repeat."""

    def advance(self, stream: Stream, frame: Frame, provisional: bool) -> Iterator[Step]:
        """Run `advance` on an aggregator."""


class LocalWorkers(LocalStages):
    """One shard, and all work in the calling thread."""

    shard_count = 1

    def hold(self, shard: int, share: Sequence[Stored]) -> None:
        self.shards = (Shard(Part(stored.segment, stored.alive) for stored in share),)

    def advance(self, stream: Stream, frame: Frame, provisional: bool) -> Iterator[Step]:
        return advance(stream, frame, provisional, self)


def advance(stream: Stream, frame: Frame, provisional: bool, stages: Stages) -> Iterator[Step]:
    """A frame's results as they form. A batch that more will follow gets exactly one."""
    for result in stream.recognize(frame, stages, provisional):
        yield Step(result, stream if result.final or continues(frame) else None)


def in_parallel(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """Map in threads, which wait for fitting actors or run kernels that release the GIL."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))
