"""Where the work runs: in this process, or on actors. The algorithms cannot tell which."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from shapestream.engine.index.shard import Shard

P = ParamSpec("P")
T = TypeVar("T")


class Stages(Protocol):
    """Tasks and queries are module-level functions, with arguments and results that pickle."""

    def fit(self, task: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a task that needs no catalog, on any fitting worker."""

    def ask(
        self, query: Callable[Concatenate[Shard, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        """Run a query on every shard, and return their answers in shard order."""


class LocalStages:
    """Runs everything in the calling thread."""

    def __init__(self, *shards: Shard) -> None:
        self.shards = shards

    def fit(self, task: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return task(*args, **kwargs)

    def ask(
        self, query: Callable[Concatenate[Shard, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        return [query(shard, *args, **kwargs) for shard in self.shards]
