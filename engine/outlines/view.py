"""A frame to a view: its scene, and how the scene's coordinates relate to the frame's."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour
from shapestream.common.plane import Plane
from shapestream.engine.outlines.background import Ground
from shapestream.engine.outlines.contours import grouped
from shapestream.engine.outlines.scene import Scene, scene_of, traced_scene
from shapestream.engine.outlines.trace import trace_rings

WORKING_SIDE = 2048
"""Larger pictures are reduced by a whole factor until they fit."""

_EVERYWHERE = np.array([-math.inf, -math.inf, math.inf, math.inf])


class View(NamedTuple):
    scene: Scene
    to_frame: Array
    """(3, 3): scene coordinates, whose unit is about a working pixel, to frame pixels."""
    bounds: Array
    """The frame's left, top, right and bottom, in the scene."""
    pixels_per_mm: float = 0.0
    """Given a plane, the scene is seen square on, at this scale."""
    rough: bool = False
    """Whether shadow and glare may have moved the outlines, so that a looser fit is forgiven."""


def mapped(matrix: Array, points: Array) -> Array:
    """(n, 2) points under a (3, 3) homography."""
    return cv2.perspectiveTransform(np.asarray(points, float)[None], matrix)[0]


def reduced(pixels: Array, side: int) -> tuple[Array, Array]:
    """The picture, no longer than `side`, and the (3, 3) map from its pixels to the original's."""
    factor = math.ceil(max(pixels.shape[:2]) / side)
    factor = min(factor, *pixels.shape[:2])
    if factor > 1:
        height, width = pixels.shape[0] // factor, pixels.shape[1] // factor
        whole = pixels[: height * factor, : width * factor]
        pixels = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
        pixels = pixels.reshape(height, width, -1)
    half = (factor - 1) / 2
    return pixels, np.array([[factor, 0, half], [0, factor, half], [0, 0, 1.0]])


def traced(pixels: Array, ground: Ground) -> tuple[Array, Array]:
    """The raw rings of a picture, as `trace_rings` gives them."""
    return trace_rings(pixels, ground.cells, ground.shift, min(max(max(pixels.shape) // 160, 1), 4))


def picture_view(
    rings: tuple[Array, Array], pixels: Array, to_frame: Array, plane: Plane | None
) -> View:
    """The raw rings of a picture whose pixels `to_frame` takes to the frame's."""
    height, width = pixels.shape[:2]
    points, starts = rings
    smallest = max(40.0, 1e-4 * height * width)
    bounds = np.array([-0.5, -0.5, width - 0.5, height - 0.5])
    if plane is None:
        return View(traced_scene(points, starts, smallest), to_frame, bounds)
    corners = bounds[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    square_on, pixels_per_mm = _squared_up(plane.matrix @ to_frame, corners)
    if len(points):
        points[:, :2] = mapped(square_on, points[:, :2])
    corners = mapped(square_on, corners)
    bounds = np.concatenate([corners.min(axis=0), corners.max(axis=0)])
    scene = traced_scene(points, starts, smallest)
    return View(scene, to_frame @ np.linalg.inv(square_on), bounds, pixels_per_mm)


def contour_view(contours: Sequence[Contour], plane: Plane | None) -> View:
    """Checked contours. They are moved near the origin, and rescaled if clearly not in pixels."""
    blobs, fragments = grouped(contours)
    if not blobs:
        return View(scene_of([]), np.eye(3), _EVERYWHERE)
    points = np.concatenate([contour.points for contour in contours])
    low, extent = points.min(axis=0), np.ptp(points, axis=0).max()
    scale = 1.0 if 20 <= extent <= 1e5 else 500 / extent
    to_scene = np.array([[scale, 0, -scale * low[0]], [0, scale, -scale * low[1]], [0, 0, 1]])
    pixels_per_mm = 0.0
    if plane is not None:
        to_mm = plane.matrix @ np.linalg.inv(to_scene)
        square_on, pixels_per_mm = _squared_up(to_mm, mapped(to_scene, points))
        to_scene = square_on @ to_scene
    scene = scene_of([[mapped(to_scene, ring) for ring in blob] for blob in blobs], fragments)
    return View(scene, np.linalg.inv(to_scene), _EVERYWHERE, pixels_per_mm)


def linear_part(matrix: Array, point: Array) -> Array:
    """(2, 2): the derivative of a homography at a point."""
    x, y, w = matrix @ (*point, 1)
    return (matrix[:2, :2] - np.outer((x / w, y / w), matrix[2, :2])) / w


def _squared_up(to_mm: Array, points: Array) -> tuple[Array, float]:
    """A map that takes out the plane's perspective but keeps the size and hand of these points."""
    depths = points @ to_mm[2, :2] + to_mm[2, 2]
    if depths.min() * depths.max() <= 0:
        raise BadInput("the frame reaches past the horizon of the calibrated plane")
    middle = points.mean(axis=0)
    area = np.linalg.det(linear_part(to_mm, middle))
    scale, (x, y) = 1 / math.sqrt(abs(area)), mapped(to_mm, middle[None])[0]
    down = math.copysign(scale, area)
    centered = np.array([[scale, 0, -scale * x], [0, down, -down * y], [0, 0, 1]]) @ to_mm
    return centered, scale
