"""The gRPC server, with health checks and reflection, on an event loop in its own thread."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from shapestream.common.addresses import join_address
from shapestream.common.errors import Unavailable
from shapestream.common.limits import MAX_MESSAGE_BYTES
from shapestream.engine.service.service import Service
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import shapestream_pb2_grpc as rpc
from shapestream.protos import templates_pb2, templates_pb2_grpc, toolkit_pb2, toolkit_pb2_grpc
from shapestream.server.servicer import Servicer
from shapestream.server.templates import PopulationServicer, TemplateServicer
from shapestream.server.toolkit import ToolkitServicer

_GRACE_SECONDS = 2
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would silently take half of the connections
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 60_000),  # frees the streams of a client that has vanished
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]


@contextmanager
def listening(service: Service, host: str, port: int, frames_at_once: int) -> Iterator[str]:
    """Serves until the block ends. Gives the address, with the port that was taken for 0."""
    started: Future[int] = Future()
    stopping: Future[None] = Future()

    async def serve(frame_threads: ThreadPoolExecutor) -> None:
        server = grpc.aio.server(options=_OPTIONS)
        checker = await _add_services(server, service, frame_threads)
        try:
            bound = server.add_insecure_port(join_address(host, port))
        except RuntimeError as error:
            raise Unavailable(f"cannot listen on {join_address(host, port)}") from error
        await server.start()
        started.set_result(bound)
        await asyncio.wrap_future(stopping)
        await checker.enter_graceful_shutdown()
        await server.stop(_GRACE_SECONDS)
        await asyncio.to_thread(frame_threads.shutdown, cancel_futures=True)

    with ThreadPoolExecutor(frames_at_once, "frames") as frames, ThreadPoolExecutor(1) as loop:
        serving = loop.submit(asyncio.run, serve(frames))
        try:
            wait([started, serving], return_when=FIRST_COMPLETED)  # type: ignore[arg-type]
            if started.done():
                yield join_address(host, started.result())
        finally:
            stopping.set_result(None)
            serving.result()


async def _add_services(
    server: grpc.aio.Server, service: Service, frame_threads: ThreadPoolExecutor
) -> health.aio.HealthServicer:
    rpc.add_ShapestreamServicer_to_server(Servicer(service, frame_threads), server)
    templates = TemplateServicer(service.templates, frame_threads)
    templates_pb2_grpc.add_TemplatesServicer_to_server(templates, server)
    populations = PopulationServicer(service.populations)
    templates_pb2_grpc.add_PopulationsServicer_to_server(populations, server)
    toolkit_pb2_grpc.add_ToolkitServicer_to_server(ToolkitServicer(service), server)
    checker = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    files = pb.DESCRIPTOR, templates_pb2.DESCRIPTOR, toolkit_pb2.DESCRIPTOR
    names = [each.full_name for file in files for each in file.services_by_name.values()]
    for name in names:
        await checker.set(name, health_pb2.HealthCheckResponse.SERVING)
    names += [health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)
    return checker
