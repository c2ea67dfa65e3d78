"""A real server in a process of its own, and pictures with a known truth to send it."""

import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import psutil

from shapestream.cli.demo.parts import parts
from shapestream.cli.demo.scene import moved, photograph, placement
from shapestream.common.shapes import Shape

COMMAND = [sys.executable, "-m", "shapestream.cli"]
PARTS = parts()
PATIENCE = 300  # seconds; generous, since the first start compiles


class Server:
    def __init__(self, data, *options, env=None):
        self.data = data
        handle, name = tempfile.mkstemp(".log", data.name, data.parent)
        self._log = Path(name)
        command = [*COMMAND, "serve", "--data", data, "--listen", "127.0.0.1:0", *options]
        with os.fdopen(handle, "w") as log:
            self.process = psutil.Popen(
                command,
                stdout=log,
                stderr=log,
                env=env,
                start_new_session=True,
                # A shell has its background jobs ignore Ctrl-C, and children inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        try:
            wait_until(lambda: self._announced() or self.process.poll() is not None)
            assert self._announced(), self.log()
        except BaseException:
            self.stop()
            raise
        self.address = self._announced()[1]
        self.page = re.search(r"^The page is at (\S+)$", self.log(), re.MULTILINE)[1]
        metrics = re.search(r"^Metrics are at (\S+)$", self.log(), re.MULTILINE)
        self.metrics = metrics and metrics[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def log(self):
        return self._log.read_text()

    def family(self):
        return [self.process, *self.process.children(recursive=True)]

    def actors(self, role):
        return [each for each in self.family() if _title(each).startswith(f"ray::{role}")]

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        return self.process.wait(PATIENCE)

    def _announced(self):
        return re.search(r"^Serving .* on (\S+)\n", self.log(), re.MULTILINE)


@contextmanager
def front_end(data, workers=None, port=0, **options):
    """The gRPC front end in this process, with the engine in place of actors. Gives its address."""
    from shapestream.engine.service.service import Service
    from shapestream.engine.workers import LocalWorkers
    from shapestream.server.listener import FrontEnd

    with (
        closing(Service(data, lambda: workers or LocalWorkers())) as service,
        FrontEnd(service, SimpleNamespace(health=list), 2, **options).listening(
            "127.0.0.1", port
        ) as address,
    ):
        yield address


@contextmanager
def page_of(service, **options):
    """As `front_end`, with the page. Gives the page's URL, and the address of gRPC."""
    from shapestream.server.listener import FrontEnd
    from shapestream.server.sockets import listening_socket, url_of

    with listening_socket("127.0.0.1:0") as page:
        front = FrontEnd(service, SimpleNamespace(health=list), 2, page_socket=page, **options)
        with front.listening("127.0.0.1", 0) as address:
            yield url_of(page, front.security.http_tls), address


@contextmanager
def size_limit(process):
    """Every write of the process past a file's first byte fails, as on a full disk."""
    before = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, before)


def _title(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def alive(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def run(*arguments, **options):
    """The command, in a process of its own."""
    command = [*COMMAND, *map(str, arguments)]
    options.setdefault("env", os.environ | {"BROWSER": "true"})  # the demo opens no window
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def random_part(seed):
    """A lumpy outline that is unlike that of any other seed."""
    random, turn = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, 128, endpoint=False)
    waves = np.arange(2, 12)[:, None]
    heights, phases = random.uniform(2, 7, waves.shape), random.uniform(0, 2 * np.pi, waves.shape)
    radius = 90 + (heights * np.sin(waves * turn + phases)).sum(axis=0)
    return Shape(f"part-{seed}", radius[:, None] * np.column_stack([np.cos(turn), np.sin(turn)]))


POSE = placement(205, 190, angle=35, scale=1.3, tilt=20)


@cache
def picture_of(name):
    """A PNG of one part at POSE."""
    return png(photograph([(PARTS[name], POSE)], (400, 400)))


@cache
def overlapping():
    """A PNG of the key lying across the hook, which takes several rounds of search."""
    placed = [
        (PARTS["key"], placement(200, 170, 25, 1.3)),
        (PARTS["hook"], placement(260, 260, 170, 1.3)),
    ]
    return png(photograph(placed, (460, 400)))


def names(result):
    return sorted(found.id for found in result.objects if found.id)


def pose_error(matrix, name, truth=POSE):
    """The largest distance, in pixels, between where the part was drawn and where it was found."""
    outline = PARTS[name].outline
    return np.hypot(*(moved(outline, np.array(matrix)) - moved(outline, truth)).T).max()
