"""A shard's replicas: filling them, and asking them.

Each change to a shard's share has a version. A frame carries the versions that were current when it
began, so a replica that has missed a change refuses it, rather than name a removed shape.
"""

import itertools
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from shapestream.actors.calls import Died, pack, value
from shapestream.actors.holdings import Holding, pieces
from shapestream.actors.teams import Member, Team
from shapestream.common.errors import Unavailable
from shapestream.engine.catalog.cache import Stored


class Replicas(Team):
    """As the front end sees them."""

    def __init__(self, actors: Sequence[Any]) -> None:
        super().__init__(actors)
        self.version = 0
        """What a frame that begins now must see."""
        self.current: set[Member] = set()
        """The replicas that are known to hold it."""
        self._wanted: tuple[int, Sequence[Stored]] = 0, ()
        self._versions = itertools.count(1)
        self._filling = {member: threading.Lock() for member in self.members}

    def hold(self, share: Sequence[Stored]) -> None:
        """One replica is enough. A change does not wait for those that are still catching up."""
        self._wanted = next(self._versions), share
        try:
            filled = [self.fill(member) for member in self.available() if member in self.current]
            if not (any(filled) or any(map(self.fill, self.available()))):
                raise Unavailable("an index shard is down")
        finally:
            self.version = self._wanted[0]

    def fill(self, member: Member) -> bool:
        """Bring a replica up to date, and say whether that worked."""
        with self._filling[member]:
            with suppress(Unavailable), self.using(member) as actor:
                _fill(actor, *self._wanted)
                self.current.add(member)
                return True
            self.current.discard(member)
            return False

    def lose(self, member: Member) -> None:
        self.current.discard(member)
        super().lose(member)


def _fill(actor: Any, version: int, share: Sequence[Stored]) -> None:
    call = pack(version, [Holding(s.name, s.path, np.flatnonzero(~s.alive)) for s in share])
    if missing := value(actor.hold.remote(call)):  # it is on another machine, or they are unsaved
        for stored in share:
            for piece in pieces(stored) if stored.name in missing else ():
                if stored.cut_short():
                    raise Unavailable("an index file was cut short")
                value(actor.receive.remote(pack(piece)))
        if value(actor.hold.remote(call)):
            raise Unavailable("an index shard was restarted while it was being filled")


def ask_each(shards: Sequence[Team], send: Callable[[int, Any], Any]) -> list[Any]:
    """One replica's answer for every shard, or Unavailable: never the answers of only some."""
    untried = {shard: team.available() for shard, team in enumerate(shards)}
    answers: dict[int, Any] = {}
    cause = "an index shard is down"
    while untried:
        if not all(untried.values()):
            raise Unavailable(cause)
        with ExitStack() as stack:
            asked = {shard: members.pop(0) for shard, members in untried.items()}
            replies = {
                shard: send(shard, stack.enter_context(shards[shard].using(member)))
                for shard, member in asked.items()
            }
            for shard, reply in replies.items():
                try:
                    answers[shard] = value(reply)
                    del untried[shard]
                except Died:
                    shards[shard].lose(asked[shard])
                except Unavailable as error:
                    cause = str(error)
    return [answers[shard] for shard in range(len(shards))]
