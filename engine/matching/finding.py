"""What a search concludes about one object."""

from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.matching.decide import TIED, Verdict
from shapestream.engine.outlines.view import View, mapped


class Finding(NamedTuple):
    """One object: a verdict, and the blob that it is about."""

    view: View
    blob: int
    verdict: Verdict
    searched: bool = True
    """False if it was only followed from an earlier frame, or its search was cut short."""

    def rings(self) -> list[Array]:
        """In frame pixels: the whole of a named part, or what is left unexplained of an unknown."""
        view, verdict, scene = self.view, self.verdict, self.view.scene
        if not verdict.doubt:
            match = verdict.ranked[0]
            pose = view.to_frame.dot(match.pose)
            return [mapped(pose, ring) for ring in match.model.rings()]
        rings = scene.rings(self.blob)
        if verdict.doubt == TIED:
            own = verdict.ranked[0].seen | (verdict.explained > 0.7)
        else:
            own = scene.lengths[scene.span(self.blob)] > 0
        own = own[: len(rings[0])]
        if 2 < np.count_nonzero(own) < len(own):
            rings = [rings[0][own]]
        return [mapped(view.to_frame, ring) for ring in rings]
