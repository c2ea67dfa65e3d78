"""The only place that starts Ray, or joins a cluster. Import Ray only after entering one.

Left to its defaults, Ray listens on the machine's network address, where whoever reaches it can
run code, and its API server contacts cloud metadata addresses even with the dashboard off.
"""

import logging
import os
import re
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from shapestream.common.errors import BadInput, ShapestreamError, Unavailable

_OBJECT_STORE_BYTES = 2**30  # a ceiling: pages are taken only as they are used
_INLINE_BYTES = 2**20  # below this, going through the object store costs more than it saves
_AGENT = re.compile(r"ray::\w+Agent|ray/dashboard/agent|runtime_env/agent")
_KILL_AT_END_OF_INPUT = """
import contextlib, os, sys
sys.stdin.read()
for pid in sys.argv[1:]:
    with contextlib.suppress(OSError):
        os.kill(int(pid), 9)
"""


@contextmanager
def cluster(address: str | None, workers: int) -> Iterator[None]:
    """Enter it in the main thread: Ray's processes end with the thread that started them."""
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # or a stray actor call would start a bare Ray
    on_termination = signal.getsignal(signal.SIGTERM)
    with _private(workers) if address is None else _joined(address):
        if callable(on_termination):
            signal.signal(signal.SIGTERM, on_termination)  # Ray has put its own in place
        yield


def confine_to_loopback() -> None:
    """Make any Ray node that this process starts listen and connect on loopback alone."""
    os.environ.update(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite its name, this holds on Linux too
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_AUTO_CONNECT="0",
        RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
        RAY_AUTH_MODE="token",  # keeps out the machine's other users
        RAY_AUTH_TOKEN=secrets.token_hex(32),
    )
    from ray._private import node, ray_constants

    if getattr(ray_constants, "ENABLE_RAY_CLUSTER", True):
        raise ShapestreamError("Ray was imported too early to be kept on loopback")
    if not hasattr(node.Node, "start_api_server"):
        raise ShapestreamError("this version of Ray cannot be kept from contacting other hosts")
    node.Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]


@contextmanager
def _private(workers: int) -> Iterator[None]:
    confine_to_loopback()
    import ray

    try:
        ray.init(
            address="local",
            include_dashboard=False,
            num_cpus=workers,  # Ray starts this many processes ahead, which become the actors
            num_gpus=0,
            object_store_memory=_OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _system_config={
                "max_direct_call_object_size": _INLINE_BYTES,
                "event_stats": False,  # these two cost each call, and nothing reads them
                "enable_metrics_collection": False,
                "worker_niceness": 0,  # by default, any other program would come before a frame
            },
        )
        with _agents_tied():
            yield
    finally:
        ray.shutdown(wait_for_processes=True)


@contextmanager
def _agents_tied() -> Iterator[None]:
    """If this process is killed, end Ray's agents, which would try for a minute to report it."""
    import psutil

    agents = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if _AGENT.search(" ".join(child.cmdline()[:3])):
                agents.append(str(child.pid))
    command = [sys.executable, "-I", "-S", "-c", _KILL_AT_END_OF_INPUT, *agents]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if address.strip() in ("", "local"):  # for these, Ray would start a node with its defaults
        raise BadInput("--ray takes the address of a running cluster; omit it for a private one")
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise Unavailable(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()
