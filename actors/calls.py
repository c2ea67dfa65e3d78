"""How our own actors are started, and call one another.

Arguments and results travel as one plain pickle. That is faster than Ray's serializer, and keeps
arrays writable: Numba would compile every kernel again for read-only ones. Only this server's own
processes make these pickles; nothing from a client or from disk is ever unpickled.
"""

import pickle
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from shapestream.actors.sizes import THREADS_AN_ACTOR
from shapestream.common.errors import ShapestreamError, Unavailable

PATIENCE_SECONDS = 300.0
"""After this long, an actor counts as hung."""


def start(role: type, count: int, *arguments: object) -> list[Any]:
    actor: Any = ray.remote(role)
    options = actor.options(
        num_cpus=0.1,  # they mostly wait for one another, and must all fit on a small machine
        max_concurrency=THREADS_AN_ACTOR,
        max_restarts=-1,
        max_task_retries=1,
        enable_task_events=False,
    )
    # Given other actors' handles unpacked, Ray would warn that a restart may not find them.
    call = [pack(*arguments)] if arguments else []
    return [options.remote(*call) for _ in range(count)]


class Team:
    """Actors that can each do the same work."""

    def __init__(self, actors: Sequence[Any]) -> None:
        self.actors = actors
        self._loads = [0] * len(actors)
        self._lock = threading.Lock()

    @contextmanager
    def idlest(self, load: int = 1) -> Iterator[Any]:
        with self._lock:
            chosen = self._loads.index(min(self._loads))
            self._loads[chosen] += load
        try:
            yield self.actors[chosen]
        finally:
            with self._lock:
                self._loads[chosen] -= load


def pack(*values: object) -> bytes:
    return pickle.dumps(values, protocol=4)  # protocol 5 would preserve the read-only flag


def unpack(blob: bytes) -> tuple[Any, ...]:
    return pickle.loads(blob)


def gather(replies: Sequence[Any]) -> list[Any]:
    """The values of calls that return one packed value: all of them, or an error."""
    with translated_errors():
        return [unpack(blob)[0] for blob in ray.get(list(replies), timeout=PATIENCE_SECONDS)]


def streamed(replies: Any) -> Iterator[Any]:
    """The values of a call that yields packed values. The caller knows which is the last."""
    while True:
        with translated_errors():
            if not ray.wait([replies], timeout=PATIENCE_SECONDS)[0]:
                raise GetTimeoutError
            (value,) = gather([next(replies)])
        yield value


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, ShapestreamError):
            raise error.cause from None
        raise
    except GetTimeoutError as error:
        raise Unavailable(f"a worker gave no answer in {PATIENCE_SECONDS:.0f} s") from error
    except RayError as error:
        raise Unavailable(f"a worker process died ({type(error).__name__})") from error
