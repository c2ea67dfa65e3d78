"""Lets a call in, or turns it away before any of its messages is read."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from shapestream.common.errors import Overloaded, ShapestreamError
from shapestream.protos.status import code_of
from shapestream.server.access import Access, Role
from shapestream.server.calls import Context
from shapestream.server.metrics import Metrics

_log = logging.getLogger("shapestream")
_LOG_INTERVAL_SECONDS = 10
_HEALTH = "/grpc.health.v1.Health/Check"  # load balancers have no token
_HEALTH_WATCH = "/grpc.health.v1.Health/Watch"
_STATUS = "/shapestream.v1.Operations/GetStatus"
_READING = frozenset(
    {
        "CompareFits",
        "Describe",
        "Detect",
        "FitPolynomial",
        "GetShape",
        "GetStatus",
        "ListPopulations",
        "ListShapes",
        "ListTemplates",
        "NearDuplicates",
        "Recognize",
        "RecognizeOne",
        "RecognizeSolid",
        "SearchPopulations",
        "ServerReflectionInfo",
        "Similar",
    }
)


def role_for(method: str) -> Role:
    """A call that is not known to be harmless needs the write role."""
    return Role.READ if method.rpartition("/")[2] in _READING else Role.WRITE


class Gate(grpc.aio.ServerInterceptor):
    def __init__(self, access: Access, most_calls: int, metrics: Metrics) -> None:
        self.access, self._most_calls, self._metrics = access, most_calls, metrics
        self._logged: dict[str, float] = {}
        self.calls: set[asyncio.Future[Any]] = set()

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], details: Any
    ) -> Any:
        if details.method in (_HEALTH, _HEALTH_WATCH):
            return await continuation(details)
        try:
            authorization = dict(details.invocation_metadata).get("authorization")
            self.access.check(authorization, role_for(details.method))
            if details.method != _STATUS:  # it is needed most when the server is full
                self.admit(asyncio.current_task())  # gRPC goes on to run the handler in this task
        except ShapestreamError as error:
            return self._refusal(error)
        return await continuation(details)

    def admit(self, call: asyncio.Future[Any] | None) -> None:
        """Count a call, of gRPC's or the page's, until it is done."""
        if len(self.calls) >= self._most_calls:
            raise Overloaded(f"the server is at its limit of {self._most_calls} streams and calls")
        if call:
            self.calls.add(call)
            call.add_done_callback(self.calls.discard)

    def _refusal(self, error: ShapestreamError) -> Any:
        code, reason = code_of(error), str(error)
        self._metrics.refused.labels(code.name).inc()

        async def refuse(_: object, context: Context) -> None:
            if time.monotonic() >= self._logged.get(reason, 0):  # a flood must not fill the disk
                self._logged[reason] = time.monotonic() + _LOG_INTERVAL_SECONDS
                _log.warning("refused a call from %s: %s", context.peer(), reason)
            await context.abort(code, reason)

        # Whatever the call's kind: for a unary one, gRPC would first take in the whole request.
        return grpc.stream_stream_rpc_method_handler(refuse)
