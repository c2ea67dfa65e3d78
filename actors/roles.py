"""The actors that fit and that hold the index, and what all actors share."""

import gc
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module

import cv2
import ray

from shapestream.actors.calls import pack, unpack
from shapestream.actors.holdings import Holdings
from shapestream.common.errors import Unavailable
from shapestream.engine.warmup import warm_up

_TEMPLATES_HELD = 128  # about 1 MB each; the oldest makes way, and comes back if it is asked for


def get_ready() -> None:
    """Load the kernels. A full collection of all that is loaded would stall a frame for 0.1 s."""
    warm_up()
    gc.freeze()


class Role:
    def __init__(self) -> None:
        cv2.setNumThreads(1)
        self._version = 0
        self._whereabouts = ray.get_runtime_context().get_node_id(), os.getpid()

    @ray.method(concurrency_group="watch")  # answered however busy the actor is
    def version(self) -> bytes:
        """That of the state that it was last given, 0 after a start; then its node and pid."""
        return pack((self._version, *self._whereabouts))


class Fitter(Role):
    """Decodes frames, traces outlines, fits patches and reads files. Holds no state."""

    def __init__(self) -> None:
        super().__init__()
        import_module("shapestream.engine.service.enroller")  # or the first enrollment would wait
        get_ready()

    def run(self, call: bytes) -> bytes:
        task, args, kwargs = unpack(call)
        return pack(task(*args, **kwargs))


class BulkFitter(Fitter):
    """A fitter that gives way to all others."""

    def run(self, call: bytes) -> bytes:
        if sys.platform == "linux":  # this thread then yields its core at once to any other
            with suppress(OSError):  # some sandboxes have no priorities
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        return super().run(call)


class IndexShard(Role):
    """One replica of a share of the catalog. It never answers from an outdated share."""

    def __init__(self) -> None:
        super().__init__()
        get_ready()
        self._holdings, self._share = Holdings(), b""
        self._templates: dict[str, bytes] = {}
        self._holding = threading.Lock()

    def hold(self, call: bytes) -> bytes:
        version, holdings = unpack(call)
        with self._holding:
            if version < self._version:  # a call that was given up on has arrived after all
                return pack([])
            if not (missing := self._holdings.hold(holdings)):
                self._share, self._version = call, version
            return pack(missing)

    def receive(self, call: bytes) -> bytes:
        with self._holding:
            self._holdings.receive(*unpack(call))
        return pack(None)

    def ask(self, version: int, call: bytes) -> bytes:
        self._check_current(version)
        query, args, kwargs = unpack(call)
        with self._holdings.reading() as shard:
            return pack(query(shard, *args, **kwargs))

    def share(self, version: int) -> bytes:
        """What it holds, and its version."""
        self._check_current(version)
        return pack(unpack(self._share))

    def hold_template(self, key: str, data: bytes) -> bytes:
        with self._holding:
            self._templates = dict([*self._templates.items(), (key, data)][-_TEMPLATES_HELD:])
        return pack(None)

    def template(self, key: str) -> bytes:
        if (data := self._templates.get(key)) is None:
            raise Unavailable("an index shard does not yet hold the template")
        return pack(data)

    def _check_current(self, version: int) -> None:
        if self._version < max(version, 1):
            raise Unavailable("an index shard was restarted, and is not yet refilled")
