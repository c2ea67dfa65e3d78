"""The gRPC calls on look-alikes, 3D scans and polynomials."""

import asyncio
import threading

from shapestream.common.likeness import DEFAULT_TOP, DUPLICATE_TOLERANCE
from shapestream.engine.service.service import Service
from shapestream.protos import toolkit_pb2 as pb
from shapestream.protos import toolkit_pb2_grpc as rpc
from shapestream.protos import toolkit_wire as wire
from shapestream.protos.wire import decode_read_options, optional
from shapestream.server.calls import Context, in_thread


class ToolkitServicer(rpc.ToolkitServicer):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._pairing = asyncio.Lock()  # one at a time leaves cores and threads for the rest

    async def Similar(self, request: pb.SimilarRequest, context: Context) -> pb.LookAlikes:
        def similar() -> pb.LookAlikes:
            ranking = self._service.similar(
                wire.decode_geometry(request.query),
                request.top if request.HasField("top") else DEFAULT_TOP,
                outlines=request.outlines,
                read=decode_read_options(request.read),
            )
            return wire.encode_ranking(ranking)

        return await in_thread(context, similar)

    async def NearDuplicates(
        self, request: pb.NearDuplicatesRequest, context: Context
    ) -> pb.Duplicates:
        abandoned = threading.Event()

        def pair() -> pb.Duplicates:
            tolerance = request.tolerance if request.HasField("tolerance") else DUPLICATE_TOLERANCE
            return wire.encode_duplicates(self._service.near_duplicates(tolerance, abandoned))

        async with self._pairing:
            try:
                return await in_thread(context, pair)
            finally:
                abandoned.set()

    async def RecognizeSolid(
        self, request: pb.RecognizeSolidRequest, context: Context
    ) -> pb.SolidMatch:
        def recognize() -> pb.SolidMatch:
            scan = wire.decode_geometry(request.scan)
            return wire.encode_match(self._service.recognize_solid(scan))

        return await in_thread(context, recognize)

    async def FitPolynomial(self, request: pb.FitRequest, context: Context) -> pb.Fit:
        def fit() -> pb.Fit:
            data, read = wire.decode_geometry(request.data), decode_read_options(request.read)
            degree = optional(request, "degree")
            return wire.encode_fit(self._service.fit(data, degree, request.affine, read))

        return await in_thread(context, fit)

    async def CompareFits(
        self, request: pb.CompareFitsRequest, context: Context
    ) -> pb.FitComparison:
        def compare() -> pb.FitComparison:
            return wire.encode_comparison(self._service.compare(*wire.decode_pair(request)))

        return await in_thread(context, compare)
