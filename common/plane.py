"""Millimeters on the surface that the parts lie on."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput

_FORMAT, _VERSION = "shapestream-plane", 1
_MAX_FILE_BYTES = 1 << 16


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
        size = self.frame_size
        if size is not None and not (len(size) == 2 and all(side >= 1 for side in size)):
            raise BadInput("a plane's frame size must be a positive width and height")

    def check_frame(self, width: int, height: int) -> None:
        """Refuse a frame of another size than the one calibrated for."""
        if self.frame_size not in (None, (width, height)):
            wanted = "x".join(map(str, self.frame_size))
            raise BadInput(f"the plane is for frames of {wanted}, not {width}x{height}")

    @classmethod
    def from_scale(cls, mm_per_pixel: float) -> "Plane":
        """The plane of a camera that looks straight down."""
        if not 0 < mm_per_pixel < math.inf:
            raise BadInput(f"the scale must be a positive number, not {mm_per_pixel}")
        return cls(np.diag([mm_per_pixel, mm_per_pixel, 1.0]))

    @classmethod
    def load(cls, path: str | Path) -> "Plane":
        """Read a file that `save` wrote."""
        try:
            with Path(path).open("rb") as file:
                saved = json.loads(file.read(_MAX_FILE_BYTES))
            if saved["format"] != _FORMAT:
                raise ValueError("another format")
            if saved["version"] > _VERSION:
                raise BadInput("it was written by a newer Shapestream")
            size = saved["frame_size"]
            if size is not None:
                width, height = size
                size = (int(width), int(height))
            return cls(np.array(saved["matrix"], float), size)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}") from error
        except BadInput as error:
            raise BadInput(f"cannot use {path}: {error}") from None
        except json.JSONDecodeError as error:
            raise BadInput(f"{path} is not JSON: {error}") from error
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise BadInput(f"{path} is not a plane from `shapestream calibrate`") from error

    def save(self, path: str | Path) -> None:
        """Write the plane as JSON."""
        saved = {
            "format": _FORMAT,
            "version": _VERSION,
            "matrix": self.matrix.tolist(),
            "frame_size": self.frame_size and [int(side) for side in self.frame_size],
        }
        try:
            Path(path).write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror}") from error
