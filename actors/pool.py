"""The actors of one server, as the service sees them."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from shapestream.actors.aggregator import Aggregator, Job, TimedStep
from shapestream.actors.batching import Batcher
from shapestream.actors.calls import pack, streamed, value
from shapestream.actors.placement import Placement
from shapestream.actors.roles import BulkFitter, Fitter, IndexShard
from shapestream.actors.shards import Replicas, ask_each
from shapestream.actors.sizes import Sizes
from shapestream.actors.teams import Member, Team
from shapestream.actors.watch import Watch
from shapestream.common.errors import BadInput
from shapestream.common.inputs import ContourBatch, Frame
from shapestream.common.operations import ActorHealth
from shapestream.engine.catalog.cache import Stored
from shapestream.engine.index.shard import Shard
from shapestream.engine.stream import Stream
from shapestream.engine.workers import Step

P = ParamSpec("P")
T = TypeVar("T")
# Fitting that is not for a frame builds up a debt, which is paid off at a quarter of a core.
_REPAYMENT = 0.25
_SMALL_DEBT, _LASTING_DEBT, _MOST_DEBT = 0.25, 1.0, 1.25  # seconds
_FEW_POINTS = 4096


class ActorPool:
    """`timed` is told how many seconds each stage of each frame took."""

    def __init__(self, sizes: Sizes, timed: Callable[[str, float], None]) -> None:
        self.sizes, self.shard_count, self._timed = sizes, sizes.shards, timed
        self._placement, self._watch = Placement(), Watch()
        self._growing = threading.RLock()
        self._crews: dict[str, tuple[Team, Callable[[int], list[Any]]]] = {}
        self._briefed: dict[Member, list[int]] = {}
        self._fitter_count, self._repaid_at, self._last_frame_at = sizes.fitters, 0.0, 0.0

        start = self._placement.start
        self.shards = [
            Replicas(start(IndexShard, sizes.replicas, apart=True)) for _ in range(sizes.shards)
        ]
        handles = [replicas.actors for replicas in self.shards]
        self._aggregators = Team(start(Aggregator, sizes.aggregators, handles))
        self._batcher = Batcher(self._answer, sizes.aggregators)
        for team in (*self.shards, self._aggregators):
            team.assemble()
        self._fitters = self.crew("fitter", Fitter)  # frames can do without them for a moment
        self._watch.keep("aggregator", self._aggregators, self._brief)
        for shard, replicas in enumerate(self.shards):
            self._watch.keep(f"shard {shard}", replicas, partial(_refill, replicas))

    def crew(self, name: str, role: type, *arguments: object) -> Team:
        """The fitting actors of one kind. They are started on first need."""
        with self._growing:
            if name not in self._crews:
                self._crews[name] = Team(), lambda n: self._placement.start(role, n, *arguments)
                self.scale(self._fitter_count)
            return self._crews[name][0]

    def scale(self, fitters: int) -> None:
        """Have this many fitting actors of each kind. The new ones join in once they are up."""
        with self._growing:
            if Sizes.asked(fitters=fitters).fitters < self._fitter_count:
                raise BadInput(f"there are {self._fitter_count} fitters; fewer takes a restart")
            self._fitter_count = fitters
            for name, (team, start) in self._crews.items():
                team.add(start(fitters - len(team.members)))
                self._watch.keep(name, team)

    def health(self) -> list[ActorHealth]:
        behind = {m for shard in self.shards for m in shard.members if m not in shard.current}
        return self._watch.health(lambda member: member.up and member not in behind)

    def close(self) -> None:
        self._watch.close()

    def fit(self, task: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Once there is much of it, as in a bulk enrollment, it gives way to frames."""
        began, team = time.monotonic(), self._fitters
        debt, streaming = (self._repaid_at - began) * _REPAYMENT, began < self._last_frame_at + 1
        if debt > (_SMALL_DEBT if streaming or "bulk fitter" in self._crews else _LASTING_DEBT):
            bulk = self.crew("bulk fitter", BulkFitter)
            team = bulk if streaming or bulk.available() else team
        try:
            return team.call("run", pack(task, args, kwargs))
        finally:
            now = time.monotonic()
            owed = min(now - began, _SMALL_DEBT) / _REPAYMENT  # one long task is no bulk
            self._repaid_at = min(max(self._repaid_at, now) + owed, now + _MOST_DEBT / _REPAYMENT)

    def ask(
        self, query: Callable[Concatenate[Shard, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        call, versions = pack(query, args, kwargs), self._versions()
        return ask_each(self.shards, lambda shard, actor: actor.ask.remote(versions[shard], call))

    def hold(self, shard: int, share: Sequence[Stored]) -> None:
        self.shards[shard].hold(share)
        for aggregator in self._aggregators.available():  # or the next frame would wait for this
            aggregator.actor.catch_up.remote(pack(self._versions()))

    def advance(self, stream: Stream, frame: Frame, provisional: bool) -> Iterator[Step]:
        began, job = time.perf_counter(), (stream, frame, provisional)
        self._last_frame_at = time.monotonic()
        steps: Iterable[TimedStep]
        if _is_small(frame):
            steps = self._batcher.answer(job)
        elif provisional:
            steps = self._aggregators.run(partial(self._answer_progressively, job))
        else:
            (steps,) = self._answer([job])
        for step, seconds in steps:
            if step.stream is not None:
                seconds["transport"] = time.perf_counter() - began - sum(seconds.values())
            yield step
        for stage, taken in seconds.items():
            self._timed(stage, taken)

    def _answer(self, jobs: Sequence[Job]) -> list[list[TimedStep]]:
        return self._aggregators.call("answer", pack(jobs, self._versions()))

    def _answer_progressively(self, job: Job, actor: Any) -> Iterator[TimedStep]:
        for step, seconds in streamed(
            actor.answer_progressively.remote(pack(job, self._versions()))
        ):
            yield step, seconds
            if step.stream is not None:
                return

    def _versions(self) -> list[int]:
        return [replicas.version for replicas in self.shards]

    def _brief(self, aggregator: Member, known_fitters: int) -> None:
        if known_fitters < len(self._fitters.members):
            value(aggregator.actor.meet.remote(pack(self._fitters.actors)))
        if self._briefed.get(aggregator) != (versions := self._versions()):
            value(aggregator.actor.catch_up.remote(pack(versions)))
            self._briefed[aggregator] = versions


def _is_small(frame: Frame) -> bool:
    return isinstance(frame, ContourBatch) and (
        sum(len(contour.points) for contour in frame.contours) <= _FEW_POINTS
    )


def _refill(replicas: Replicas, member: Member, version: int) -> None:
    if replicas.version and (version < replicas.version or member not in replicas.current):
        replicas.current.discard(member)
        replicas.fill(member)
