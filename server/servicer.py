"""The gRPC calls on shapes. They translate and wait; the service does the work, in threads."""

from collections.abc import AsyncIterator

from shapestream.common.inputs import RecognizeOptions
from shapestream.engine.service.enroller import Enroller
from shapestream.engine.service.service import Service
from shapestream.engine.service.session import Session
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import shapestream_pb2_grpc as rpc
from shapestream.protos import wire
from shapestream.server.calls import Context, errors_as_status, in_thread
from shapestream.server.recognition import job_for, recognitions
from shapestream.server.streams import Frames


class Servicer(rpc.ShapestreamServicer):
    """Frames have threads of their own, taken in turn, so that enrolling cannot starve them."""

    def __init__(self, service: Service, frames: Frames) -> None:
        self._service, self._frames = service, frames

    async def Recognize(  # type: ignore[override]  # it writes, rather than yields
        self, requests: AsyncIterator[pb.RecognizeRequest], context: Context
    ) -> None:
        async with errors_as_status(context):
            jobs = recognitions(self._service, self._frames.broadcasts, requests)
            await self._frames.answer_in_order(jobs, context.write)

    async def RecognizeOne(self, request: pb.RecognizeOneRequest, context: Context) -> pb.Result:
        async with errors_as_status(context):
            if request.frame.HasField("contours"):
                request.frame.contours.more = False
            options = RecognizeOptions(plane=wire.decode_plane(request))
            job = job_for(Session(self._service, options, False), request.frame)
            return await self._frames.answer(job)

    async def Enroll(
        self, requests: AsyncIterator[pb.EnrollRequest], context: Context
    ) -> AsyncIterator[pb.EnrollResponse]:
        enroller = Enroller(self._service)

        def enroll(request: pb.EnrollRequest) -> pb.EnrollResponse:
            self._frames.check_open()
            enrollments = enroller.enroll(*wire.decode_enroll_request(request))
            return pb.EnrollResponse(enrollments=map(wire.encode_enrollment, enrollments))

        async for request in requests:
            yield await in_thread(context, enroll, request)

    async def GetShape(self, request: pb.GetShapeRequest, context: Context) -> pb.Shape:
        return wire.encode_enrolled(await in_thread(context, self._service.get, request.id))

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
