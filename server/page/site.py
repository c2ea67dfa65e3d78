"""The page's HTTP server, on an event loop in its own thread."""

import asyncio
import errno
import socket
import ssl
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web

from shapestream.common.addresses import join_address, split_address
from shapestream.common.errors import Unavailable
from shapestream.common.forms import Fields
from shapestream.common.limits import MAX_INPUT_BYTES, MAX_STREAMS
from shapestream.engine.service.service import Service
from shapestream.server.access import Access, Role
from shapestream.server.page import catalog, frames, live, templates
from shapestream.server.page.calls import BACKEND, Backend, Call, handler
from shapestream.server.page.guard import add_headers, guard, limit
from shapestream.server.watching import broadcasts_of

DEFAULT_PAGE = "127.0.0.1:7151"
_GRACE_SECONDS = 2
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
    host, port = split_address(address or DEFAULT_PAGE)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if address is None and error.errno == errno.EADDRINUSE:
            return page_socket(join_address(host, 0))
        cause = str(error.strerror).partition(" (while")[0]
        raise Unavailable(
            f"cannot serve the page on {join_address(host, port)}: {cause}"
        ) from error


@contextmanager
def serving_page(
    service: Service,
    listener: socket.socket,
    frames_at_once: int,
    access: Access | None = None,
    tls: ssl.SSLContext | None = None,
    max_streams: int = MAX_STREAMS,
) -> Iterator[str]:
    """Serves on a socket from `page_socket` until the block ends. Gives the page's URL."""
    started: Future[None] = Future()
    stopping: Future[None] = Future()
    host, port, *_ = listener.getsockname()

    async def serve(frame_threads: ThreadPoolExecutor) -> None:
        app = _application(Backend(service, access or Access(), frame_threads), max_streams)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=_GRACE_SECONDS)
        await runner.setup()
        await web.SockSite(runner, listener, ssl_context=tls).start()
        started.set_result(None)
        await asyncio.wrap_future(stopping)
        await runner.cleanup()

    with ThreadPoolExecutor(frames_at_once, "page") as threads, ThreadPoolExecutor(1) as loop:
        serving = loop.submit(asyncio.run, serve(threads))
        try:
            wait([started, serving], return_when=FIRST_COMPLETED)
            if started.done():
                reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
                yield f"http{'s' if tls else ''}://{join_address(reachable, port)}/"
        finally:
            stopping.set_result(None)
            serving.result()


def _application(backend: Backend, max_streams: int) -> web.Application:
    checks = guard(backend.access), limit(max_streams)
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
        for each in broadcasts_of(call.service).all()
    ]
    return {"writable": call.role >= Role.WRITE, "streams": streams}
