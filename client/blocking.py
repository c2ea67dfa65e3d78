"""The client for ordinary, blocking code."""

from collections.abc import Iterator

from shapestream.client import connection
from shapestream.client.channel import Channel
from shapestream.client.resuming import Ledger, ResultLedger
from shapestream.client.templates import RemotePopulations, RemoteTemplates
from shapestream.client.toolkit import RemoteToolkit
from shapestream.common.addresses import DEFAULT_ADDRESS
from shapestream.common.catalog import Description, Enrollment, EnrollOptions, Entry
from shapestream.common.frames import Feed, Outgoing
from shapestream.common.inputs import Frame
from shapestream.common.operations import ServerStatus
from shapestream.common.plane import Plane
from shapestream.common.recognizer import Recognizer
from shapestream.common.results import Result
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.common.uploads import Batch
from shapestream.protos import operations_pb2, operations_pb2_grpc, wire
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import shapestream_pb2_grpc as rpc


class Client(RemoteToolkit, Recognizer):
    """A connection to a server. `timeout` bounds each call or whole stream, in seconds.

    `tls` is True, False, or the PEM file of the authority to trust. By default it is on if a
    `token` would leave this machine. Once the server has answered, a call or stream that breaks is
    resumed, for up to `patience` seconds.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        timeout: float | None = None,
        token: str | None = None,
        tls: connection.Tls = None,
        patience: float = connection.PATIENCE_SECONDS,
    ) -> None:
        self._channel = Channel(connection.Connection(address, timeout, token, tls, patience))
        super().__init__(self._channel)
        self._exchange = self._channel.exchange
        self._stub = rpc.ShapestreamStub(self._channel.grpc)
        self._operations = operations_pb2_grpc.OperationsStub(self._channel.grpc)
        self.templates = RemoteTemplates(self._channel)
        self.populations = RemotePopulations(self._channel)

    def get(self, id: str) -> Shape | Solid:
        return wire.decode_enrolled(self._call(self._stub.GetShape, pb.GetShapeRequest(id=id)))

    def list_shapes(self) -> Iterator[Entry]:
        request = pb.ListShapesRequest()
        while True:
            page = self._call(self._stub.ListShapes, request)
            yield from map(wire.decode_entry, page.entries)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def remove(self, *ids: str) -> list[str]:
        return list(self._call(self._stub.RemoveShapes, pb.RemoveShapesRequest(ids=ids)).removed)

    def describe(self) -> Description:
        return wire.decode_description(self._call(self._stub.Describe, pb.DescribeRequest()))

    def status(self) -> ServerStatus:
        """How the server and its actors are doing."""
        request = operations_pb2.GetStatusRequest()
        return wire.decode_server_status(self._call(self._operations.GetStatus, request))

    def scale(self, fitters: int) -> None:
        """Add fitting actors, up to this many of each kind."""
        self._call(self._operations.Scale, operations_pb2.ScaleRequest(fitters=max(fitters, 0)))

    def close(self) -> None:
        self._channel.grpc.close()

    def _recognize(self, frame: Frame, plane: Plane | None) -> Result:
        request = connection.one_frame_request(frame, plane)
        return wire.decode_result(self._call(self._stub.RecognizeOne, request))

    def _enroll(
        self, batches: Iterator[Batch], options: EnrollOptions
    ) -> Iterator[tuple[Batch, list[Enrollment]]]:
        requests = ((batch, wire.encode_enroll_request(batch.items, options)) for batch in batches)
        replies = self._exchange(
            self._stub.Enroll, requests, connection.BATCHES_IN_FLIGHT, Ledger()
        )
        return ((batch, connection.enrollments_in(reply)) for batch, reply in replies)

    def _stream(
        self, feed: Feed, outgoing: Iterator[Outgoing], provisional: bool
    ) -> Iterator[tuple[Outgoing, Result]]:
        requests = ((sent, connection.frame_request(sent)) for sent in outgoing)
        ledger = ResultLedger(connection.options_request(feed, provisional), feed.options.track)
        replies = self._exchange(self._stub.Recognize, requests, feed.window, ledger)
        return ((sent, wire.decode_result(reply)) for sent, reply in replies)
