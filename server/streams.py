"""A stream of frames: they are worked on side by side, and answered in order."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Executor
from typing import NamedTuple

from google.protobuf.message import Message

from shapestream.common.limits import FRAMES_IN_FLIGHT
from shapestream.server.calls import Context, errors_as_status

Replies = asyncio.Queue[Message | Exception | None]
"""One frame's replies. None ends them."""


class Job(NamedTuple):
    replies: Iterator[Message]
    """Does a frame's work as it is iterated."""
    alone: bool
    """Whether the next job may be made before this one is done."""


async def answer_in_order(jobs: AsyncIterator[Job], threads: Executor, context: Context) -> None:
    """Reads no further while FRAMES_IN_FLIGHT frames are unanswered, or their answers unsent."""
    loop, ended = asyncio.get_running_loop(), threading.Event()
    room = asyncio.Semaphore(FRAMES_IN_FLIGHT)
    frames: asyncio.Queue[Replies | Exception | None] = asyncio.Queue()

    async def read() -> None:
        try:
            async for job in jobs:
                await room.acquire()
                replies: Replies = asyncio.Queue()
                frames.put_nowait(replies)
                running = threads.submit(work, job.replies, replies)
                if not job.alone:
                    await asyncio.wrap_future(running)
            frames.put_nowait(None)
        except Exception as error:
            frames.put_nowait(error)

    def work(results: Iterator[Message], replies: Replies) -> None:
        reply: Message | Exception | None
        while not ended.is_set():
            try:
                reply = next(results, None)
            except Exception as error:
                reply = error
            loop.call_soon_threadsafe(replies.put_nowait, reply)
            if not isinstance(reply, Message):
                return

    reading = asyncio.create_task(read())
    async with errors_as_status(context):
        try:
            while (replies := await frames.get()) is not None:
                if isinstance(replies, Exception):
                    raise replies
                while (reply := await replies.get()) is not None:
                    if isinstance(reply, Exception):
                        raise reply
                    await context.write(reply)
                room.release()
        finally:  # also on cancellation, and at the deadline
            ended.set()
            reading.cancel()
