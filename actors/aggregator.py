"""The actor that takes a frame through the search, and accumulates its votes across shards.

A call to another actor costs more than most tasks and queries. So an aggregator runs them itself
where it can, and passes on those that are long while it is busy with another.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from shapestream.actors.calls import pack, unpack
from shapestream.actors.holdings import Holdings
from shapestream.actors.roles import Role, get_ready
from shapestream.actors.shards import ask_each
from shapestream.actors.teams import Team
from shapestream.common.errors import Unavailable
from shapestream.common.inputs import Frame
from shapestream.engine.index.shard import Shard
from shapestream.engine.stream import Stream
from shapestream.engine.workers import Step, advance

P = ParamSpec("P")
T = TypeVar("T")
_WORTH_A_CALL_SECONDS = 0.01

Job = tuple[Stream, Frame, bool]
"""The arguments of `advance`."""
TimedStep = tuple[Step, dict[str, float]]
"""With the seconds that each stage has taken so far."""


class Aggregator(Role):
    """A stream's state comes and goes with the call, so a vanished client leaves nothing here."""

    def __init__(self, call: bytes) -> None:
        super().__init__()
        (shards,) = unpack(call)
        self._work = _Work([Team(replicas) for replicas in shards])
        get_ready()

    def meet(self, call: bytes) -> bytes:
        """Take on the fitters that are new. They are only ever added, so their count will do."""
        (fitters,) = unpack(call)
        self._work.fitters.add(fitters[self._version :])
        self._version = len(fitters)
        return pack(None)

    def catch_up(self, call: bytes) -> bytes:
        """Lets go of files that have been merged away, even if no frame comes."""
        self._work.mirror.shows(*unpack(call))
        return pack(None)

    def answer(self, call: bytes) -> bytes:
        """All the steps of each of some jobs."""
        jobs, versions = unpack(call)
        return pack([list(self._steps(job, versions)) for job in jobs])

    def answer_progressively(self, call: bytes) -> Iterator[bytes]:
        for step in self._steps(*unpack(call)):
            yield pack(step)

    def _steps(self, job: Job, versions: Sequence[int]) -> Iterator[TimedStep]:
        began, stages = time.perf_counter(), _FrameStages(self._work, versions)
        for step in advance(*job, stages):
            rest = time.perf_counter() - began - sum(stages.seconds.values())
            yield step, {**stages.seconds, "aggregate": rest}


class _Mirror:
    """The only shard's files, mapped here too if they are on this machine. That takes no memory."""

    def __init__(self, shards: Sequence[Team]) -> None:
        self.holdings, self._shards, self._lock = Holdings(), shards, threading.Lock()
        self._tried = self._held = 0

    def shows(self, versions: Sequence[int]) -> bool:
        if len(versions) > 1:  # several shards work side by side, which is what they are for
            return False
        with self._lock, suppress(Unavailable):
            if self._tried < (version := versions[0]):
                ((self._tried, share),) = ask_each(
                    self._shards, lambda _, replica: replica.share.remote(version)
                )
                if not self.holdings.hold(share):
                    self._held = self._tried
        return self._held >= max(versions[0], 1)


class _Work:
    def __init__(self, shards: Sequence[Team]) -> None:
        self.fitters, self.shards, self.mirror = Team(), shards, _Mirror(shards)
        self._busy = threading.Lock()
        self._usual_seconds: dict[object, float] = {}

    def run(self, kind: object, here: Callable[[], T], elsewhere: Callable[[], T]) -> T:
        usual = self._usual_seconds.get(kind, 0)
        if not self._busy.acquire(blocking=False):
            return elsewhere() if usual > _WORTH_A_CALL_SECONDS else here()
        began = time.thread_time()
        try:
            return here()
        finally:
            self._usual_seconds[kind] = 0.7 * usual + 0.3 * (time.thread_time() - began)
            self._busy.release()


class _FrameStages:
    def __init__(self, work: _Work, versions: Sequence[int]) -> None:
        self._work, self._versions = work, versions
        self.seconds = {"fit": 0.0, "shards": 0.0}

    def fit(self, task: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        began, fitters = time.perf_counter(), self._work.fitters
        here = partial(task, *args, **kwargs)

        def elsewhere() -> T:
            return fitters.call("run", pack(task, args, kwargs)) if fitters.available() else here()

        try:
            return self._work.run(task, here, elsewhere)
        finally:
            self.seconds["fit"] += time.perf_counter() - began

    def ask(
        self, query: Callable[Concatenate[Shard, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        began, work = time.perf_counter(), self._work

        def here() -> list[T]:
            with work.mirror.holdings.reading() as shard:
                return [query(shard, *args, **kwargs)]

        def elsewhere() -> list[Any]:
            call = pack(query, args, kwargs)
            return ask_each(work.shards, lambda k, actor: actor.ask.remote(self._versions[k], call))

        mirrored = work.mirror.shows(self._versions)
        answers = work.run(query, here, elsewhere) if mirrored else elsewhere()
        self.seconds["shards"] += time.perf_counter() - began
        return answers
