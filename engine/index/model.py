"""An enrolled shape in the compact form that verification reads."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.shapes import Shape
from shapestream.engine.index.symmetry import rotational_symmetry
from shapestream.engine.outlines.contours import checked_points
from shapestream.engine.outlines.scene import MAX_HOLES, Scene, oriented, scene_of, signed_area

REACH = 16_000
"""Model coordinates are 16-bit, and run from about -REACH to REACH."""

RING_START = 256
"""Added to the direction of each ring's first point."""

FACTS = np.dtype(
    [
        ("x", "f8"),  # the file's coordinates of the model's origin, the centroid of its outer ring
        ("y", "f8"),
        ("unit", "f8"),  # file units per model unit
        ("y_sign", "f8"),  # -1 if the file's y points up
        ("mm", "f8"),  # millimeters per model unit; 0 if not known
        ("step", "f8"),  # model units between points
        ("symmetry", "i8"),
    ]
)


class Model(NamedTuple):
    id: str
    points: Array
    """(n, 3) int16: x, y, and the normal's direction in 256ths of a turn."""
    facts: np.void

    def rings(self) -> list[Array]:
        """The outer ring, then the holes, each (n, 2)."""
        starts = [*np.flatnonzero(self.points[:, 2] >= RING_START).tolist(), len(self.points)]
        return [self.points[start:end, :2] for start, end in pairwise(starts)]

    def from_file(self) -> Array:
        """(3, 3): the enrolled file's coordinates to the model's."""
        x, y, unit, y_sign, *_ = self.facts.item()
        across, down = 1 / unit, y_sign / unit
        return np.array([[across, 0, -x * across], [0, down, -y * down], [0, 0, 1]])


def check_shape(shape: Shape) -> None:
    """Raise BadInput unless the shape can be enrolled."""
    if len(shape.holes) > MAX_HOLES:
        raise BadInput(f"the shape has {len(shape.holes)} holes; the limit is {MAX_HOLES}")
    for name, ring in [("the outline", shape.outline), *(("a hole", h) for h in shape.holes)]:
        points = checked_points(ring, name)
        if abs(signed_area(points)) <= 1e-4 * np.ptp(points, axis=0).max() ** 2:
            raise BadInput(
                f"{name} encloses no area: its points lie on a line, or it crosses itself"
            )
    low, high = np.min(shape.outline, axis=0), np.max(shape.outline, axis=0)
    slack = 0.01 * (high - low)
    if any((hole < low - slack).any() or (hole > high + slack).any() for hole in shape.holes):
        raise BadInput("a hole lies outside the outline")
    if shape.mm_per_unit is not None and not 0 < shape.mm_per_unit < math.inf:
        raise BadInput(f"millimeters per unit must be a positive number, not {shape.mm_per_unit}")


def model_of(shape: Shape) -> tuple[Model, Scene]:
    """A checked shape's model, and the same outline as a scene to take patches from."""
    outline = np.asarray(shape.outline, float)
    origin = _centroid(outline)
    unit, y_sign = np.abs(outline - origin).max() / REACH, -1.0 if shape.y_up else 1.0
    outer, *holes = [
        (ring - origin) * (1 / unit, y_sign / unit) for ring in (outline, *shape.holes)
    ]
    scene = scene_of([oriented(outer, holes)])

    points = np.empty((len(scene.points), 3), np.int16)
    points[:, :2] = np.rint(scene.points[:, :2])
    points[:, 2] = np.rint(np.arctan2(scene.points[:, 3], scene.points[:, 2]) * (128 / np.pi)) % 256
    points[scene.starts[:-1], 2] += RING_START
    symmetry = rotational_symmetry(scene.points, scene.starts[1], scene.sizes[0])
    mm = unit * (shape.mm_per_unit or 0)
    facts = np.array([(*origin, unit, y_sign, mm, scene.lengths[0], symmetry)], FACTS)[0]
    return Model(shape.id, points, facts), scene


def _centroid(ring: Array) -> Array:
    here = ring - ring[0]
    cross = here[:-1, 0] * here[1:, 1] - here[1:, 0] * here[:-1, 1]
    return ring[0] + cross @ (here[:-1] + here[1:]) / (3 * cross.sum())
