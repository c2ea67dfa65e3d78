"""An asyncio connection, and the three ways in which calls use it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable
from contextlib import aclosing
from typing import Any, TypeVar

import grpc

from shapestream.client.connection import Attempts, Connection
from shapestream.client.resuming import Ledger
from shapestream.common.frames import Feed, FrameLike, Outgoing

T = TypeVar("T")


class AsyncChannel:
    """Every call is safe to repeat, and is repeated if the connection breaks."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self.grpc = connection, connection.open(grpc.aio)

    async def call(self, method: Any, request: object) -> Any:
        attempts = Attempts(self._connection)
        while True:
            try:
                return attempts.got(await method(request, **attempts.begin()))
            except grpc.RpcError as error:
                await asyncio.sleep(attempts.pause_after(error))

    async def upload(
        self, method: Any, requests: Callable[[], Iterable[object]]
    ) -> AsyncGenerator[Any, None]:
        """The replies to a stream of requests that are all at hand."""
        attempts = Attempts(self._connection)
        while True:
            call = method(requests(), **attempts.begin())
            try:
                async for reply in call:
                    yield attempts.got(reply)
                return
            except grpc.RpcError as error:
                await asyncio.sleep(attempts.pause_after(error))
            finally:
                call.cancel()

    async def exchange(
        self,
        method: Any,
        requests: AsyncGenerator[tuple[T, object], None],
        window: int,
        ledger: Ledger[T],
    ) -> AsyncGenerator[tuple[T, Any], None]:
        """Each reply beside what it answers. At most `window` requests are taken and unanswered."""
        room = asyncio.Semaphore(window)
        attempts, failures = Attempts(self._connection), list[Exception]()

        async def feed() -> None:
            try:
                while await room.acquire() and (pair := await anext(requests, None)):
                    ledger.add(*pair)
            except Exception as error:
                failures.append(error)
            ledger.close()

        async def converse() -> AsyncGenerator[tuple[T, Any], None]:
            outbox: asyncio.Queue[object] = asyncio.Queue()
            ledger.connect(outbox.put_nowait)
            call = method(**attempts.begin())
            sending = asyncio.create_task(_send(call, outbox))
            try:
                async for reply in call:
                    if failures and ledger.settled:
                        return  # the server is closing a frame that the failure left open
                    before, sent = ledger.answered, ledger.take(attempts.got(reply))
                    if ledger.answered > before:
                        room.release()
                    if sent is not None:
                        yield sent, reply
            finally:
                call.cancel()
                await _cancel(sending)  # reading reports the same error

        feeding = asyncio.create_task(feed())
        try:
            while True:
                try:
                    async with aclosing(converse()) as pairs:
                        async for pair in pairs:
                            yield pair
                    break
                except grpc.RpcError as error:
                    await asyncio.sleep(attempts.pause_after(error, idle=ledger.settled))
            if failures:
                raise failures[0]
        finally:
            await _cancel(feeding)


async def _send(call: Any, outbox: asyncio.Queue[object]) -> None:
    while (request := await outbox.get()) is not None:
        await call.write(request)
    await call.done_writing()


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


async def pulled(items: Iterable[T]) -> AsyncGenerator[T, None]:
    """A blocking iterable's items, each taken in a thread when it is asked for."""
    boxed = ([item] for item in items)
    while box := await asyncio.to_thread(next, boxed, None):
        yield box[0]


async def prepared(
    feed: Feed, frames: Iterable[FrameLike] | AsyncIterable[FrameLike]
) -> AsyncGenerator[Outgoing, None]:
    async for frame in frames if isinstance(frames, AsyncIterable) else pulled(frames):
        yield await asyncio.to_thread(feed.prepare, frame)
