"""A recognizer with no store, and shapes and scenes to try it on."""

import cv2
import numpy as np
from shapely import Point, Polygon

from shapestream.cli.demo.scene import moved, photograph
from shapestream.common.inputs import RecognizeOptions
from shapestream.common.shapes import Shape
from shapestream.engine.index.segment import Segment
from shapestream.engine.index.shard import Shard
from shapestream.engine.stages import LocalStages
from shapestream.engine.stream import Stream

SIZE = (480, 400)


class Studio:
    def __init__(self, shapes, shards=1):
        numbered = list(enumerate(shapes))
        homes = (numbered[home::shards] for home in range(shards))
        self.stages = LocalStages(*(Shard.of(Segment.build(home)) for home in homes))

    def results(self, frames, **options):
        stream = Stream(RecognizeOptions(**options))
        return [result for frame in frames for result in stream.recognize(frame, self.stages)]

    def answers(self, frames, **options):
        return [result for result in self.results(frames, **options) if result.final]

    def objects(self, frame, **options):
        [answer] = self.answers([frame], **options)
        assert answer.error is None
        return answer.objects

    def names(self, frame, **options):
        return sorted(found.id or "?" for found in self.objects(frame, **options))


def shot(*placed, size=SIZE, seed=0):
    return photograph(placed, size, seed)


def coverage(*placed, size=SIZE):
    """(h, w, 1): how much of each pixel the parts cover."""
    fine = np.zeros((4 * size[1], 4 * size[0]), np.uint8)
    for shape, pose in placed:
        rings = [(moved(ring, pose) + 0.5) * 4 - 0.5 for ring in (shape.outline, *shape.holes)]
        cv2.fillPoly(fine, [np.rint(ring).astype(np.int32) for ring in rings], 255)
    return cv2.resize(fine, size, interpolation=cv2.INTER_AREA)[..., None] / 255


def polygon(name, geometry):
    geometry = Polygon(geometry)
    holes = tuple(np.array(ring.coords) for ring in geometry.interiors)
    return Shape(name, np.array(geometry.exterior.coords), holes)


def disc(radius, x=0, y=0):
    return Point(x, y).buffer(radius, quad_segs=64)


def blot(seed):
    """A random part some 200 units across, with lobes and corners."""
    rng = np.random.default_rng(seed)
    turn = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    waves = sum(rng.normal(0, 22 / k) * np.cos(k * turn + rng.uniform(0, 7)) for k in range(2, 9))
    radius = np.maximum(75 + waves + 14 * np.abs(np.sin(2.5 * turn + rng.uniform(0, 7))), 20)
    return Shape(f"blot-{seed}", radius[:, None] * np.column_stack([np.cos(turn), np.sin(turn)]))


def outline_error(found, shape, pose):
    """The largest distance in pixels between the true outline and the one that the matrix gives."""
    truth, reported = (Polygon(moved(shape.outline, m)) for m in (pose, found.pose.matrix))
    return truth.exterior.hausdorff_distance(reported.exterior)
