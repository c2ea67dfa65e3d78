"""Fitting the shape to regions: look an instance up in the tree, lay it on, and refine it."""

from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.templates import silhouettes, warps
from shapestream.engine.templates.instances import Instances
from shapestream.engine.templates.silhouettes import Silhouettes
from shapestream.engine.templates.tree import Tree, search, search_thoroughly
from shapestream.engine.templates.warps import Boundaries, ShapeModel

_QUARTER_TURN = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
_ABOUT_AS_WELL = 0.03  # in E_area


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

    def fit(self, boundaries: Boundaries, rounds: int = 2, thorough: bool = False) -> Fits:
        """The best deformation and pose for each region, after `rounds` of refinement."""
        regions = silhouettes.describe(boundaries.segments, boundaries.starts)
        chosen = (search_thoroughly if thorough else search)(
            self.tree, self.instances, regions
        ).instances
        parameters, poses = self.instances.parameters[chosen], self.instances.poses(chosen, regions)
        return self._refined(boundaries, regions, parameters, poses, rounds)

    def fit_lengthwise(self, boundaries: Boundaries) -> Fits:
        """The fit to report: the spine runs along the longer side where that fits about as well.

        An oval squeezed past round is a stretched one, turned. Equal shapes need equal parameters.
        """
        fits = self.fit(boundaries, thorough=True)
        length, width = np.ptp(self.model.outline, axis=0)
        aspects = np.log(length / width) + fits.parameters[:, 0]
        if aspects.min() >= 0:
            return fits
        parameters = np.tile(self.model.center, (len(aspects), 1))
        parameters[:, 0] = fits.parameters[:, 0] - 2 * aspects
        regions = silhouettes.describe(boundaries.segments, boundaries.starts)
        turned = self._refined(boundaries, regions, parameters, fits.poses @ _QUARTER_TURN, 3)
        better = (aspects < 0) & (turned.area_costs < fits.area_costs + _ABOUT_AS_WELL)
        for own, other in zip(fits, turned, strict=True):
            own[better] = other[better]
        return fits

    def _refined(
        self,
        boundaries: Boundaries,
        regions: Silhouettes,
        parameters: Array,
        poses: Array,
        rounds: int,
    ) -> Fits:
        warps.refine(self.model, boundaries, parameters, poses, rounds)
        area_costs = silhouettes.area_costs(regions, self.model.outlines(parameters, poses))
        return Fits(parameters, poses, area_costs, self.model.energy(parameters))
