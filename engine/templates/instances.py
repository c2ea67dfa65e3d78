"""The instance set: deformed copies of the mean shape, among which a fit is looked up."""

from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.templates.silhouettes import Silhouettes, describe_polygons
from shapestream.engine.templates.warps import DEFORM_WEIGHT, ShapeModel

_BOUND = 3.0  # standard deviations


class Instances(NamedTuple):
    parameters: Array
    placements: Array
    """(n, 3, 3): the model's coordinates to the instance's own frame."""
    bitmaps: Array
    areas: Array
    """The number of bits set in each bitmap."""
    penalties: Array
    """The deformation's part of the fitting cost."""

    def poses(self, chosen: Array, regions: Silhouettes) -> Array:
        """(n, 2, 3): what lays each chosen instance on its region."""
        return regions.frames @ self.placements[chosen]


def sample_parameters(model: ShapeModel, count: int, rng: np.random.Generator) -> Array:
    """Deformations drawn from the prior, within its bounds."""
    deviations = rng.normal(size=(count, len(model.center))).clip(-_BOUND, _BOUND)
    return model.center + model.spread * deviations


def instantiate(model: ShapeModel, parameters: Array) -> tuple[Instances, Silhouettes]:
    shapes = describe_polygons(model.outlines(parameters))
    last_rows = np.broadcast_to((0.0, 0.0, 1.0), (len(parameters), 1, 3))
    instances = Instances(
        parameters,
        np.linalg.inv(np.concatenate([shapes.frames, last_rows], axis=1)),
        shapes.bitmaps,
        np.bitwise_count(shapes.bitmaps).sum(axis=1, dtype=float),
        DEFORM_WEIGHT * model.energy(parameters),
    )
    return instances, shapes
