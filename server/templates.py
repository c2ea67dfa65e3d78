"""The gRPC calls on templates and populations."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from typing import Any

from shapestream.common.errors import BadInput
from shapestream.common.lessons import Allowance
from shapestream.common.templates import Census
from shapestream.engine.service.populations import PopulationService
from shapestream.engine.service.templates import DetectSession, TemplateService
from shapestream.protos import template_wire, wire
from shapestream.protos import templates_pb2 as pb
from shapestream.protos import templates_pb2_grpc as rpc
from shapestream.protos.shapestream_pb2 import Frame
from shapestream.server.calls import Context, errors_as_status, in_thread
from shapestream.server.streams import Frames, Job
from shapestream.server.watching import Broadcast


class TemplateServicer(rpc.TemplatesServicer):
    def __init__(self, templates: TemplateService, frames: Frames) -> None:
        self._templates, self._frames = templates, frames
        self._learning = asyncio.Lock()  # one at a time leaves cores and threads for the rest

    async def Learn(  # type: ignore[override]  # it writes, rather than yields
        self, requests: AsyncIterator[pb.LearnRequest], context: Context
    ) -> None:
        async with errors_as_status(context):
            options, allowance = await _options(requests), Allowance()
            examples = [
                allowance.admit(template_wire.decode_example(_field(request, "example")))
                async for request in requests
            ]
            steps = self._templates.study(template_wire.decode_course(options, examples))
            async with self._learning:
                while step := await asyncio.to_thread(next, steps, None):
                    await context.write(template_wire.encode_step(step))

    async def Detect(  # type: ignore[override]  # it writes, rather than yields
        self, requests: AsyncIterator[pb.DetectRequest], context: Context
    ) -> None:
        async with errors_as_status(context):
            await self._frames.answer_in_order(self._detections(requests), context.write)

    async def ListTemplates(
        self, request: pb.ListTemplatesRequest, context: Context
    ) -> pb.ListTemplatesResponse:
        entries = await in_thread(context, self._templates.list)
        return pb.ListTemplatesResponse(entries=map(template_wire.encode_template, entries))

    async def RemoveTemplates(
        self, request: pb.RemoveTemplatesRequest, context: Context
    ) -> pb.Removed:
        return pb.Removed(names=await in_thread(context, self._templates.remove, *request.names))

    async def _detections(self, requests: AsyncIterator[pb.DetectRequest]) -> AsyncIterator[Job]:
        options = template_wire.decode_detect_options(await _options(requests))
        session = await asyncio.to_thread(DetectSession, self._templates, options)
        numbers = itertools.count()
        with self._frames.broadcasts.offering() as broadcast:
            async for request in requests:
                yield _job_for(session, _field(request, "frame"), next(numbers), broadcast)


class PopulationServicer(rpc.PopulationsServicer):
    def __init__(self, populations: PopulationService) -> None:
        self._populations = populations

    async def AddPopulation(
        self, request: pb.AddPopulationRequest, context: Context
    ) -> pb.AddPopulationResponse:
        def add() -> pb.AddPopulationResponse:
            picture, plane = wire.decode_frame(request.picture), wire.decode_plane(request)
            added = self._populations.add(
                request.template, request.name, picture, plane=plane, replace=request.replace
            )
            return template_wire.encode_added(*added)

        return await in_thread(context, add)

    async def SearchPopulations(
        self, request: pb.SearchPopulationsRequest, context: Context
    ) -> pb.Ranking:
        def search() -> pb.Ranking:
            picture, plane = wire.decode_frame(request.picture), wire.decode_plane(request)
            comparison = template_wire.decode_comparison(request)
            ranking = self._populations.search(request.template, picture, comparison, plane=plane)
            return template_wire.encode_ranking(ranking)

        return await in_thread(context, search)

    async def ListPopulations(
        self, request: pb.ListPopulationsRequest, context: Context
    ) -> pb.ListPopulationsResponse:
        entries = await in_thread(context, self._populations.list, request.template)
        return pb.ListPopulationsResponse(
            entries=map(template_wire.encode_population_entry, entries)
        )

    async def RemovePopulations(
        self, request: pb.RemovePopulationsRequest, context: Context
    ) -> pb.Removed:
        remove = self._populations.remove
        return pb.Removed(names=await in_thread(context, remove, request.template, *request.names))


async def _options(requests: AsyncIterator[Any]) -> Any:
    return _field(await anext(requests, None), "options")


def _field(request: Any, name: str) -> Any:
    if request is None or request.HasField("options") != (name == "options"):
        raise BadInput("a stream takes options as its first message, and only then")
    return getattr(request, name)


def _job_for(session: DetectSession, frame: Frame, number: int, broadcast: Broadcast) -> Job:
    try:
        decoded = wire.decode_frame(frame)
        census = broadcast.relayed(decoded, map(session.detect, [decoded], [number]))
    except BadInput as error:
        census = iter([Census(frame=number, error=str(error))])
    return Job(map(template_wire.encode_census, census), True, frame.ByteSize(), frame.dropped)
