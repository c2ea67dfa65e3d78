"""Templates and populations for asyncio. Each call is that of the blocking client."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Sequence
from contextlib import aclosing
from typing import TypeVar

from shapestream.client.async_channel import AsyncChannel, prepared
from shapestream.client.connection import detect_request
from shapestream.client.resuming import CensusLedger
from shapestream.common.catalog import Status
from shapestream.common.detector import Names, Watcher, completed, detect_options, usable
from shapestream.common.frames import Feed, FrameLike
from shapestream.common.lessons import (
    DEFAULT_STEPS,
    Course,
    Outline,
    Pictures,
    Progress,
    gather_examples,
    gather_outline,
)
from shapestream.common.plane import Plane
from shapestream.common.populations import Comparison, PopulationEntry, Ranking
from shapestream.common.templates import Census, TemplateEntry
from shapestream.protos import template_wire as wire
from shapestream.protos import templates_pb2 as pb
from shapestream.protos import templates_pb2_grpc as rpc

F = TypeVar("F", bound=FrameLike)


class AsyncTemplates:
    def __init__(self, channel: AsyncChannel) -> None:
        self._channel, self._stub = channel, rpc.TemplatesStub(channel.grpc)

    async def learn(
        self,
        name: str,
        images: Pictures,
        masks: Pictures | None = None,
        *,
        replace: bool = False,
        steps: int = DEFAULT_STEPS,
        progress: Watcher | None = None,
    ) -> TemplateEntry:
        examples = await asyncio.to_thread(gather_examples, images, masks)
        return await self._finish(Course(name, examples, None, steps, replace), progress)

    async def learn_outline(
        self, name: str, outline: Outline, *, replace: bool = False
    ) -> TemplateEntry:
        item = await asyncio.to_thread(gather_outline, outline)
        return await self._finish(Course(name, outline=item, replace=replace), None)

    async def detect(
        self,
        templates: Names,
        picture: FrameLike,
        *,
        plane: Plane | None = None,
        labelled: bool = False,
    ) -> Census:
        answers = self.stream(templates, [picture], plane=plane, labelled=labelled)
        (census,) = [each async for each in answers]
        return usable(census)

    async def stream(
        self,
        templates: Names,
        frames: Iterable[FrameLike] | AsyncIterable[FrameLike],
        *,
        plane: Plane | None = None,
        labelled: bool = False,
    ) -> AsyncGenerator[Census, None]:
        pairs = self.stream_pairs(templates, frames, plane=plane, labelled=labelled)
        async with aclosing(pairs):
            async for _, census in pairs:
                yield census

    async def stream_pairs(
        self,
        templates: Names,
        frames: Iterable[F] | AsyncIterable[F],
        *,
        plane: Plane | None = None,
        labelled: bool = False,
    ) -> AsyncGenerator[tuple[F, Census], None]:
        feed = Feed(frames, False, plane)
        requests = ((sent, detect_request(sent)) async for sent in prepared(feed, frames))
        ledger = CensusLedger(
            wire.encode_detect_options(detect_options(templates, plane, labelled))
        )
        replies = self._channel.exchange(self._stub.Detect, requests, feed.window, ledger)
        async with aclosing(replies):
            async for sent, reply in replies:
                yield sent.given, completed(sent, wire.decode_census(reply))

    async def remove(self, *names: str) -> Sequence[str]:
        request = pb.RemoveTemplatesRequest(names=names)
        return tuple((await self._channel.call(self._stub.RemoveTemplates, request)).names)

    async def list(self) -> Sequence[TemplateEntry]:
        reply = await self._channel.call(self._stub.ListTemplates, pb.ListTemplatesRequest())
        return [wire.decode_template(entry) for entry in reply.entries]

    async def _finish(self, course: Course, progress: Watcher | None) -> TemplateEntry:
        replies = self._channel.upload(self._stub.Learn, lambda: wire.encode_course(course))
        async with aclosing(replies):
            async for reply in replies:
                step = wire.decode_step(reply)
                if progress and isinstance(step, Progress):
                    progress(step)
        assert isinstance(step, TemplateEntry)
        return step


class AsyncPopulations:
    def __init__(self, channel: AsyncChannel) -> None:
        self._call, self._stub = channel.call, rpc.PopulationsStub(channel.grpc)

    async def add(
        self,
        template: str,
        name: str,
        picture: FrameLike,
        *,
        plane: Plane | None = None,
        replace: bool = False,
    ) -> tuple[Status, PopulationEntry]:
        request = await asyncio.to_thread(
            wire.encode_addition, template, name, picture, plane, replace
        )
        return wire.decode_added(await self._call(self._stub.AddPopulation, request))

    async def search(
        self,
        template: str,
        picture: FrameLike,
        comparison: Comparison | None = None,
        *,
        plane: Plane | None = None,
    ) -> Ranking:
        request = await asyncio.to_thread(wire.encode_search, template, picture, comparison, plane)
        return wire.decode_ranking(await self._call(self._stub.SearchPopulations, request))

    async def remove(self, template: str, *names: str) -> Sequence[str]:
        request = pb.RemovePopulationsRequest(template=template, names=names)
        return tuple((await self._call(self._stub.RemovePopulations, request)).names)

    async def list(self, template: str) -> Sequence[PopulationEntry]:
        reply = await self._call(
            self._stub.ListPopulations, pb.ListPopulationsRequest(template=template)
        )
        return [wire.decode_population_entry(entry) for entry in reply.entries]
