"""The client for asyncio. Each call is that of `Client`, awaited or iterated with `async for`."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterable
from contextlib import aclosing
from typing import Self, TypeVar

from shapestream.client import connection
from shapestream.client.async_channel import AsyncChannel, prepared, pulled
from shapestream.client.async_templates import AsyncPopulations, AsyncTemplates
from shapestream.client.async_toolkit import AsyncToolkit
from shapestream.client.resuming import Ledger, ResultLedger
from shapestream.common.addresses import DEFAULT_ADDRESS
from shapestream.common.catalog import Description, Enrollment, EnrollOptions, Entry
from shapestream.common.frames import Feed, FrameLike, Outgoing
from shapestream.common.inputs import ReadOptions
from shapestream.common.operations import ServerStatus
from shapestream.common.plane import Plane
from shapestream.common.recognizer import enrolled_ids, usable, whole_frame
from shapestream.common.results import Result
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.common.uploads import Enrollable, batches
from shapestream.protos import operations_pb2, operations_pb2_grpc, wire
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import shapestream_pb2_grpc as rpc

F = TypeVar("F", bound=FrameLike)


class AsyncClient(AsyncToolkit):
    """Make it inside the event loop that will use it. Files and sources are read in threads."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        timeout: float | None = None,
        token: str | None = None,
        tls: connection.Tls = None,
        patience: float = connection.PATIENCE_SECONDS,
    ) -> None:
        self._channel = AsyncChannel(connection.Connection(address, timeout, token, tls, patience))
        super().__init__(self._channel)
        self._exchange = self._channel.exchange
        self._stub = rpc.ShapestreamStub(self._channel.grpc)
        self._operations = operations_pb2_grpc.OperationsStub(self._channel.grpc)
        self.templates = AsyncTemplates(self._channel)
        self.populations = AsyncPopulations(self._channel)

    async def enroll(
        self, *things: Enrollable, replace: bool = False, read: ReadOptions | None = None
    ) -> list[str]:
        options = EnrollOptions(read or ReadOptions(), replace)
        return enrolled_ids([each async for each in self.enroll_stream(things, options)])

    async def enroll_stream(
        self, things: Iterable[Enrollable], options: EnrollOptions | None = None
    ) -> AsyncGenerator[Enrollment, None]:
        suffixes, chosen = (await self.describe()).suffixes, options or EnrollOptions()
        ready = batches(things, lambda: suffixes)
        requests = pulled((b, wire.encode_enroll_request(b.items, chosen)) for b in ready)
        replies = self._exchange(
            self._stub.Enroll, requests, connection.BATCHES_IN_FLIGHT, Ledger()
        )
        async with aclosing(replies):
            async for batch, reply in replies:
                for enrollment in batch.refusals + connection.enrollments_in(reply):
                    yield enrollment

    async def recognize(self, frame: FrameLike, *, plane: Plane | None = None) -> Result:
        request = connection.one_frame_request(await asyncio.to_thread(whole_frame, frame), plane)
        return usable(wire.decode_result(await self._call(self._stub.RecognizeOne, request)))

    async def stream(
        self,
        frames: Iterable[FrameLike] | AsyncIterable[FrameLike],
        *,
        track: bool | None = None,
        plane: Plane | None = None,
        provisional: bool = False,
    ) -> AsyncGenerator[Result, None]:
        pairs = self.stream_pairs(frames, track=track, plane=plane, provisional=provisional)
        async with aclosing(pairs):
            async for _, result in pairs:
                yield result

    async def stream_pairs(
        self,
        frames: Iterable[F] | AsyncIterable[F],
        *,
        track: bool | None = None,
        plane: Plane | None = None,
        provisional: bool = False,
    ) -> AsyncGenerator[tuple[F, Result], None]:
        feed = Feed(frames, track, plane)

        async def requests() -> AsyncGenerator[tuple[Outgoing, object], None]:
            async for sent in prepared(feed, frames):
                yield sent, connection.frame_request(sent)
            for sent in feed.ending():
                yield sent, connection.frame_request(sent)

        ledger = ResultLedger(connection.options_request(feed, provisional), feed.options.track)
        replies = self._exchange(self._stub.Recognize, requests(), feed.window, ledger)
        async with aclosing(replies):
            async for sent, reply in replies:
                result = feed.complete(sent, wire.decode_result(reply))
                if provisional or result.final:
                    yield sent.given, result

    async def get(self, id: str) -> Shape | Solid:
        return wire.decode_enrolled(
            await self._call(self._stub.GetShape, pb.GetShapeRequest(id=id))
        )

    async def list_shapes(self) -> AsyncGenerator[Entry, None]:
        request = pb.ListShapesRequest()
        while True:
            page = await self._call(self._stub.ListShapes, request)
            for entry in page.entries:
                yield wire.decode_entry(entry)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def remove(self, *ids: str) -> list[str]:
        response = await self._call(self._stub.RemoveShapes, pb.RemoveShapesRequest(ids=ids))
        return list(response.removed)

    async def describe(self) -> Description:
        return wire.decode_description(await self._call(self._stub.Describe, pb.DescribeRequest()))

    async def status(self) -> ServerStatus:
        """How the server and its actors are doing."""
        request = operations_pb2.GetStatusRequest()
        return wire.decode_server_status(await self._call(self._operations.GetStatus, request))

    async def scale(self, fitters: int) -> None:
        """Add fitting actors, up to this many of each kind."""
        await self._call(
            self._operations.Scale, operations_pb2.ScaleRequest(fitters=max(fitters, 0))
        )

    async def close(self) -> None:
        await self._channel.grpc.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
