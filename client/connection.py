"""What the blocking and the asyncio client share: channel settings, errors and requests."""

import os
import random
import re
import time
from dataclasses import dataclass, field
from typing import Any, TypeVar

import grpc

from shapestream.common.addresses import is_loopback, join_address, split_address
from shapestream.common.catalog import Enrollment
from shapestream.common.errors import BadInput, ShapestreamError, naming
from shapestream.common.frames import Feed, Outgoing, read_file
from shapestream.common.inputs import Frame
from shapestream.common.plane import Plane
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import wire
from shapestream.protos.status import ERRORS
from shapestream.protos.templates_pb2 import DetectRequest

T = TypeVar("T")
Tls = bool | str | os.PathLike[str] | None
BATCHES_IN_FLIGHT = 2
PATIENCE_SECONDS = 60.0


def channel_settings(address: str) -> tuple[str, list[tuple[str, int]]]:
    """The target and the options of a channel."""
    host, port = split_address(address)
    return f"dns:///{join_address(host, port)}", [
        ("grpc.enable_http_proxy", int(not is_loopback(host))),
        ("grpc.max_receive_message_length", -1),
        ("grpc.keepalive_time_ms", 20_000),  # notices a server that has vanished mid-call
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 2_000),
        ("grpc.use_local_subchannel_pool", 1),  # a new client does not inherit another's back-off
    ]


@dataclass
class Connection:
    """See `Client` for the fields."""

    address: str
    timeout: float | None = None
    token: str | None = field(default=None, repr=False)
    tls: Tls = None
    patience: float = PATIENCE_SECONDS
    reached: bool = False
    """Whether the server has ever answered. Until then, a failure is more likely a mistake."""

    def open(self, flavor: Any) -> Any:
        """A channel of `grpc` or `grpc.aio`."""
        if self.token is not None and not re.fullmatch("[!-~]+", self.token):
            raise BadInput("a token is one or more ASCII letters, digits or signs, with no spaces")
        target, options = channel_settings(self.address)
        if credentials := self.credentials():
            return flavor.secure_channel(target, credentials, options)
        return flavor.insecure_channel(target, options)

    def credentials(self) -> grpc.ChannelCredentials | None:
        tls = self.tls
        if tls is None:
            tls = bool(self.token) and not is_loopback(split_address(self.address)[0])
        if isinstance(tls, bool):
            return grpc.ssl_channel_credentials() if tls else None
        with naming(os.fspath(tls)):
            return grpc.ssl_channel_credentials(read_file(tls))


class Attempts:
    """Decides whether, and when, a broken call is made again."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._began = connection, time.monotonic()
        self._deadline = None if connection.timeout is None else self._began + connection.timeout
        self._broken_since: float | None = None

    def begin(self) -> dict[str, Any]:
        """The keyword arguments of the next attempt."""
        self._began, token = time.monotonic(), self._connection.token
        return {
            "timeout": None if self._deadline is None else self._deadline - self._began,
            "metadata": (("authorization", f"Bearer {token}"),) if token else None,
        }

    def got(self, reply: T) -> T:
        self._connection.reached, self._broken_since = True, None
        return reply

    def pause_after(self, error: Any, idle: bool = False) -> float:
        """Seconds to wait, unless it raises. An `idle` stream was due no reply."""
        code, details, now = error.code(), error.details() or error.code().name, time.monotonic()
        # That is how gRPC for asyncio reports a write that has met the break before a read did.
        if code is grpc.StatusCode.INTERNAL and "from Core" in details:
            code = grpc.StatusCode.UNAVAILABLE
        if code is grpc.StatusCode.UNAVAILABLE:
            if self._broken_since is None or (idle and now - self._began > 1):
                self._broken_since = now
            broken = now - self._broken_since
            if self._connection.reached and broken < self._connection.patience:
                return random.uniform(0.5, 1) * min(0.02 + broken / 4, 1)
            address = self._connection.address
            details = f"no answer from {address}; is `shapestream serve` running there? ({details})"
        raise ERRORS.get(code, ShapestreamError)(details) from None


def options_request(feed: Feed, provisional: bool) -> pb.RecognizeRequest:
    return pb.RecognizeRequest(options=wire.encode_recognize_options(feed.options, provisional))


def frame_request(sent: Outgoing) -> pb.RecognizeRequest:
    return pb.RecognizeRequest(frame=_frame(sent))


def detect_request(sent: Outgoing) -> DetectRequest:
    return DetectRequest(frame=_frame(sent))


def one_frame_request(frame: Frame, plane: Plane | None) -> pb.RecognizeOneRequest:
    return pb.RecognizeOneRequest(frame=wire.encode_frame(frame), plane=wire.encode_plane(plane))


def _frame(sent: Outgoing) -> pb.Frame:
    frame = wire.encode_frame(sent.frame)
    frame.dropped = getattr(sent.given, "dropped", 0)
    return frame


def enrollments_in(response: pb.EnrollResponse) -> list[Enrollment]:
    return [wire.decode_enrollment(enrollment) for enrollment in response.enrollments]
