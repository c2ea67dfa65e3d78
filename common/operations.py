"""What a running server says of itself."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ActorHealth:
    role: str
    """Such as "aggregator", "fitter" or "shard 0". A shard's replicas have the same."""
    ready: bool
    restarts: int
    node: str
    """Ray's id of the node that it was last seen on."""
    pid: int


@dataclass(frozen=True)
class ServerStatus:
    version: str
    uptime: float
    """Seconds."""
    shapes: int
    calls: int
    """Open streams and other calls under way."""
    waiting: int
    """Frames that have been read, and are not yet worked on."""
    frames: int
    """Answered since the start."""
    actors: tuple[ActorHealth, ...]

    @property
    def serving(self) -> bool:
        return can_answer(self.actors)


def can_answer(actors: Sequence[ActorHealth]) -> bool:
    """Whether an aggregator and a replica of every shard are ready."""
    needed = {actor.role for actor in actors if not actor.role.endswith("fitter")}
    return needed <= {actor.role for actor in actors if actor.ready}
