"""Look-alikes, 3D scans and polynomials: a part of `AsyncClient`."""

import asyncio

from shapestream.client.async_channel import AsyncChannel
from shapestream.common.inputs import ReadOptions
from shapestream.common.likeness import DEFAULT_TOP, DUPLICATE_TOLERANCE, Duplicate, Ranking
from shapestream.common.polynomials import Comparison, Fit, Over
from shapestream.common.solids import SolidMatch
from shapestream.common.toolkit import GeometryLike
from shapestream.protos import toolkit_pb2 as pb
from shapestream.protos import toolkit_pb2_grpc as rpc
from shapestream.protos import toolkit_wire as wire


class AsyncToolkit:
    def __init__(self, channel: AsyncChannel) -> None:
        self._call, self._toolkit = channel.call, rpc.ToolkitStub(channel.grpc)

    async def similar(
        self,
        query: GeometryLike,
        top: int = DEFAULT_TOP,
        *,
        outlines: bool = False,
        read: ReadOptions | None = None,
    ) -> Ranking:
        request = await asyncio.to_thread(wire.encode_similar, query, top, outlines, read)
        return wire.decode_ranking(await self._call(self._toolkit.Similar, request))

    async def near_duplicates(self, tolerance: float = DUPLICATE_TOLERANCE) -> list[Duplicate]:
        request = pb.NearDuplicatesRequest(tolerance=tolerance)
        return wire.decode_duplicates(await self._call(self._toolkit.NearDuplicates, request))

    async def recognize_solid(self, scan: GeometryLike) -> SolidMatch:
        request = await asyncio.to_thread(wire.encode_scan, scan)
        return wire.decode_match(await self._call(self._toolkit.RecognizeSolid, request))

    async def fit(
        self,
        data: GeometryLike,
        degree: int | None = None,
        *,
        affine: bool = False,
        read: ReadOptions | None = None,
    ) -> Fit:
        request = await asyncio.to_thread(wire.encode_fit_request, data, degree, affine, read)
        return wire.decode_fit(await self._call(self._toolkit.FitPolynomial, request))

    async def compare(self, first: Fit, second: Fit, over: Over = "union") -> Comparison:
        request = await asyncio.to_thread(wire.encode_pair, first, second, over)
        return wire.decode_comparison(await self._call(self._toolkit.CompareFits, request))
