"""The page's WebSocket: frames in and results out, or another client's frames and results out.

The first message is JSON, with one of "track": bool, "template": name, or "watch": number.
Each frame is a binary message. Each result is JSON; a failure that ends the stream is {"fatal"}.
"""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
from aiohttp import WSCloseCode, WSMsgType, hdrs, web

from shapestream.common.errors import BadInput, NotFound
from shapestream.common.forms import census_fields, result_fields
from shapestream.common.inputs import ContourBatch, Frame, RecognizeOptions
from shapestream.common.limits import MAX_INPUT_BYTES
from shapestream.common.results import Result
from shapestream.common.templates import Census, DetectOptions
from shapestream.engine.service.faults import explain
from shapestream.engine.service.service import Service
from shapestream.engine.service.session import Session
from shapestream.engine.service.templates import DetectSession
from shapestream.server.page.calls import BACKEND
from shapestream.server.page.frames import as_jpeg
from shapestream.server.page.guard import status_of
from shapestream.server.streams import Job
from shapestream.server.watching import Broadcast

SOCKETS = web.AppKey("sockets", set[web.WebSocketResponse])
_PROTOCOL = "shapestream"
_OPENING_SECONDS = 10
_OPENING_TYPES = {"track": bool, "template": str, "watch": int}

Answerer = Callable[[bytes], Iterator[Result | Census]]
"""Does a frame's work as what it returns is iterated."""


async def stream(request: web.Request) -> web.WebSocketResponse:
    backend, sockets = request.app[BACKEND], request.app[SOCKETS]
    backend.gate.access.check(f"Bearer {_token(request)}")
    socket = web.WebSocketResponse(
        protocols=[_PROTOCOL], max_msg_size=MAX_INPUT_BYTES, compress=False, heartbeat=60
    )
    await socket.prepare(request)
    sockets.add(socket)
    try:
        opening = await _opening(socket)
        if "watch" in opening:
            await _watch(socket, backend.frames.broadcasts.find(opening["watch"]))
        else:
            jobs = _jobs(socket, backend.service, opening)
            await backend.frames.answer_in_order(jobs, partial(_send, socket))
    except Exception as error:
        if not (socket.closed or isinstance(error, ConnectionResetError)):
            with suppress(ConnectionResetError):
                await socket.send_json({"fatal": explain(error), "status": status_of(error)})
    finally:
        sockets.discard(socket)
    await socket.close()
    return socket


async def close_all(app: web.Application) -> None:
    await asyncio.gather(*(each.close(code=WSCloseCode.GOING_AWAY) for each in app[SOCKETS]))


def _token(request: web.Request) -> str:
    """A browser can set only one header of a WebSocket, so it comes in hex, as a subprotocol."""
    offered = request.headers.get(hdrs.SEC_WEBSOCKET_PROTOCOL, "").partition("token.")[2]
    with suppress(ValueError):
        return bytes.fromhex(offered).decode()
    return ""


async def _opening(socket: web.WebSocketResponse) -> dict[str, Any]:
    with suppress(TimeoutError, TypeError, ValueError, RecursionError):
        opening = await socket.receive_json(timeout=_OPENING_SECONDS)
        if isinstance(opening, dict) and all(
            type(value) is _OPENING_TYPES.get(name) for name, value in opening.items()
        ):
            return opening
    raise BadInput("a stream begins with its options, as JSON")


async def _jobs(
    socket: web.WebSocketResponse, service: Service, opening: dict[str, Any]
) -> AsyncIterator[Job]:
    """One frame at a time. The page sends the newest when there is room, and drops the rest."""
    answer = await asyncio.to_thread(_answerer, service, opening)
    async for message in socket:
        if message.type is not WSMsgType.BINARY:
            raise BadInput(f"a frame is a picture file of at most {MAX_INPUT_BYTES >> 20} MiB")
        yield Job(answer(message.data), alone=False, size=len(message.data))


def _answerer(service: Service, opening: dict[str, Any]) -> Answerer:
    if "template" not in opening:
        return Session(service, RecognizeOptions(opening.get("track", False)), True).recognize
    session = DetectSession(service.templates, DetectOptions((opening["template"],)))
    numbers = itertools.count()
    return lambda frame: map(session.detect, [frame], numbers)


async def _watch(socket: web.WebSocketResponse, broadcast: Broadcast) -> None:
    """Sends the newest frame and its result whenever the viewer asks, so no stream waits for it."""
    loop = asyncio.get_running_loop()
    newest: asyncio.Queue[tuple[Frame, Result | Census]] = asyncio.Queue(1)

    def keep(frame: Frame, result: Result | Census) -> None:
        if newest.full():
            newest.get_nowait()
        newest.put_nowait((frame, result))

    def viewer(frame: Frame, result: Result | Census) -> None:
        if isinstance(result, Census) or result.final:
            with suppress(RuntimeError):  # the page's loop has just closed
                loop.call_soon_threadsafe(keep, frame, result)

    async def send_next() -> None:
        while newest.qsize() or not broadcast.ended:
            with suppress(TimeoutError):
                frame, result = await asyncio.wait_for(newest.get(), 0.5)
                await socket.send_bytes(await asyncio.to_thread(_shown, frame))
                return await _send(socket, result)
        await socket.send_json({"fatal": "that stream has ended", "status": status_of(NotFound())})

    sending: asyncio.Future[None] = loop.create_future()
    with broadcast.watched_by(viewer):
        try:
            async for _ in socket:
                sending.cancel()
                sending = asyncio.create_task(send_next())
        finally:
            sending.cancel()
            with suppress(asyncio.CancelledError):
                await sending


def _shown(frame: Frame) -> bytes:
    """Nothing for contours, or for a broken picture, whose result says what is wrong."""
    with suppress(BadInput):
        return b"" if isinstance(frame, ContourBatch) else as_jpeg(frame)
    return b""


async def _send(socket: web.WebSocketResponse, result: Result | Census) -> None:
    if isinstance(result, Census):
        fields = {"final": True, **census_fields(result, True)}
    else:
        fields = result_fields(result, True)
    text = orjson.dumps({"frame": result.frame, **fields}, option=orjson.OPT_SERIALIZE_NUMPY)
    await socket.send_frame(text, WSMsgType.TEXT)
