"""Actors that can each do the same work, and which of them are up."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from ray.exceptions import ActorDiedError

from shapestream.actors.calls import PATIENCE_SECONDS, Died, value
from shapestream.common.errors import ShapestreamError, Unavailable
from shapestream.common.limits import RECOVERY_SECONDS

T = TypeVar("T")
_PROBE_SECONDS = 0.1
_MOST_DEATHS = 4  # a job that has seen so many is taken for their cause


@dataclass(eq=False)
class Member:
    actor: Any
    up: bool = False
    load: int = 0
    deaths: int = 0
    next_probe: float = 0.0
    failure: BaseException | None = None
    """Why it will never be up."""


class Team:
    """Work goes to the idlest member that is up. Ray restarts one that dies."""

    def __init__(self, actors: Iterable[Any] = ()) -> None:
        self.members: list[Member] = []
        self._changed = threading.Condition()
        self.add(actors)

    @property
    def actors(self) -> list[Any]:
        return [member.actor for member in self.members]

    def add(self, actors: Iterable[Any]) -> None:
        new = [Member(actor) for actor in actors]
        self.members = [*self.members, *new]
        for member in new:
            self._probe(member)

    def available(self) -> list[Member]:
        """Those that are up, the idlest first. The others are asked whether they are back."""
        for member in self.members:
            if not member.up:
                self._probe(member)
        return sorted((each for each in self.members if each.up), key=lambda each: each.load)

    def assemble(self) -> None:
        """Wait until all have started."""

        def settled() -> bool:
            return len(self.available()) + sum(bool(m.failure) for m in self.members) >= len(
                self.members
            )

        if not self._wait_for(settled, PATIENCE_SECONDS):
            raise Unavailable("the actors did not start; has the cluster CPUs to spare?")
        for member in self.members:
            if member.failure:
                raise ShapestreamError(f"an actor cannot start: {member.failure}")

    @contextmanager
    def using(self, member: Member, load: int = 1) -> Iterator[Any]:
        with self._changed:
            member.load += load
        try:
            yield member.actor
        except Died:
            self.lose(member)
            raise
        finally:
            with self._changed:
                member.load -= load

    def idlest(self) -> Member:
        restarting = any(member.deaths for member in self.members)
        seconds = RECOVERY_SECONDS if restarting else PATIENCE_SECONDS  # a first start may compile
        while not (members := self.available()):
            if not self._wait_for(self.available, seconds):
                raise Unavailable(f"no worker has been up for {seconds:.0f} s")
        return members[0]

    def call(self, method: str, call: bytes) -> Any:
        (answer,) = self.run(lambda actor: [value(getattr(actor, method).remote(call))])
        return answer

    def run(self, job: Callable[[Any], Iterable[T]], load: int = 1) -> Iterator[T]:
        """What a job yields. If its actor dies, it begins again on another."""
        for _ in range(_MOST_DEATHS):
            with suppress(Died), self.using(self.idlest(), load) as actor:
                yield from job(actor)
                return
        raise ShapestreamError(f"{_MOST_DEATHS} workers died on this input; it may be too large")

    def lose(self, member: Member) -> None:
        with self._changed:
            member.deaths += member.up
            member.up = False

    def _wait_for(self, condition: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                return False
            with self._changed:
                self._changed.wait(_PROBE_SECONDS)
        return True

    def _probe(self, member: Member) -> None:
        def answered(reply: Future[Any]) -> None:
            with self._changed:
                error = reply.exception()
                member.up, member.next_probe = not error, time.monotonic() + _PROBE_SECONDS
                member.failure = error if isinstance(error, ActorDiedError) else None
                self._changed.notify_all()

        with self._changed:
            if member.up or time.monotonic() < member.next_probe:
                return
            member.next_probe = math.inf
        member.actor.version.remote().future().add_done_callback(answered)
