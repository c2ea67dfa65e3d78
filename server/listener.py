"""The front end: gRPC, the page and the metrics, on one event loop in a thread of its own."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass, field

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse
from grpc_reflection.v1alpha import reflection

from shapestream.common.addresses import join_address
from shapestream.common.errors import ShapestreamError, Unavailable
from shapestream.common.limits import MAX_MESSAGE_BYTES, MAX_STREAMS
from shapestream.common.operations import can_answer
from shapestream.engine.service.service import Service
from shapestream.protos import (
    operations_pb2,
    operations_pb2_grpc,
    shapestream_pb2,
    shapestream_pb2_grpc,
    templates_pb2,
    templates_pb2_grpc,
    toolkit_pb2,
    toolkit_pb2_grpc,
)
from shapestream.server.gate import Gate
from shapestream.server.metrics import Metrics, StatusCollector, metrics_application
from shapestream.server.operations import Actors, OperationServicer
from shapestream.server.page.calls import Backend
from shapestream.server.page.site import page_application
from shapestream.server.security import Security
from shapestream.server.servicer import Servicer
from shapestream.server.sockets import serving
from shapestream.server.streams import Frames
from shapestream.server.templates import PopulationServicer, TemplateServicer
from shapestream.server.toolkit import ToolkitServicer

SERVICES = [
    service
    for module in (shapestream_pb2, templates_pb2, toolkit_pb2, operations_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
]
_log = logging.getLogger("shapestream")
_DRAIN_SECONDS = 20
_OTHER_THREADS = 32  # for the calls that are not frames
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would silently take half of the connections
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 60_000),  # frees the streams of a client that has vanished
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]


@dataclass(frozen=True)
class FrontEnd:
    service: Service
    actors: Actors
    frames_at_once: int
    security: Security = field(default_factory=Security)
    max_streams: int = MAX_STREAMS
    metrics: Metrics = field(default_factory=Metrics)
    metrics_socket: socket.socket | None = None
    page_socket: socket.socket | None = None

    @contextmanager
    def listening(self, host: str, port: int) -> Iterator[str]:
        """Serves until the block ends, then drains. Gives the address that it has taken."""
        started: Future[int] = Future()
        stopping: Future[None] = Future()
        with ThreadPoolExecutor(1) as loop:
            running = loop.submit(
                asyncio.run, self._serve(join_address(host, port), started, stopping)
            )
            try:
                wait([started, running], return_when=FIRST_COMPLETED)  # type: ignore[arg-type]
                if started.done():
                    yield join_address(host, started.result())
            finally:
                stopping.set_result(None)
                running.result()

    async def _serve(self, address: str, started: Future[int], stopping: Future[None]) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_OTHER_THREADS))
        gate = Gate(self.security.access, self.max_streams, self.metrics)
        frames, checker = Frames(self.frames_at_once, self.metrics), health.aio.HealthServicer()
        server = grpc.aio.server(options=_OPTIONS, interceptors=[gate])
        self._add_services(server, gate, frames, checker)
        tls = self.security.grpc_tls
        try:
            port = (
                server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
            )
        except RuntimeError as error:
            raise Unavailable(f"cannot listen on {address}") from error
        async with AsyncExitStack() as stack:
            enter, https = stack.enter_async_context, self.security.http_tls
            if self.metrics_socket:
                app = metrics_application(self.metrics, gate.access)
                await enter(serving(app, self.metrics_socket, https))
            stack.callback(frames.scheduler.close)
            await server.start()
            stack.push_async_callback(_drain, server, gate, frames)
            if self.page_socket:  # it closes before the drain, which its viewers would hold up
                app = page_application(Backend(self.service, gate, frames))
                await enter(serving(app, self.page_socket, https))
            stack.push_async_callback(checker.enter_graceful_shutdown)
            for chore in (self._report_health(checker), self._mend_index()):
                stack.callback(asyncio.create_task(chore).cancel)
            started.set_result(port)
            await asyncio.wrap_future(stopping)

    def _add_services(
        self, server: grpc.aio.Server, gate: Gate, frames: Frames, checker: object
    ) -> None:
        service = self.service
        operations = OperationServicer(service, self.actors, gate, frames)
        self.metrics.registry.register(StatusCollector(operations.status))
        operations_pb2_grpc.add_OperationsServicer_to_server(operations, server)
        shapestream_pb2_grpc.add_ShapestreamServicer_to_server(Servicer(service, frames), server)
        templates = TemplateServicer(service.templates, frames)
        templates_pb2_grpc.add_TemplatesServicer_to_server(templates, server)
        populations = PopulationServicer(service.populations)
        templates_pb2_grpc.add_PopulationsServicer_to_server(populations, server)
        toolkit_pb2_grpc.add_ToolkitServicer_to_server(ToolkitServicer(service), server)
        health_pb2_grpc.add_HealthServicer_to_server(checker, server)
        names = [*(each.full_name for each in SERVICES), health.SERVICE_NAME]
        reflection.enable_server_reflection([*names, reflection.SERVICE_NAME], server)

    async def _report_health(self, checker: health.aio.HealthServicer) -> None:
        reported = None
        while True:
            if (able := can_answer(self.actors.health())) != reported:
                status = HealthCheckResponse.SERVING if able else HealthCheckResponse.NOT_SERVING
                for name in ("", *(each.full_name for each in SERVICES)):
                    await checker.set(name, status)
                reported = able
            await asyncio.sleep(0.5)

    async def _mend_index(self) -> None:
        """A replica cannot be filled from a damaged file, and no frame may come to find it out."""
        while True:
            await asyncio.sleep(1)
            if not all(actor.ready for actor in self.actors.health()):
                with suppress(ShapestreamError):
                    await asyncio.to_thread(self.service.publish)


async def _drain(server: grpc.aio.Server, gate: Gate, frames: Frames) -> None:
    """Take no new call, and give those under way time to end."""
    stopped = asyncio.create_task(server.stop(_DRAIN_SECONDS))
    frames.drain()
    if gate.calls:
        _log.info("draining %d calls, for at most %d s", len(gate.calls), _DRAIN_SECONDS)
        await asyncio.wait(gate.calls, timeout=_DRAIN_SECONDS)
    await server.stop(1)  # watchers of its health would keep it waiting
    await stopped
