"""What every request passes: it is from this page, its token will do, and errors become words."""

import ipaddress
import socket
from collections.abc import Mapping

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from shapestream.common import errors
from shapestream.common.limits import MAX_WAITING_BYTES, check_size
from shapestream.engine.service.faults import explain
from shapestream.server.access import Access

_STATUSES: Mapping[type[Exception], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.BadInput: 400,
    errors.NotFound: 404,
    errors.Overloaded: 429,
    errors.Unavailable: 503,
}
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
            return web.json_response({"error": explain(error)}, status=status_of(error))

    return guarded


def limit(most_calls: int) -> Middleware:
    """Bounds the open calls and streams, and the bytes that the calls bring."""
    sizes: list[int] = []

    @web.middleware
    async def limited(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith("/api/"):
            return await handler(request)
        if request.body_exists and request.content_length is None:
            raise errors.BadInput("a call must state its Content-Length")
        check_size(size := request.content_length or 0)
        if len(sizes) >= most_calls:
            raise errors.Overloaded(f"the page is at its limit of {most_calls} streams and calls")
        if sum(sizes) + size > MAX_WAITING_BYTES:
            raise errors.Overloaded(f"the page holds its limit of {MAX_WAITING_BYTES:,} bytes")
        sizes.append(size)
        try:
            return await handler(request)
        finally:
            sizes.remove(size)

    return limited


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
