"""Listening sockets, and HTTP applications on them."""

import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from shapestream.common.addresses import join_address, split_address
from shapestream.common.errors import Unavailable

_GRACE_SECONDS = 2


def listening_socket(address: str) -> socket.socket:
    host, port = split_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise Unavailable(f"cannot listen on {address}: {cause}") from error


def url_of(listener: socket.socket, tls: ssl.SSLContext | None) -> str:
    """Where this machine's own browser reaches it."""
    host, port, *_ = listener.getsockname()
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http{'s' if tls else ''}://{join_address(reachable, port)}/"


@asynccontextmanager
async def serving(
    app: web.Application, listener: socket.socket, tls: ssl.SSLContext | None
) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_GRACE_SECONDS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, ssl_context=tls).start()
        yield
    finally:
        await runner.cleanup()
