"""The actor that takes a frame through the search, and accumulates its votes across shards."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from shapestream.actors.calls import pack, unpack
from shapestream.actors.roles import Role
from shapestream.actors.shards import ask_each
from shapestream.actors.teams import Team
from shapestream.engine.index.shard import Shard
from shapestream.engine.warmup import warm_up
from shapestream.engine.workers import advance

P = ParamSpec("P")
T = TypeVar("T")
_WORTH_A_HOP_SECONDS = 0.003


class Aggregator(Role):
    """A stream's state comes and goes with the call, so a vanished client leaves nothing here."""

    def __init__(self, call: bytes) -> None:
        super().__init__()
        (shards,) = unpack(call)
        self._shards, self._fitting = [Team(replicas) for replicas in shards], _Fitting()
        warm_up()

    def meet(self, call: bytes) -> bytes:
        """Take on the fitters that are new. They are only ever added, so their count will do."""
        (fitters,) = unpack(call)
        self._fitting.team.add(fitters[self._version :])
        self._version = len(fitters)
        return pack(None)

    def answer(self, call: bytes) -> bytes:
        (step,) = self._steps(call, provisional=False)
        return step

    def answer_progressively(self, call: bytes) -> Iterator[bytes]:
        yield from self._steps(call, provisional=True)

    def _steps(self, call: bytes, provisional: bool) -> Iterator[bytes]:
        """Each with the seconds that the stages have taken so far."""
        began, (stream, frame, versions) = time.perf_counter(), unpack(call)
        stages = _FrameStages(self._fitting, self._shards, versions)
        for step in advance(stream, frame, provisional, stages):
            rest = time.perf_counter() - began - sum(stages.seconds.values())
            yield pack((step, {**stages.seconds, "aggregate": rest}))


class _Fitting:
    """Runs one task at a time here, which saves a hop. Those that would wait go to fitters."""

    def __init__(self) -> None:
        self.team = Team()
        self._here = threading.Lock()
        self._usual_seconds: dict[object, float] = {}

    def run(self, task: Callable[..., T], args: Any, kwargs: Any) -> T:
        usual = self._usual_seconds.get(task, 0)
        if not self._here.acquire(blocking=False):
            if usual > _WORTH_A_HOP_SECONDS and self.team.available():
                return self.team.call("run", pack(task, args, kwargs))
            return task(*args, **kwargs)
        began = time.thread_time()
        try:
            return task(*args, **kwargs)
        finally:
            self._usual_seconds[task] = 0.7 * usual + 0.3 * (time.thread_time() - began)
            self._here.release()


class _FrameStages:
    def __init__(self, fitting: _Fitting, shards: Sequence[Team], versions: Sequence[int]) -> None:
        self._fitting, self._shards, self._versions = fitting, shards, versions
        self.seconds = {"fit": 0.0, "shards": 0.0}

    def fit(self, task: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        began = time.perf_counter()
        try:
            return self._fitting.run(task, args, kwargs)
        finally:
            self.seconds["fit"] += time.perf_counter() - began

    def ask(
        self, query: Callable[Concatenate[Shard, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        began, call = time.perf_counter(), pack(query, args, kwargs)
        answers = ask_each(
            self._shards, lambda shard, actor: actor.ask.remote(self._versions[shard], call)
        )
        self.seconds["shards"] += time.perf_counter() - began
        return answers
