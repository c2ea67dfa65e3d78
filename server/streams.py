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
from shapestream.server.metrics import Metrics
from shapestream.server.scheduler import Lane, Scheduler
from shapestream.server.watching import Broadcasts

Replies = asyncio.Queue[Any]
"""One frame's messages. None ends them, or else an exception."""
Write = Callable[[Any], Awaitable[None]]


class Job(NamedTuple):
    replies: Iterator[Any]
    """Does the frame's work as it is iterated."""
    alone: bool
    """Whether the next job may be made before this one is done."""
    size: int
    """Of its frame, in bytes."""
    dropped: int = 0
    """How many frames its source has skipped so far."""


class Frames:
    """What all streams share, gRPC's and the page's. Use it in the event loop."""

    def __init__(self, threads: int, metrics: Metrics) -> None:
        self.scheduler, self.metrics = Scheduler(threads), metrics
        self.answered = self.held_bytes = 0
        self.broadcasts, self.draining = Broadcasts(), False
        self._streams: set[_Stream] = set()

    async def answer_in_order(self, jobs: AsyncIterator[Job], write: Write) -> None:
        self.check_open()
        self._streams.add(stream := _Stream(self, jobs))
        try:
            await stream.answer(write)
        finally:  # also on cancellation, and at the deadline
            self._streams.remove(stream)
            stream.close()

    async def answer(self, job: Job) -> Any:
        """The last reply to a lone frame."""
        replies = []

        async def jobs() -> AsyncIterator[Job]:
            yield job

        async def keep(reply: object) -> None:
            replies.append(reply)

        await self.answer_in_order(jobs(), keep)
        return replies[-1]

    def hold(self, size: int) -> None:
        """Count bytes that wait for an answer. The caller takes them off `held_bytes` again."""
        if self.held_bytes + size > MAX_WAITING_BYTES:
            self.metrics.dropped.labels("overload").inc()
            raise Overloaded(f"the server holds its limit of {MAX_WAITING_BYTES:,} bytes of frames")
        self.held_bytes += size

    def drain(self) -> None:
        """Every stream ends once the frames that it has read are answered."""
        self.draining = True
        for stream in self._streams:
            stream.stop_reading()

    def check_open(self) -> None:
        if self.draining:
            raise _shutting_down()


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

    async def answer(self, write: Write) -> None:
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
                self._account_for(job)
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

    def _account_for(self, job: Job) -> None:
        self._shared.hold(job.size)
        self._sizes.append(job.size)
        if job.dropped > self._dropped:
            self._metrics.dropped.labels("source").inc(job.dropped - self._dropped)
            self._dropped = job.dropped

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
