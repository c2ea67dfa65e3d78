"""The gRPC calls. They translate and wait; the service does the work, in threads."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeVar

from grpc.aio import ServicerContext

from shapestream.common.inputs import RecognizeOptions
from shapestream.engine.service.enroller import Enroller
from shapestream.engine.service.faults import explain
from shapestream.engine.service.service import Service
from shapestream.engine.service.session import Session
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import shapestream_pb2_grpc as rpc
from shapestream.protos import wire
from shapestream.protos.status import code_of
from shapestream.server.recognition import RecognizeCall, replies_to

Context = ServicerContext[Any, Any]
T = TypeVar("T")
_MAX_DETAILS = 1000  # characters; clients drop a status that outgrows their limit on headers


class Servicer(rpc.ShapestreamServicer):
    """Frames have threads of their own, taken in turn, so that enrolling cannot starve them."""

    def __init__(self, service: Service, frame_threads: Executor) -> None:
        self._service, self._frame_threads = service, frame_threads

    async def Recognize(  # type: ignore[override]  # it writes, rather than yields
        self, requests: AsyncIterator[pb.RecognizeRequest], context: Context
    ) -> None:
        call = RecognizeCall(self._service, self._frame_threads)
        async with errors_as_status(context), aclosing(call.answer(requests)) as replies:
            async for reply in replies:
                await context.write(reply)

    async def RecognizeOne(self, request: pb.RecognizeOneRequest, context: Context) -> pb.Result:
        async with errors_as_status(context):
            if request.frame.HasField("contours"):
                request.frame.contours.more = False
            options = RecognizeOptions(plane=wire.decode_plane(request))
            replies = replies_to(Session(self._service, options, False), request.frame)
            (reply,) = await asyncio.wrap_future(self._frame_threads.submit(list, replies))
            return reply

    async def Enroll(
        self, requests: AsyncIterator[pb.EnrollRequest], context: Context
    ) -> AsyncIterator[pb.EnrollResponse]:
        enroller = Enroller(self._service)

        def enroll(request: pb.EnrollRequest) -> pb.EnrollResponse:
            enrollments = enroller.enroll(*wire.decode_enroll_request(request))
            return pb.EnrollResponse(enrollments=map(wire.encode_enrollment, enrollments))

        async for request in requests:
            yield await in_thread(context, enroll, request)

    async def GetShape(self, request: pb.GetShapeRequest, context: Context) -> pb.Shape:
        return wire.encode_shape(await in_thread(context, self._service.get, request.id))

    async def ListShapes(
        self, request: pb.ListShapesRequest, context: Context
    ) -> pb.ListShapesResponse:
        page = self._service.page
        entries, token = await in_thread(context, page, request.page_token, request.page_size)
        return pb.ListShapesResponse(entries=map(wire.encode_entry, entries), next_page_token=token)

    async def RemoveShapes(
        self, request: pb.RemoveShapesRequest, context: Context
    ) -> pb.RemoveShapesResponse:
        removed = await in_thread(context, self._service.remove, request.ids)
        return pb.RemoveShapesResponse(removed=removed)

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.Description:
        return wire.encode_description(await in_thread(context, self._service.describe))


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
