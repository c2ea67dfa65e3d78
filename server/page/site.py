"""The page's HTTP application: its files and its calls."""

import socket
import time
from pathlib import Path

from aiohttp import web

from shapestream.common.errors import Unavailable
from shapestream.common.forms import Fields
from shapestream.common.limits import MAX_INPUT_BYTES
from shapestream.server.access import Role
from shapestream.server.page import catalog, frames, live, templates
from shapestream.server.page.calls import BACKEND, Backend, Call, handler
from shapestream.server.page.guard import add_headers, guard, limited
from shapestream.server.sockets import listening_socket

DEFAULT_PAGE, ANY_PORT = "127.0.0.1:7151", "127.0.0.1:0"
_STATIC = Path(__file__).with_name("static")
# Stated here because Windows's registry may call a script plain text, which browsers refuse to run.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def page_socket(address: str | None) -> socket.socket:
    """Listens on an address; by default on loopback, with a free port if the usual one is taken."""
    try:
        return listening_socket(address or DEFAULT_PAGE)
    except Unavailable:
        if address:
            raise
        return listening_socket(ANY_PORT)


def page_application(backend: Backend) -> web.Application:
    checks = guard(backend.gate.access), limited
    app = web.Application(middlewares=checks, client_max_size=MAX_INPUT_BYTES)
    app[BACKEND], app[live.SOCKETS] = backend, set()
    app.on_response_prepare.append(add_headers)
    app.on_shutdown.append(live.close_all)
    for method, path, answer, role in [
        ("GET", "status", _status, Role.READ),
        ("GET", "catalog", catalog.describe, Role.READ),
        ("GET", "shapes", catalog.shapes, Role.READ),
        ("POST", "shapes", catalog.enroll, Role.WRITE),
        ("DELETE", "shapes", catalog.remove, Role.WRITE),
        ("POST", "preview", catalog.preview, Role.WRITE),
        ("POST", "similar", catalog.similar, Role.READ),
        ("POST", "picture", frames.picture, Role.READ),
        ("POST", "explanation", frames.explain, Role.READ),
        ("GET", "templates", templates.templates, Role.READ),
        ("POST", "spreadsheet", templates.spreadsheet, Role.READ),
        ("POST", "populations", templates.add_population, Role.WRITE),
        ("POST", "populations/search", templates.search_populations, Role.READ),
    ]:
        app.router.add_route(method, f"/api/{path}", handler(answer, role))
    app.router.add_get("/api/stream", live.stream)
    app.router.add_get("/{name:([a-z]+/)?[a-z-]+[.](css|js|svg)|}", _file)
    return app


async def _file(request: web.Request) -> web.FileResponse:
    path = _STATIC / (request.match_info["name"] or "index.html")
    return web.FileResponse(path, headers={"Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8"})


def _status(call: Call) -> Fields:
    """Cheap, since each open page asks every second or two."""
    streams = [
        {"number": each.number, "frames": each.frames, "seconds": time.monotonic() - each.started}
        for each in call.request.app[BACKEND].frames.broadcasts.all()
    ]
    return {"writable": call.role >= Role.WRITE, "streams": streams}
