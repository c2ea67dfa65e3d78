"""What the blocking and the asyncio client share: channel settings, errors and requests."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from shapestream.common.addresses import is_loopback, join_address, split_address
from shapestream.common.catalog import Enrollment
from shapestream.common.errors import ShapestreamError
from shapestream.common.frames import Feed, Outgoing
from shapestream.common.inputs import Frame
from shapestream.common.plane import Plane
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import wire
from shapestream.protos.status import ERRORS
from shapestream.protos.templates_pb2 import DetectRequest

BATCHES_IN_FLIGHT = 2


def channel_settings(address: str) -> tuple[str, list[tuple[str, int]]]:
    """The target and the options of a channel."""
    host, port = split_address(address)
    return f"dns:///{join_address(host, port)}", [
        ("grpc.enable_http_proxy", int(not is_loopback(host))),
        ("grpc.max_receive_message_length", -1),
        ("grpc.keepalive_time_ms", 20_000),  # notices a server that has vanished mid-call
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.max_reconnect_backoff_ms", 2_000),
        ("grpc.use_local_subchannel_pool", 1),  # a new client does not inherit another's back-off
    ]


@contextmanager
def translated_errors(address: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        code, details = error.code(), error.details()
        if code is grpc.StatusCode.UNAVAILABLE:
            details = f"no answer from {address}; is `shapestream serve` running there? ({details})"
        raise ERRORS.get(code, ShapestreamError)(details or code.name) from None


def options_request(feed: Feed, provisional: bool) -> pb.RecognizeRequest:
    return pb.RecognizeRequest(options=wire.encode_recognize_options(feed.options, provisional))


def frame_request(sent: Outgoing) -> pb.RecognizeRequest:
    return pb.RecognizeRequest(frame=wire.encode_frame(sent.frame))


def detect_request(sent: Outgoing) -> DetectRequest:
    return DetectRequest(frame=wire.encode_frame(sent.frame))


def one_frame_request(frame: Frame, plane: Plane | None) -> pb.RecognizeOneRequest:
    return pb.RecognizeOneRequest(frame=wire.encode_frame(frame), plane=wire.encode_plane(plane))


def enrollments_in(response: pb.EnrollResponse) -> list[Enrollment]:
    return [wire.decode_enrollment(enrollment) for enrollment in response.enrollments]
