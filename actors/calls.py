"""How our own actors call one another.

Arguments and results travel as one plain pickle. That is faster than Ray's serializer, and keeps
arrays writable: Numba would compile every kernel again for read-only ones. Only this server's own
processes make these pickles; nothing from a client or from disk is ever unpickled.
"""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from shapestream.common.errors import ShapestreamError, Unavailable

PATIENCE_SECONDS = 300.0
"""After this long, an actor counts as hung."""


def pack(*values: object) -> bytes:
    return pickle.dumps(values, protocol=4)  # protocol 5 would preserve the read-only flag


def unpack(blob: bytes) -> tuple[Any, ...]:
    return pickle.loads(blob)


def gather(replies: Sequence[Any]) -> list[Any]:
    """The values of calls that return one packed value: all of them, or an error."""
    with translated_errors():
        return [unpack(blob)[0] for blob in ray.get(list(replies), timeout=PATIENCE_SECONDS)]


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
