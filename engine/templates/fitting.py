"""Fitting the shape to regions: look an instance up in the tree, lay it on, and refine it."""

from typing import NamedTuple

from shapestream.common.arrays import Array
from shapestream.engine.templates import silhouettes, warps
from shapestream.engine.templates.instances import Instances
from shapestream.engine.templates.tree import Tree, search
from shapestream.engine.templates.warps import Boundaries, ShapeModel


class Fits(NamedTuple):
    parameters: Array
    poses: Array
    """(n, 2, 3): similarities, which may mirror, from the model to the regions' coordinates."""
    area_costs: Array
    deform_costs: Array

    @property
    def costs(self) -> Array:
        return self.area_costs + warps.DEFORM_WEIGHT * self.deform_costs


class Fitter(NamedTuple):
    model: ShapeModel
    tree: Tree
    instances: Instances

    def fit(self, boundaries: Boundaries, rounds: int = 2) -> Fits:
        """The best deformation and pose for each region, after `rounds` of refinement."""
        regions = silhouettes.describe(boundaries.segments, boundaries.starts)
        chosen = search(self.tree, self.instances, regions).instances
        parameters, poses = self.instances.parameters[chosen], self.instances.poses(chosen, regions)
        warps.refine(self.model, boundaries, parameters, poses, rounds)
        area_costs = silhouettes.area_costs(regions, self.model.outlines(parameters, poses))
        return Fits(parameters, poses, area_costs, self.model.energy(parameters))
