"""A blocking connection, and the three ways in which calls use it."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import grpc

from shapestream.client.connection import channel_settings, translated_errors

T = TypeVar("T")


class Channel:
    def __init__(self, address: str, timeout: float | None) -> None:
        self.address, self.timeout = address, timeout
        self.grpc = grpc.insecure_channel(*channel_settings(address))

    def call(self, method: Any, request: object) -> Any:
        with translated_errors(self.address):
            return method(request, timeout=self.timeout)

    def upload(self, method: Any, requests: Iterator[object]) -> Iterator[Any]:
        """The replies to a stream of requests that are all at hand."""
        call = method(requests, timeout=self.timeout)
        try:
            with translated_errors(self.address):
                yield from call
        finally:
            call.cancel()

    def exchange(
        self,
        method: Any,
        requests: Iterator[tuple[T, object]],
        window: int,
        opening: Sequence[object] = (),
        is_last: Callable[[T, Any], bool] = lambda *_: True,
    ) -> Iterator[tuple[T, Any]]:
        """Each reply beside what it answers. At most `window` requests are taken and unanswered."""
        room, ended = threading.Semaphore(window), threading.Event()
        unanswered: deque[T] = deque()
        failures: list[BaseException] = []

        def send() -> Iterator[object]:  # in a thread of gRPC's, which would swallow exceptions
            yield from opening
            try:
                while room.acquire() and not ended.is_set() and (pair := next(requests, None)):
                    unanswered.append(pair[0])
                    yield pair[1]
            except BaseException as error:
                failures.append(error)

        call = method(send(), timeout=self.timeout)
        try:
            with translated_errors(self.address):
                for reply in call:
                    if failures and not unanswered:
                        break  # the server is closing a frame that the failure left open
                    sent = unanswered[0]
                    if is_last(sent, reply):
                        unanswered.popleft()
                        room.release()
                    yield sent, reply
            if failures:
                raise failures[0]
        finally:
            ended.set()
            room.release()
            call.cancel()
