"""The template-fitting actors.

A template, with its instance tree, is held by one index shard. An actor fetches it from there the
first time that a frame names its key, so frames carry keys alone.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2

from shapestream.actors.calls import Team, gather, pack, start, streamed, unpack
from shapestream.actors.sizes import THREADS_AN_ACTOR
from shapestream.common.errors import Unavailable
from shapestream.common.inputs import Picture
from shapestream.common.lessons import Course, Progress
from shapestream.common.plane import Plane
from shapestream.common.templates import Census, DetectOptions
from shapestream.engine.catalog.templates import Learned, Measured
from shapestream.engine.templates.workbench import Workbench


class TemplateFitter:
    def __init__(self, call: bytes) -> None:
        (shards,) = unpack(call)
        cv2.setNumThreads(1)
        self._bench = Workbench(lambda key: gather([_home(key, shards).template.remote(key)])[0])

    def run(self, call: bytes) -> bytes:
        task, *arguments = unpack(call)
        return pack(task(self._bench, *arguments))

    def learn(self, call: bytes) -> Iterator[bytes]:
        for step in self._bench.learn(*unpack(call)):
            yield pack(step)


class TemplatePool:
    def __init__(self, count: int, shards: Sequence[Any], load: Callable[[str], bytes]) -> None:
        self._team = Team(start(TemplateFitter, count, shards))
        self._shards, self._load = shards, load

    def learn(self, course: Course) -> Iterator[Progress | Learned]:
        with self._team.idlest(THREADS_AN_ACTOR) as actor:  # frames are better off elsewhere
            for step in streamed(actor.learn.remote(pack(course))):
                yield step
                if isinstance(step, Learned):
                    return

    def detect(self, keys: Sequence[str], picture: Picture, options: DetectOptions) -> Census:
        return self._run(keys, pack(Workbench.detect, keys, picture, options))

    def survey(self, key: str, picture: Picture, plane: Plane | None) -> Measured:
        return self._run([key], pack(Workbench.survey, key, picture, plane))

    def _run(self, keys: Sequence[str], call: bytes) -> Any:
        with self._team.idlest() as actor:
            try:
                return gather([actor.run.remote(call)])[0]
            except Unavailable:  # a template is new to its shard, or an actor was restarted
                gather(
                    [_home(k, self._shards).hold_template.remote(k, self._load(k)) for k in keys]
                )
                return gather([actor.run.remote(call)])[0]


def _home(key: str, shards: Sequence[Any]) -> Any:
    return shards[int(key, 16) % len(shards)]
