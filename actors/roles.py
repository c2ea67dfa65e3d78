"""The actors of recognition, and the stages through which aggregators reach the others."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

import cv2

from shapestream.actors.calls import Team, gather, pack, unpack
from shapestream.actors.holdings import Holdings
from shapestream.common.errors import Unavailable
from shapestream.engine.index.shard import Shard
from shapestream.engine.warmup import warm_up
from shapestream.engine.workers import advance

P = ParamSpec("P")
T = TypeVar("T")
_TEMPLATES_HELD = 128  # about 1 MB each; the oldest makes way, and comes back if it is asked for


class ActorStages:
    """Runs tasks on fitting actors, and queries on shard actors."""

    def __init__(self, fitters: Sequence[Any], shards: Sequence[Any]) -> None:
        self.fitters, self.shards = fitters, shards
        self._team = Team(fitters)

    def fit(self, task: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._team.idlest() as fitter:
            return gather([fitter.run.remote(pack(task, args, kwargs))])[0]

    def ask(
        self, query: Callable[Concatenate[Shard, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        call = pack(query, args, kwargs)
        return gather([shard.ask.remote(call) for shard in self.shards])


class Role:
    def __init__(self) -> None:
        cv2.setNumThreads(1)
        warm_up()

    def is_ready(self) -> bytes:
        return pack(True)


class Fitter(Role):
    """Decodes frames, traces outlines, fits patches and reads files. Holds no state."""

    def run(self, call: bytes) -> bytes:
        task, args, kwargs = unpack(call)
        return pack(task(*args, **kwargs))


class IndexShard(Role):
    """Holds a share of the catalog. After a restart it refuses to answer until it is refilled."""

    def __init__(self) -> None:
        super().__init__()
        self._holdings = Holdings()
        self._templates: dict[str, bytes] = {}
        self._holding = threading.Lock()

    def hold(self, call: bytes) -> bytes:
        return pack(self._holdings.hold(*unpack(call)))

    def receive(self, call: bytes) -> bytes:
        self._holdings.receive(*unpack(call))
        return pack(None)

    def ask(self, call: bytes) -> bytes:
        query, args, kwargs = unpack(call)
        return pack(query(self._filled(), *args, **kwargs))

    def hold_template(self, key: str, data: bytes) -> bytes:
        with self._holding:
            self._templates = dict([*self._templates.items(), (key, data)][-_TEMPLATES_HELD:])
        return pack(None)

    def template(self, key: str) -> bytes:
        if (data := self._templates.get(key)) is None:
            raise Unavailable("an index shard does not yet hold the template")
        return pack(data)

    def _filled(self) -> Shard:
        if (shard := self._holdings.shard) is None:
            raise Unavailable("an index shard was restarted, and is not yet refilled")
        return shard


class Aggregator(Role):
    """Accumulates a frame's votes across shards. A stream's state comes and goes with the call."""

    def __init__(self, call: bytes) -> None:
        super().__init__()
        self._stages = ActorStages(*unpack(call))

    def answer(self, call: bytes) -> bytes:
        stream, frame = unpack(call)
        (step,) = advance(stream, frame, False, self._stages)
        return pack(step)

    def answer_progressively(self, call: bytes) -> Iterator[bytes]:
        stream, frame = unpack(call)
        for step in advance(stream, frame, True, self._stages):
            yield pack(step)
