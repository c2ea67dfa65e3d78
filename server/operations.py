"""The gRPC calls of an operator."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Protocol

from shapestream.common.operations import ActorHealth, ServerStatus
from shapestream.engine.service.service import Service
from shapestream.protos import operations_pb2 as pb
from shapestream.protos import operations_pb2_grpc as rpc
from shapestream.server.calls import Context, in_thread
from shapestream.server.gate import Gate
from shapestream.server.streams import Frames


class Actors(Protocol):
    def health(self) -> Sequence[ActorHealth]: ...
    def scale(self, fitters: int) -> None: ...


class OperationServicer(rpc.OperationsServicer):
    def __init__(self, service: Service, actors: Actors, gate: Gate, frames: Frames) -> None:
        self._service, self._actors, self._gate, self._frames = service, actors, gate, frames
        self._version, self._started = version("shapestream"), time.monotonic()

    def status(self) -> ServerStatus:
        return ServerStatus(
            self._version,
            time.monotonic() - self._started,
            len(self._service.store),
            len(self._gate.calls),
            self._frames.scheduler.waiting,
            self._frames.answered,
            tuple(self._actors.health()),
        )

    async def GetStatus(self, request: object, context: Context) -> pb.ServerStatus:
        return pb.ServerStatus(**asdict(await in_thread(context, self.status)))

    async def Scale(self, request: pb.ScaleRequest, context: Context) -> pb.ServerStatus:
        await in_thread(context, self._actors.scale, request.fitters)
        return await self.GetStatus(request, context)
