"""An asyncio connection, and the three ways in which calls use it."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Sequence
from typing import Any, TypeVar

import grpc

from shapestream.client.connection import channel_settings, translated_errors
from shapestream.common.frames import Feed, FrameLike, Outgoing

T = TypeVar("T")


class AsyncChannel:
    def __init__(self, address: str, timeout: float | None) -> None:
        self.address, self.timeout = address, timeout
        self.grpc = grpc.aio.insecure_channel(*channel_settings(address))

    async def call(self, method: Any, request: object) -> Any:
        with translated_errors(self.address):
            return await method(request, timeout=self.timeout)

    async def upload(self, method: Any, requests: Iterable[object]) -> AsyncGenerator[Any, None]:
        """The replies to a stream of requests that are all at hand."""
        call = method(requests, timeout=self.timeout)
        try:
            with translated_errors(self.address):
                async for reply in call:
                    yield reply
        finally:
            call.cancel()

    async def exchange(
        self,
        method: Any,
        requests: AsyncGenerator[tuple[T, object], None],
        window: int,
        opening: Sequence[object] = (),
        is_last: Callable[[T, Any], bool] = lambda *_: True,
    ) -> AsyncGenerator[tuple[T, Any], None]:
        """Each reply beside what it answers. At most `window` requests are taken and unanswered."""
        room = asyncio.Semaphore(window)
        unanswered: deque[T] = deque()
        failures: list[Exception] = []

        async def send() -> None:
            for request in opening:
                await call.write(request)
            while await room.acquire():
                try:
                    sent, request = await anext(requests)
                except StopAsyncIteration:
                    break
                except Exception as error:
                    failures.append(error)
                    break
                unanswered.append(sent)
                await call.write(request)
            await call.done_writing()

        call = method(timeout=self.timeout)
        sending = asyncio.create_task(send())
        try:
            with translated_errors(self.address):
                async for reply in call:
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
            call.cancel()
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)  # reading reports the same error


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
