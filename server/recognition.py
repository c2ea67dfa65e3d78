"""The Recognize stream: frames are worked on side by side, and answered in order."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from concurrent.futures import Executor

from shapestream.common.errors import BadInput
from shapestream.common.frames import END_OF_FRAME
from shapestream.common.limits import FRAMES_IN_FLIGHT
from shapestream.engine.service.service import Service
from shapestream.engine.service.session import Session
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import wire

Replies = asyncio.Queue[pb.Result | Exception | None]
"""One frame's replies. None ends them."""


class RecognizeCall:
    """Reads no further while FRAMES_IN_FLIGHT frames are unanswered, or their answers unsent."""

    def __init__(self, service: Service, threads: Executor) -> None:
        self._service, self._threads = service, threads
        self._loop = asyncio.get_running_loop()
        self._room = asyncio.Semaphore(FRAMES_IN_FLIGHT)
        self._frames: asyncio.Queue[Replies | Exception | None] = asyncio.Queue()
        self._ended = threading.Event()

    async def answer(
        self, requests: AsyncIterator[pb.RecognizeRequest]
    ) -> AsyncGenerator[pb.Result, None]:
        reading = asyncio.create_task(self._read(requests))
        try:
            while (replies := await self._frames.get()) is not None:
                if isinstance(replies, Exception):
                    raise replies
                while (reply := await replies.get()) is not None:
                    if isinstance(reply, Exception):
                        raise reply
                    yield reply
                self._room.release()
        finally:  # also on cancellation, and at the deadline
            self._ended.set()
            reading.cancel()

    async def _read(self, requests: AsyncIterator[pb.RecognizeRequest]) -> None:
        try:
            session = None
            async for request in requests:
                if session is None:
                    options, provisional = wire.decode_recognize_options(request.options)
                    session = Session(self._service, options, provisional)
                elif request.HasField("options"):
                    raise BadInput("options are allowed only as a stream's first message")
                if not request.HasField("options"):
                    await self._start(session, request.frame)
            if session and session.open:
                await self._start(session, wire.encode_frame(END_OF_FRAME))
            self._frames.put_nowait(None)
        except Exception as error:
            self._frames.put_nowait(error)

    async def _start(self, session: Session, frame: pb.Frame) -> None:
        await self._room.acquire()
        replies: Replies = asyncio.Queue()
        self._frames.put_nowait(replies)
        alone = session.stands_alone(frame.contours.more)
        work = self._threads.submit(self._work, replies_to(session, frame), replies)
        if not alone:
            await asyncio.wrap_future(work)

    def _work(self, results: Iterator[pb.Result], replies: Replies) -> None:
        reply: pb.Result | Exception | None
        while not self._ended.is_set():
            try:
                reply = next(results, None)
            except Exception as error:
                reply = error
            self._loop.call_soon_threadsafe(replies.put_nowait, reply)
            if not isinstance(reply, pb.Result):
                return


def replies_to(session: Session, frame: pb.Frame) -> Iterator[pb.Result]:
    try:
        results = session.recognize(wire.decode_frame(frame))
    except BadInput as error:
        results = session.refuse(error, frame.contours.more)
    return map(wire.encode_result, results)
