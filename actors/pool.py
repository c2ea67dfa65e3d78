"""The actors of one server, as the service sees them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import ray
from ray.exceptions import GetTimeoutError

from shapestream.actors.calls import PATIENCE_SECONDS, gather, pack, translated_errors
from shapestream.actors.roles import ActorStages, Aggregator, Fitter, IndexShard
from shapestream.actors.sizes import THREADS_AN_ACTOR, Sizes
from shapestream.common.errors import Unavailable
from shapestream.common.inputs import Frame
from shapestream.engine.index.segment import Segment
from shapestream.engine.stream import Stream
from shapestream.engine.workers import Step


class ActorPool(ActorStages):
    """Ray restarts an actor that dies. Calls to it wait for that, and are repeated once."""

    def __init__(self, sizes: Sizes) -> None:
        fitters, shards = _start(Fitter, sizes.fitters), _start(IndexShard, sizes.shards)
        super().__init__(fitters, shards)
        self.shard_count = sizes.shards
        self._aggregators = _start(Aggregator, sizes.aggregators, fitters, shards)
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
        replies = aggregator.answer_progressively.remote(call)
        while True:
            with translated_errors():
                if not ray.wait([replies], timeout=PATIENCE_SECONDS)[0]:
                    raise GetTimeoutError
                (step,) = gather([next(replies)])
            yield step
            if step.stream is not None:
                return


def _start(role: type, count: int, *arguments: object) -> list[Any]:
    actor: Any = ray.remote(role)
    options = actor.options(
        num_cpus=0.1,  # they mostly wait for one another, and must all fit on a small machine
        max_concurrency=THREADS_AN_ACTOR,
        max_restarts=-1,
        max_task_retries=1,
        enable_task_events=False,
    )
    return [options.remote(*arguments) for _ in range(count)]
