"""The actors of one server, as the service sees them."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from shapestream.actors.calls import gather, pack, start, streamed
from shapestream.actors.holdings import Holding, pieces
from shapestream.actors.roles import ActorStages, Aggregator, Fitter, IndexShard
from shapestream.actors.sizes import Sizes
from shapestream.common.errors import Unavailable
from shapestream.common.inputs import Frame
from shapestream.engine.catalog.cache import Stored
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
        gather([actor.is_ready.remote() for actor in (*fitters, *shards, *self._aggregators)])

    def hold(self, shard: int, share: Sequence[Stored]) -> None:
        actor = self.shards[shard]
        call = pack([Holding(s.name, s.path, np.flatnonzero(~s.alive)) for s in share])
        (missing,) = gather([actor.hold.remote(call)])
        if missing:  # it is on another machine, or the files could not be saved
            for stored in share:
                for piece in pieces(stored) if stored.name in missing else ():
                    gather([actor.receive.remote(pack(piece))])
            if gather([actor.hold.remote(call)])[0]:
                raise Unavailable("an index shard was restarted while it was being filled")

    def advance(self, stream: Stream, frame: Frame, provisional: bool) -> Iterator[Step]:
        aggregator, call = next(self._turns), pack(stream, frame)
        if not provisional:
            yield from gather([aggregator.answer.remote(call)])
            return
        for step in streamed(aggregator.answer_progressively.remote(call)):
            yield step
            if step.stream is not None:
                return
