"""What detection with deformable templates takes and returns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.plane import Plane

MAX_RIVALS = 16
"""How many templates may compete in one picture."""


@dataclass(frozen=True)
class TemplateEntry:
    """A stored template."""

    name: str
    parameters: tuple[str, ...]
    examples: int
    """How many objects it was learned from."""
    has_appearance: bool
    """False for a template from an outline, which finds objects by contrast."""
    populations: int = 0
    """How many pictures' populations it has stored."""


@dataclass(frozen=True)
class DetectOptions:
    templates: tuple[str, ...]
    plane: Plane | None = None
    labelled: bool = False
    """The frames are label masks, whose objects are only to be fitted and measured."""


@dataclass(frozen=True, eq=False)
class Specimen:
    """One object, fitted by a template. Measures are in pixels unless their names say otherwise."""

    template: str
    outline: Array
    """(n, 2): the whole object's, including what lies under a neighbor or beyond the border."""
    visible: tuple[Array, ...]
    """int32 rings through the outermost pixels that show the object. An inner ring is a hole."""
    parameters: Mapping[str, float]
    """The deformation: stretch, shear, bend, taper, and any learned mode1, mode2, ..."""
    cost: float
    """1 for a perfect fit by the mean shape. It grows with misfit and with deformation."""
    center: tuple[float, float]
    area: float
    length: float
    """Along the spine, however that curves."""
    width: float
    """At the widest, across the spine."""
    roughness: float
    """The mean distance of the edge from its own smoothed course, over the root of the area."""
    on_border: bool
    """Whether the picture's border cuts it, so that its measures are partly guessed."""
    area_mm2: float | None = None
    length_mm: float | None = None
    width_mm: float | None = None

    @property
    def sizes(self) -> tuple[float, float, float]:
        """Area, length and width: in mm if those are known, and else in pixels."""
        return (
            self.area_mm2 or self.area,
            self.length_mm or self.length,
            self.width_mm or self.width,
        )


@dataclass(frozen=True, eq=False)
class Census:
    """The objects of one picture."""

    objects: tuple[Specimen, ...] = ()
    size: tuple[int, int] = (0, 0)
    """The picture's width and height."""
    frame: int = 0
    """The frame's place in its stream, from 0."""
    error: str | None = None
    """Why this frame could not be used. The stream goes on."""
    dropped: int = 0
    """How many frames a live source has skipped so far."""


def label_image(census: Census) -> Array:
    """uint16 pixels: 0 for background, and i + 1 where object i is visible."""
    import cv2  # slow to import, and most clients never paint

    if len(census.objects) > np.iinfo(np.uint16).max:
        raise BadInput(f"{len(census.objects):,} objects are too many for a 16-bit label image")
    labels = np.zeros(census.size[::-1], np.uint16)
    for label, specimen in enumerate(census.objects, 1):
        cv2.fillPoly(labels, [np.asarray(ring, np.int32) for ring in specimen.visible], label)
    return labels
