"""A blocking connection, and the three ways in which calls use it."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import grpc

from shapestream.client.connection import Attempts, Connection
from shapestream.client.resuming import Ledger

T = TypeVar("T")


class Channel:
    """Every call is safe to repeat, and is repeated if the connection breaks."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self.grpc = connection, connection.open(grpc)

    def call(self, method: Any, request: object) -> Any:
        attempts = Attempts(self._connection)
        while True:
            try:
                return attempts.got(method(request, **attempts.begin()))
            except grpc.RpcError as error:
                time.sleep(attempts.pause_after(error))

    def upload(self, method: Any, requests: Callable[[], Iterator[object]]) -> Iterator[Any]:
        """The replies to a stream of requests that are all at hand."""
        attempts = Attempts(self._connection)
        while True:
            call = method(requests(), **attempts.begin())
            try:
                yield from map(attempts.got, call)
                return
            except grpc.RpcError as error:
                time.sleep(attempts.pause_after(error))
            finally:
                call.cancel()

    def exchange(
        self, method: Any, requests: Iterator[tuple[T, object]], window: int, ledger: Ledger[T]
    ) -> Iterator[tuple[T, Any]]:
        """Each reply beside what it answers. At most `window` requests are taken and unanswered."""
        room, ended, lock = threading.Semaphore(window), threading.Event(), threading.Lock()
        attempts, failures = Attempts(self._connection), list[BaseException]()

        def feed() -> None:  # outlasts each call, as it may be waiting for a camera when one breaks
            try:
                while room.acquire() and not ended.is_set() and (pair := next(requests, None)):
                    with lock:
                        ledger.add(*pair)
            except BaseException as error:
                failures.append(error)
            with lock:
                ledger.close()

        def converse() -> Iterator[tuple[T, Any]]:
            outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
            with lock:
                ledger.connect(outbox.put)
            call = method(iter(outbox.get, None), **attempts.begin())
            try:
                for reply in map(attempts.got, call):
                    with lock:
                        if failures and ledger.settled:
                            return  # the server is closing a frame that the failure left open
                        before, sent = ledger.answered, ledger.take(reply)
                    if ledger.answered > before:
                        room.release()
                    if sent is not None:
                        yield sent, reply
            finally:
                call.cancel()
                outbox.put(None)

        threading.Thread(target=feed, name="requests", daemon=True).start()
        try:
            while True:
                try:
                    yield from converse()
                    break
                except grpc.RpcError as error:
                    time.sleep(attempts.pause_after(error, idle=ledger.settled))
            if failures:
                raise failures[0]
        finally:
            ended.set()
            room.release()
