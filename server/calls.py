"""What every gRPC call shares: blocking work goes to a thread, and errors become a status."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from grpc.aio import ServicerContext

from shapestream.engine.service.faults import explain
from shapestream.protos.status import code_of

Context = ServicerContext[Any, Any]
T = TypeVar("T")
_MAX_DETAILS = 1000  # characters; clients drop a status that outgrows their limit on headers


async def in_thread(context: Context, call: Callable[..., T], *arguments: object) -> T:
    async with errors_as_status(context):
        return await asyncio.to_thread(call, *arguments)


@asynccontextmanager
async def errors_as_status(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except Exception as error:
        if context.done() or context.cancelled():
            raise asyncio.CancelledError from error  # the client has gone
        await context.abort(code_of(error), explain(error)[:_MAX_DETAILS])
