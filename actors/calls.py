"""How our own actors call one another.

Arguments and results travel as one plain pickle. That is faster than Ray's serializer, and keeps
arrays writable: Numba would compile every kernel again for read-only ones. Only this server's own
processes make these pickles; nothing from a client or from disk is ever unpickled.
"""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from shapestream.common.errors import ShapestreamError, Unavailable

PATIENCE_SECONDS = 300.0
"""The longest that one call to an actor may take."""


class Died(Unavailable):
    """The actor that was called has died, or cannot be reached."""


def pack(*values: object) -> bytes:
    return pickle.dumps(values, protocol=4)  # protocol 5 would preserve the read-only flag


def unpack(blob: bytes) -> tuple[Any, ...]:
    return pickle.loads(blob)


def value(reply: Any) -> Any:
    """The value of a call that returns one packed value."""
    with _translated_errors():
        return unpack(ray.get(reply, timeout=PATIENCE_SECONDS))[0]


def streamed(replies: Any) -> Iterator[Any]:
    """The values of a call that yields packed values. The caller knows which is the last."""
    while True:
        with _translated_errors():
            if not ray.wait([replies], timeout=PATIENCE_SECONDS)[0]:
                raise GetTimeoutError
            reply = next(replies)
        yield value(reply)


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, Died):  # another actor, not the one that was called
            raise Unavailable(str(error.cause)) from None
        if isinstance(error.cause, ShapestreamError):
            raise error.cause from None
        raise
    except GetTimeoutError as error:
        raise ShapestreamError(f"a worker gave no answer in {PATIENCE_SECONDS:.0f} s") from error
    except RayError as error:
        raise Died(f"a worker process died ({type(error).__name__})") from error
