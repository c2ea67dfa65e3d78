"""Everything that the service needs of the place where its work runs."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol, TypeVar

from shapestream.common.frames import continues
from shapestream.common.inputs import Frame
from shapestream.common.results import Result
from shapestream.engine.index.segment import Segment
from shapestream.engine.index.shard import Shard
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

    def empty_shards(self) -> list[int]:
        """Wait until all workers are up, and name the shards that await their first `add`."""

    def add(self, shard: int, segments: Sequence[Segment], *, first: bool) -> None:
        """Give segments to one shard. With `first`, they are all that it holds."""

    def advance(self, stream: Stream, frame: Frame, provisional: bool) -> Iterator[Step]:
        """Run `advance` on an aggregator."""


class LocalWorkers(LocalStages):
    """One shard, and all work in the calling thread."""

    shard_count = 1

    def empty_shards(self) -> list[int]:
        return [] if self.shards else [0]

    def add(self, shard: int, segments: Sequence[Segment], *, first: bool) -> None:
        self.shards = (extend(Shard() if first else self.shards[shard], segments),)

    def advance(self, stream: Stream, frame: Frame, provisional: bool) -> Iterator[Step]:
        return advance(stream, frame, provisional, self)


def advance(stream: Stream, frame: Frame, provisional: bool, stages: Stages) -> Iterator[Step]:
    """A frame's results as they form. A batch that more will follow gets exactly one."""
    if continues(frame):
        *_, last = Result(final=False), *stream.recognize(frame, stages)
    else:
        for last in stream.recognize(frame, stages):
            if provisional and not last.final:
                yield Step(last, None)
    yield Step(last, stream)


def extend(shard: Shard, segments: Sequence[Segment]) -> Shard:
    for segment in segments:
        shard.add(segment)
    return shard


def in_parallel(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """Map in threads, which wait for fitting actors or run kernels that release the GIL."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))
