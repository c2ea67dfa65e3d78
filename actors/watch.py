"""Checks on every actor, so that faults are found and repaired before a frame meets them."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import ray

from shapestream.actors.calls import value
from shapestream.actors.teams import Member, Team
from shapestream.common.errors import Unavailable
from shapestream.common.operations import ActorHealth

_log = logging.getLogger("shapestream")
_INTERVAL_SECONDS = 1.0
_FROZEN_SECONDS = 30.0

Repair = Callable[[Member, int], object]
"""Is given a member that is up, and the version of its state."""


class Watch:
    """A thread an actor, as a repair may take long."""

    def __init__(self) -> None:
        self._closed = threading.Event()
        self._threads: list[threading.Thread] = []
        self._names: dict[Member, str] = {}
        self._whereabouts: dict[Member, tuple[str, int]] = {}

    def keep(self, role: str, team: Team, repair: Repair | None = None) -> None:
        """Also those members that have joined the team since the last call."""
        for member in team.members:
            if member not in self._names:
                self._names[member] = role
                thread = threading.Thread(
                    target=self._watch, args=(team, member, repair), name="watch", daemon=True
                )
                thread.start()
                self._threads.append(thread)

    def health(self, ready: Callable[[Member], bool]) -> list[ActorHealth]:
        return [
            ActorHealth(role, ready(each), each.deaths, *self._whereabouts.get(each, ("", 0)))
            for each, role in list(self._names.items())
        ]

    def close(self) -> None:
        self._closed.set()
        deadline = time.monotonic() + _INTERVAL_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _watch(self, team: Team, member: Member, repair: Repair | None) -> None:
        role, deaths, pause = self._names[member], 0, 0.0
        while not self._closed.wait(pause):
            if member.deaths > deaths:
                deaths = member.deaths
                _log.warning("%s has died, and is being restarted", role)
            pause = _INTERVAL_SECONDS if member.up else _INTERVAL_SECONDS / 10
            try:
                if member in team.available():
                    self._check(team, member, repair)
            except Exception:
                if not self._closed.is_set():
                    _log.exception("cannot check on %s", role)

    def _check(self, team: Team, member: Member, repair: Repair | None) -> None:
        role = self._names[member]
        with suppress(Unavailable), team.using(member, load=0) as actor:
            reply = actor.version.remote()
            if not ray.wait([reply], timeout=_FROZEN_SECONDS)[0]:
                _log.warning("%s has been silent for %.0f s", role, _FROZEN_SECONDS)
                ray.kill(actor, no_restart=False)
            version, node, pid = value(reply)
            if self._whereabouts.setdefault(member, (node, pid)) != (node, pid):
                self._whereabouts[member] = node, pid
                _log.info("%s is back, as process %d on node %.8s", role, pid, node)
            if repair:
                repair(member, version)
