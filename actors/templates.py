"""The template-fitting actors.

A template, with its instance tree, is held by one index shard. An actor fetches it from there the
first time that a frame names its key, so frames carry keys alone.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from shapestream.actors.calls import pack, streamed, unpack, value
from shapestream.actors.pool import ActorPool
from shapestream.actors.roles import Role
from shapestream.actors.sizes import THREADS_AN_ACTOR
from shapestream.common.errors import Unavailable
from shapestream.common.inputs import Picture
from shapestream.common.lessons import Course, Progress
from shapestream.common.plane import Plane
from shapestream.common.templates import Census, DetectOptions
from shapestream.engine.catalog.templates import Learned, Measured
from shapestream.engine.templates.workbench import Workbench

T = TypeVar("T")


class TemplateFitter(Role):
    def __init__(self, call: bytes) -> None:
        super().__init__()
        (self._shards,) = unpack(call)
        self._bench = Workbench(self._fetch)
        self._given: dict[str, bytes] = {}

    def run(self, call: bytes) -> bytes:
        given, task, *arguments = unpack(call)
        self._given = given or self._given
        return pack(task(self._bench, *arguments))

    def learn(self, call: bytes) -> Iterator[bytes]:
        for step in self._bench.learn(*unpack(call)):
            yield pack(step)

    def _fetch(self, key: str) -> bytes:
        if data := self._given.get(key):
            return data
        for replica in _home(key, self._shards):
            with suppress(Unavailable):
                return value(replica.template.remote(key))
        raise Unavailable("no index shard holds the template")


class TemplatePool:
    def __init__(self, pool: ActorPool, load: Callable[[str], bytes]) -> None:
        self._shards, self._load = [replicas.actors for replicas in pool.shards], load
        self._team = pool.crew("template fitter", TemplateFitter, self._shards)

    def learn(self, course: Course) -> Iterator[Progress | Learned]:
        def steps(actor: Any) -> Iterator[Progress | Learned]:
            for step in streamed(actor.learn.remote(pack(course))):
                yield step
                if isinstance(step, Learned):
                    return

        return self._team.run(steps, load=THREADS_AN_ACTOR)  # frames are better off elsewhere

    def detect(self, keys: Sequence[str], picture: Picture, options: DetectOptions) -> Census:
        return self._run(keys, Workbench.detect, keys, picture, options)

    def survey(self, key: str, picture: Picture, plane: Plane | None) -> Measured:
        return self._run([key], Workbench.survey, key, picture, plane)

    def _run(self, keys: Sequence[str], *job: object) -> Any:
        with suppress(Unavailable):
            return self._team.call("run", pack({}, *job))
        # A template is new to its shard, or the shard is down: this frame brings it along.
        given = {key: self._load(key) for key in keys}
        for key, data in given.items():
            for replica in _home(key, self._shards):
                with suppress(Unavailable):
                    value(replica.hold_template.remote(key, data))
        return self._team.call("run", pack(given, *job))


def _home(key: str, shards: Sequence[T]) -> T:
    return shards[int(key, 16) % len(shards)]
