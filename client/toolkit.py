"""Look-alikes, 3D scans and polynomials: a part of `Client`."""

from shapestream.client.channel import Channel
from shapestream.common.inputs import ReadOptions
from shapestream.common.likeness import DEFAULT_TOP, DUPLICATE_TOLERANCE, Duplicate, Ranking
from shapestream.common.polynomials import Comparison, Fit, Over
from shapestream.common.solids import SolidMatch
from shapestream.common.toolkit import GeometryLike, Toolkit
from shapestream.protos import toolkit_pb2 as pb
from shapestream.protos import toolkit_pb2_grpc as rpc
from shapestream.protos import toolkit_wire as wire


class RemoteToolkit(Toolkit):
    def __init__(self, channel: Channel) -> None:
        self._call, self._toolkit = channel.call, rpc.ToolkitStub(channel.grpc)

    def similar(
        self,
        query: GeometryLike,
        top: int = DEFAULT_TOP,
        *,
        outlines: bool = False,
        read: ReadOptions | None = None,
    ) -> Ranking:
        request = wire.encode_similar(query, top, outlines, read)
        return wire.decode_ranking(self._call(self._toolkit.Similar, request))

    def near_duplicates(self, tolerance: float = DUPLICATE_TOLERANCE) -> list[Duplicate]:
        request = pb.NearDuplicatesRequest(tolerance=tolerance)
        return wire.decode_duplicates(self._call(self._toolkit.NearDuplicates, request))

    def recognize_solid(self, scan: GeometryLike) -> SolidMatch:
        request = wire.encode_scan(scan)
        return wire.decode_match(self._call(self._toolkit.RecognizeSolid, request))

    def fit(
        self,
        data: GeometryLike,
        degree: int | None = None,
        *,
        affine: bool = False,
        read: ReadOptions | None = None,
    ) -> Fit:
        request = wire.encode_fit_request(data, degree, affine, read)
        return wire.decode_fit(self._call(self._toolkit.FitPolynomial, request))

    def compare(self, first: Fit, second: Fit, over: Over = "union") -> Comparison:
        request = wire.encode_pair(first, second, over)
        return wire.decode_comparison(self._call(self._toolkit.CompareFits, request))
