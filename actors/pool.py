"""The actors of one server, as the service sees them."""

import itertools
from collections.abc import Iterator, Sequence

import ray

from shapestream.actors.calls import gather, pack, start, streamed
from shapestream.actors.roles import ActorStages, Aggregator, Fitter, IndexShard
from shapestream.actors.sizes import Sizes
from shapestream.common.errors import Unavailable
from shapestream.common.inputs import Frame
from shapestream.engine.index.segment import Segment
from shapestream.engine.stream import Stream
from shapestream.engine.workers import Step


class ActorPool(ActorStages):
    """Ray restarts an actor that dies. Calls to it wait for that, and are repeated once."""

    def __init__(self, sizes: Sizes) -> None:
        fitters, shards = start(Fitter, sizes.fitters), start(IndexShard, sizes.shards)
        super().__init__(fitters, shards)
        self.shard_count = sizes.shards
        self._aggregators = start(Aggregator, sizes.aggregators, fitters, shards)
        self._turns = itertools.cycle(self._aggregators)

    def empty_shards(self) -> list[int]:
        actors = [*self.shards, *self.fitters, *self._aggregators]
        ready = gather([actor.is_ready.remote() for actor in actors])
        return [shard for shard in range(self.shard_count) if not ready[shard]]

    def add(self, shard: int, segments: Sequence[Segment], *, first: bool) -> None:
        try:
            # Never repeated: if only the reply was lost, the shard would hold the shapes twice.
            add = self.shards[shard].add.options(max_task_retries=0)
            gather([add.remote(pack(segments, first))])
        except Unavailable:
            ray.kill(self.shards[shard], no_restart=False)  # what it holds is in doubt
            raise

    def advance(self, stream: Stream, frame: Frame, provisional: bool) -> Iterator[Step]:
        aggregator, call = next(self._turns), pack(stream, frame)
        if not provisional:
            yield from gather([aggregator.answer.remote(call)])
            return
        for step in streamed(aggregator.answer_progressively.remote(call)):
            yield step
            if step.stream is not None:
                return
