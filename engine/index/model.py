"""An enrolled shape in the compact form that verification reads."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.shapes import Shape
from shapestream.engine.index.symmetry import rotational_symmetries
from shapestream.engine.kernel import kernel
from shapestream.engine.outlines.contours import checked_points, ring_facts
from shapestream.engine.outlines.scene import MAX_HOLES, PINHOLE, Scene, resampled

REACH = 16_000
"""Model coordinates are 16-bit, and run from about -REACH to REACH."""

THINNING = 2
"""A model keeps every second point of its scene."""

RING_START, IN_PINHOLE = 256, 512
"""Flags that are added to a point's direction."""


class Facts(NamedTuple):
    x: float
    """The file's coordinates of the model's origin, the centroid of its outer ring."""
    y: float
    unit: float
    """File units per model unit."""
    y_sign: float
    """-1 if the file's y points up."""
    mm: float
    """Millimeters per model unit; 0 if not known."""
    step: float
    """Model units between points."""
    symmetry: int
    from_photo: int


FACTS = np.dtype(
    [(name, "f8" if kind is float else "i4") for name, kind in Facts.__annotations__.items()]
)


class Model(NamedTuple):
    id: str
    points: Array
    """(n, 3) int16: x, y, and the normal's direction in 256ths of a turn."""
    facts: Facts

    def rings(self) -> list[Array]:
        """The outer ring, then the holes, each (n, 2)."""
        starts = [*(self.points[:, 2] & RING_START).nonzero()[0].tolist(), len(self.points)]
        return [self.points[start:end, :2] for start, end in pairwise(starts)]

    def from_file(self) -> Array:
        """(3, 3): the enrolled file's coordinates to the model's."""
        x, y, unit, y_sign, *_ = self.facts
        across, down = 1 / unit, y_sign / unit
        return np.array([[across, 0, -x * across], [0, down, -y * down], [0, 0, 1]])


class Models(NamedTuple):
    """Many models in flat arrays."""

    points: Array
    starts: Array
    facts: Array


def check_shape(shape: Shape) -> None:
    """Raise BadInput unless the shape can be enrolled."""
    if len(shape.holes) > MAX_HOLES:
        raise BadInput(f"the shape has {len(shape.holes)} holes; the limit is {MAX_HOLES}")
    boxes = []
    for name, ring in [("the outline", shape.outline), *(("a hole", h) for h in shape.holes)]:
        area, _, _, *box = ring_facts(checked_points(ring, name))
        if abs(area) <= 1e-4 * max(box[2] - box[0], box[3] - box[1]) ** 2:
            raise BadInput(
                f"{name} encloses no area: its points lie on a line, or it crosses itself"
            )
        boxes.append(box)
    if shape.holes:
        (low, high), *holes = np.reshape(boxes, (-1, 2, 2))
        slack = 0.01 * (high - low)
        if any((hole < low - slack).any() or (hole > high + slack).any() for hole in holes):
            raise BadInput("a hole lies outside the outline")
    if shape.mm_per_unit is not None and not 0 < shape.mm_per_unit < math.inf:
        raise BadInput(f"millimeters per unit must be a positive number, not {shape.mm_per_unit}")


def models_of(shapes: Sequence[Shape]) -> tuple[Models, Scene]:
    """Checked shapes' models, and the same outlines as a scene to take patches from."""
    rings = [ring for shape in shapes for ring in (shape.outline, *shape.holes)]
    starts = np.cumsum([0, *map(len, rings)], dtype=np.int32)
    blobs = np.cumsum([0, *(1 + len(shape.holes) for shape in shapes)], dtype=np.int32)
    facts = np.zeros(len(shapes), FACTS)
    facts["y_sign"] = [-1 if shape.y_up else 1 for shape in shapes]
    facts["from_photo"] = [shape.from_photo for shape in shapes]
    points = _normalize(np.concatenate([np.empty((0, 2)), *rings]), starts, blobs, facts)
    scene = resampled(points, starts, blobs)
    facts["mm"] = facts["unit"] * [shape.mm_per_unit or 0 for shape in shapes]
    facts["step"] = THINNING * scene.lengths[scene.starts[blobs[:-1]]]
    facts["symmetry"] = rotational_symmetries(scene.points, scene.starts, blobs, scene.sizes)
    return Models(*_quantize(scene.points, scene.starts, blobs), facts), scene


def model_of(shape: Shape) -> Model:
    models, _ = models_of([shape])
    return Model(shape.id, models.points, Facts(*models.facts.item(0)))


@kernel
def _normalize(points: Array, starts: Array, blobs: Array, facts: Array) -> Array:
    """Center and scale each shape, and orient its rings. Notes how in `facts`."""
    result = np.ones((len(points), 3), np.float32)
    for blob in range(len(facts)):
        fact = facts[blob]
        for ring in range(blobs[blob], blobs[blob + 1]):
            first, end, outer = starts[ring], starts[ring + 1], ring == blobs[blob]
            area, x, y, left, top, right, bottom = ring_facts(points[first:end])
            if outer:
                fact.x, fact.y = x, y
                fact.unit = max(x - left, right - x, y - top, bottom - y) / REACH
            forward = (area * fact.y_sign > 0) == outer
            for i in range(first, end):
                source = i if forward else first + end - 1 - i
                result[i, 0] = (points[source, 0] - fact.x) / fact.unit
                result[i, 1] = (points[source, 1] - fact.y) / fact.unit * fact.y_sign
    return result


@kernel
def _quantize(points: Array, starts: Array, blobs: Array) -> tuple[Array, Array]:
    result, firsts, count = np.empty((len(points), 3), np.int16), np.zeros(len(blobs), np.int64), 0
    for blob in range(len(blobs) - 1):
        for ring in range(blobs[blob], blobs[blob + 1]):
            first, end = starts[ring], starts[ring + 1]
            for i in range(first, end, THINNING if end - first >= 12 * THINNING else 1):
                turn = int(math.atan2(points[i, 3], points[i, 2]) * (128 / math.pi) + 256.5) & 255
                result[count, 0], result[count, 1] = np.rint(points[i, 0]), np.rint(points[i, 1])
                result[count, 2] = (
                    turn + RING_START * (i == first) + IN_PINHOLE * (end - first < PINHOLE)
                )
                count += 1
        firsts[blob + 1] = count
    return result[:count], firsts
