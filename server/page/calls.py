"""What the page's calls share: the service, its threads, and reading a request."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import hdrs, web

from shapestream.common.errors import BadInput
from shapestream.engine.service.service import Service
from shapestream.server.access import Role
from shapestream.server.gate import Gate
from shapestream.server.streams import Frames

T = TypeVar("T")


@dataclass(frozen=True)
class Backend:
    """The very ones that gRPC has, so the two share their limits, tokens and turns."""

    service: Service
    gate: Gate
    frames: Frames


BACKEND = web.AppKey("backend", Backend)


@dataclass(frozen=True)
class Call:
    service: Service
    request: web.Request
    body: bytes
    role: Role

    def text(self, name: str) -> str:
        return self.request.query.get(name, "")

    def texts(self, name: str) -> list[str]:
        return self.request.query.getall(name, [])

    def flag(self, name: str) -> bool:
        return self.text(name) == "true"

    def number(self, name: str) -> float:
        try:
            if math.isfinite(value := float(self.text(name))):
                return value
        except ValueError:
            pass
        raise BadInput(f"{name} must be a number")


def handler(
    answer: Callable[[Call], Any], role: Role
) -> Callable[[web.Request], Awaitable[web.Response]]:
    """Runs `answer` in a thread. It gives a response, or else what is to be sent as JSON."""

    def respond(call: Call) -> web.Response:
        answered = answer(call)
        return answered if isinstance(answered, web.Response) else web.json_response(answered)

    async def handle(request: web.Request) -> web.Response:
        backend = request.app[BACKEND]
        granted = backend.gate.access.check(request.headers.get(hdrs.AUTHORIZATION), role)
        call = Call(backend.service, request, await request.read(), granted)
        return await asyncio.to_thread(respond, call)

    return handle
