"""The client for ordinary, blocking code."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import grpc

from shapestream.client import connection
from shapestream.client.connection import translated_errors
from shapestream.common.addresses import DEFAULT_ADDRESS
from shapestream.common.catalog import Description, Enrollment, EnrollOptions, Entry
from shapestream.common.frames import Feed, Outgoing
from shapestream.common.inputs import Frame
from shapestream.common.plane import Plane
from shapestream.common.recognizer import Recognizer
from shapestream.common.results import Result
from shapestream.common.shapes import Shape
from shapestream.common.uploads import Batch
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import shapestream_pb2_grpc as rpc
from shapestream.protos import wire

T = TypeVar("T")


class Client(Recognizer):
    """A connection to a server. `timeout` bounds each call or whole stream, in seconds."""

    def __init__(self, address: str = DEFAULT_ADDRESS, *, timeout: float | None = None) -> None:
        self.address, self.timeout = address, timeout
        self._channel = grpc.insecure_channel(*connection.channel_settings(address))
        self._stub = rpc.ShapestreamStub(self._channel)

    def get(self, id: str) -> Shape:
        return wire.decode_shape(self._call(self._stub.GetShape, pb.GetShapeRequest(id=id)))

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

    def close(self) -> None:
        self._channel.close()

    def _recognize(self, frame: Frame, plane: Plane | None) -> Result:
        request = connection.one_frame_request(frame, plane)
        return wire.decode_result(self._call(self._stub.RecognizeOne, request))

    def _enroll(
        self, batches: Iterator[Batch], options: EnrollOptions
    ) -> Iterator[tuple[Batch, list[Enrollment]]]:
        requests = ((batch, wire.encode_enroll_request(batch.items, options)) for batch in batches)
        replies = self._exchange(self._stub.Enroll, requests, connection.BATCHES_IN_FLIGHT)
        return ((batch, connection.enrollments_in(reply)) for batch, reply in replies)

    def _stream(
        self, feed: Feed, outgoing: Iterator[Outgoing], provisional: bool
    ) -> Iterator[tuple[Outgoing, Result]]:
        requests = ((sent, connection.frame_request(sent)) for sent in outgoing)
        opening = [connection.options_request(feed, provisional)]
        replies = self._exchange(
            self._stub.Recognize, requests, feed.window, opening, Outgoing.ends_with
        )
        return ((sent, wire.decode_result(reply)) for sent, reply in replies)

    def _call(self, method: Any, request: object) -> Any:
        with translated_errors(self.address):
            return method(request, timeout=self.timeout)

    def _exchange(
        self,
        method: Any,
        requests: Iterator[tuple[T, object]],
        window: int,
        opening: Sequence[object] = (),
        is_last: Callable[[T, Any], bool] = lambda *_: True,
    ) -> Iterator[tuple[T, Any]]:
        """Each reply beside what it answers. At most `window` requests are taken and unanswered."""
        room, ended = threading.Semaphore(window), threading.Event()
        unanswered: deque[T] = deque()
        failures: list[BaseException] = []

        def send() -> Iterator[object]:  # in a thread of gRPC's, which would swallow exceptions
            yield from opening
            try:
                while room.acquire() and not ended.is_set() and (pair := next(requests, None)):
                    unanswered.append(pair[0])
                    yield pair[1]
            except BaseException as error:
                failures.append(error)

        call = method(send(), timeout=self.timeout)
        try:
            with translated_errors(self.address):
                for reply in call:
                    if failures and not unanswered:
                        break  # the server is closing a frame that the failure left open
                    sent = unanswered[0]
                    if is_last(sent, reply):
                        unanswered.popleft()
                        room.release()
                    yield sent, reply
            if failures:
                raise failures[0]
        finally:
            ended.set()
            room.release()
            call.cancel()
