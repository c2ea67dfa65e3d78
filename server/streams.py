"""Streams of frames: they are worked on side by side, and answered in order."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from shapestream.common.errors import Overloaded, Unavailable
from shapestream.common.limits import FRAMES_IN_FLIGHT, MAX_WAITING_BYTES
from shapestream.protos.shapestream_pb2 import Frame
from shapestream.server.calls import Context, errors_as_status
from shapestream.server.metrics import Metrics
from shapestream.server.scheduler import Lane, Scheduler

Replies = asyncio.Queue[Any]
"""One frame's messages. None ends them, or else an exception."""


class Job(NamedTuple):
    frame: Frame
    replies: Iterator[Any]
    """Does the frame's work as it is iterated."""
    alone: bool
    """Whether the next job may be made before this one is done."""


class Frames:
    """What all streams share. Use it in the event loop."""

    def __init__(self, threads: int, metrics: Metrics) -> None:
        self.scheduler, self.metrics = Scheduler(threads), metrics
        self.answered = self.held_bytes = 0
        self.draining = False
        self._streams: set[_Stream] = set()

    async def answer_in_order(self, jobs: AsyncIterator[Job], context: Context) -> None:
        await self._answer(jobs, context, context.write)

    async def answer(self, job: Job, context: Context) -> Any:
        """The last reply to a lone frame."""
        replies = []

        async def jobs() -> AsyncIterator[Job]:
            yield job

        async def keep(reply: object) -> None:
            replies.append(reply)

        await self._answer(jobs(), context, keep)
        return replies[-1]

    def drain(self) -> None:
        """Every stream ends once the frames that it has read are answered."""
        self.draining = True
        for stream in self._streams:
            stream.stop_reading()

    def check_open(self) -> None:
        if self.draining:
            raise _shutting_down()

    async def _answer(
        self, jobs: AsyncIterator[Job], context: Context, write: Callable[[Any], Awaitable[None]]
    ) -> None:
        async with errors_as_status(context):
            self.check_open()
            self._streams.add(stream := _Stream(self, jobs))
            try:
                await stream.answer(write)
            finally:  # also on cancellation, and at the deadline
                self._streams.remove(stream)
                stream.close()


class _Stream:
    """Reads no further while FRAMES_IN_FLIGHT frames are unanswered, or their answers unsent."""

    def __init__(self, shared: Frames, jobs: AsyncIterator[Job]) -> None:
        self._shared, self._metrics, self._lane = shared, shared.metrics, Lane()
        self._loop, self._ended = asyncio.get_running_loop(), threading.Event()
        self._room = asyncio.Semaphore(FRAMES_IN_FLIGHT)
        self._frames: asyncio.Queue[Replies | Exception | None] = asyncio.Queue()
        self._sizes: deque[int] = deque()  # of the unanswered
        self._dropped = 0
        self._reading = asyncio.create_task(self._read(jobs))

    async def answer(self, write: Callable[[Any], Awaitable[None]]) -> None:
        while (replies := await self._frames.get()) is not None:
            if isinstance(replies, Exception):
                raise replies
            while (reply := await replies.get()) is not None:
                if isinstance(reply, Exception):
                    raise reply
                await write(reply)
                if getattr(reply, "final", True):
                    self._shared.answered += 1
                    self._metrics.frames.labels("error" if reply.error else "answered").inc()
            self._shared.held_bytes -= self._sizes.popleft()
            self._room.release()

    def stop_reading(self) -> None:
        self._reading.cancel()
        self._frames.put_nowait(_shutting_down())

    def close(self) -> None:
        self._ended.set()
        self._reading.cancel()
        self._shared.held_bytes -= sum(self._sizes)
        self._metrics.dropped.labels("abandoned").inc(len(self._sizes))

    async def _read(self, jobs: AsyncIterator[Job]) -> None:
        try:
            async for job in jobs:
                self._account_for(job.frame)
                await self._room.acquire()
                replies: Replies = asyncio.Queue()
                self._frames.put_nowait(replies)
                work = partial(self._work, job.replies, replies, time.perf_counter())
                running = self._shared.scheduler.submit(self._lane, work)
                if not job.alone:  # draining cancels the reading, and must spare the work
                    await asyncio.shield(asyncio.wrap_future(running))
            self._frames.put_nowait(None)
        except Exception as error:
            self._frames.put_nowait(error)

    def _account_for(self, frame: Frame) -> None:
        if self._shared.held_bytes + (size := frame.ByteSize()) > MAX_WAITING_BYTES:
            self._metrics.dropped.labels("overload").inc()
            raise Overloaded(f"the server holds its limit of {MAX_WAITING_BYTES:,} bytes of frames")
        self._shared.held_bytes += size
        self._sizes.append(size)
        if frame.dropped > self._dropped:
            self._metrics.dropped.labels("source").inc(frame.dropped - self._dropped)
            self._dropped = frame.dropped

    def _work(self, results: Iterator[Any], replies: Replies, read_at: float) -> None:
        self._metrics.timed("queue", time.perf_counter() - read_at)
        while not self._ended.is_set():
            try:
                reply = next(results, None)
            except Exception as error:
                reply = error
            self._loop.call_soon_threadsafe(replies.put_nowait, reply)
            if reply is None or isinstance(reply, Exception):
                return self._metrics.timed("total", time.perf_counter() - read_at)


def _shutting_down() -> Unavailable:
    return Unavailable("the server is shutting down")
