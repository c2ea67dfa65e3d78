"""Millimeters on the surface that the parts lie on."""

import math
from dataclasses import dataclass

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput


@dataclass(frozen=True, eq=False)
class Plane:
    """A (3, 3) homography from frame pixels to millimeters."""

    matrix: Array
    frame_size: tuple[int, int] | None = None
    """The width and height of the frames that it was calibrated for; None for any."""

    def __post_init__(self) -> None:
        matrix = self.matrix
        if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or np.linalg.det(matrix) == 0:
            raise BadInput("a plane needs an invertible 3x3 matrix of finite numbers")

    @classmethod
    def from_scale(cls, mm_per_pixel: float) -> "Plane":
        """The plane of a camera that looks straight down."""
        if not 0 < mm_per_pixel < math.inf:
            raise BadInput(f"the scale must be a positive number, not {mm_per_pixel}")
        return cls(np.diag([mm_per_pixel, mm_per_pixel, 1.0]))
