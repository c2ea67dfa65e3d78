"""What every request passes: it is from this page, its token will do, and errors become words."""

import asyncio
import ipaddress
import socket
from collections.abc import Mapping

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from shapestream.common import errors
from shapestream.common.limits import check_size
from shapestream.engine.service.faults import explain
from shapestream.protos.status import code_of
from shapestream.server.access import Access
from shapestream.server.page.calls import BACKEND

_STATUSES: Mapping[type[Exception], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.BadInput: 400,
    errors.NotFound: 404,
    errors.Overloaded: 429,
    errors.Unavailable: 503,
}
_REFUSALS = (errors.Unauthenticated, errors.Forbidden, errors.Overloaded)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; media-src blob:; object-src 'none';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def guard(access: Access) -> Middleware:
    names = {"localhost", socket.gethostname().lower()}

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            # A site that points its own name at this address has no token or certificate.
            if access.is_open and not (request.secure or _is_ours(request.host, names)):
                raise errors.Forbidden(
                    "the page is not served under that name; open it by its address"
                )
            if request.path.startswith("/api/") and _is_foreign(request):
                raise errors.Forbidden("only the server's own page may make this call")
            return await handler(request)
        except web.HTTPException:
            raise
        except ConnectionResetError:  # the browser has gone, in the middle of an upload
            return web.Response(status=400)
        except Exception as error:
            if isinstance(error, _REFUSALS):
                request.app[BACKEND].frames.metrics.refused.labels(code_of(error).name).inc()
            return web.json_response({"error": explain(error)}, status=status_of(error))

    return guarded


@web.middleware
async def limited(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Bounds the open calls and streams, and the bytes that the calls bring."""
    if not request.path.startswith("/api/"):
        return await handler(request)
    if request.body_exists and request.content_length is None:
        raise errors.BadInput("a call must state its Content-Length")
    check_size(size := request.content_length or 0)
    backend, call = request.app[BACKEND], asyncio.Future[None]()
    backend.frames.hold(size)
    try:
        if request.path != "/api/status":  # or a full server would seem to be gone
            backend.gate.admit(call)
        return await handler(request)
    finally:
        backend.frames.held_bytes -= size
        call.set_result(None)


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def status_of(error: Exception) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def _is_ours(host: str, names: set[str]) -> bool:
    """An IP address is no other site's name, whichever it is. Any port will do, for tunnels."""
    try:
        name = URL.build(scheme="http", authority=host).host or ""
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _is_foreign(request: web.Request) -> bool:
    """Browsers give an Origin with every WebSocket, and with every call that is not a GET."""
    origin = request.headers.get(hdrs.ORIGIN)
    if origin is not None and origin.partition("://")[2].lower() != request.host.lower():
        return True
    return request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
