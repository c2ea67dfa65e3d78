"""Pictures of fits and patches, as BGR pixels. Curves are drawn with y down, unless `y_up`."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.polynomials import Fit, Patch
from shapestream.engine.implicit.zero_sets import zero_curves, zero_surface

_COLORS = [(180, 100, 20), (20, 110, 230), (60, 150, 30), (150, 60, 160)]
_GRAY = (185, 185, 185)
_SHIFT = 4
_MOST_DOTS = 3000
_OBLIQUE = cv2.Rodrigues(np.array([0.35, -0.6, -0.1]))[0] * np.array([[1], [-1], [1]])
"""A view of space from a little above and aside, with y up. Its third row faces the viewer."""


def plot_fits(*fits: Fit, y_up: bool = False, side: int = 720) -> Array:
    """Each fit's points and zero set, in a color of its own."""
    if not fits or len({fit.polynomial.dimension for fit in fits}) > 1:
        raise BadInput("a plot needs one or more fits, all curves or all surfaces")
    canvas = _Canvas(np.concatenate([fit.points for fit in fits]), side, y_up)
    for place, fit in enumerate(fits):
        canvas.fit(fit, _COLORS[place % len(_COLORS)])
    return canvas.pixels


def plot_patches(patches: Sequence[Patch], points: Array, *, y_up: bool = False) -> Array:
    """A panel for each patch, over all of the data's points in gray. A ring marks its start."""
    if not patches:
        raise BadInput("there is no patch to draw")
    columns = math.ceil(math.sqrt(len(patches)))
    side = min(max(1200 // columns, 120), 600)
    sheet = np.full((math.ceil(len(patches) / columns) * side, columns * side, 3), 255, np.uint8)
    for place, patch in enumerate(patches):
        canvas = _Canvas(np.asarray(points, float), side, y_up)
        canvas.dots(points, _GRAY)
        canvas.fit(patch.fit, _COLORS[0])
        canvas.dots(patch.fit.points[:1], _COLORS[1], 5, 2)
        row, column = divmod(place, columns)
        sheet[row * side :, column * side :][:side, :side] = canvas.pixels
    return sheet


class _Canvas:
    def __init__(self, points: Array, side: int, y_up: bool) -> None:
        if not 32 <= side <= 8000:
            raise BadInput(f"a plot's side must be from 32 to 8000 pixels, not {side}")
        self.pixels = np.full((side, side, 3), 255, np.uint8)
        self._view = _OBLIQUE if points.shape[1] == 3 else np.diag([1, -1 if y_up else 1])
        flat = points @ self._view[:2].T
        self._middle = (flat.min(axis=0) + flat.max(axis=0)) / 2
        self._scale = 0.85 * side / np.ptp(flat, axis=0).max()

    def dots(self, points: Array, color: Sequence[float], radius: int = 1, line: int = -1) -> None:
        for center in self._fixed(points[:: len(points) // _MOST_DOTS + 1]).tolist():
            cv2.circle(self.pixels, center, radius << _SHIFT, color, line, cv2.LINE_AA, _SHIFT)

    def fit(self, fit: Fit, color: Sequence[int]) -> None:
        self.dots(fit.points, [(value + 255) / 2 for value in color])
        if fit.polynomial.dimension == 2:
            for curve in zero_curves(fit.polynomial, fit.points):
                line = [self._fixed(curve.points)]
                cv2.polylines(self.pixels, line, curve.closed, color, 2, cv2.LINE_AA, _SHIFT)
            return
        mesh = zero_surface(fit.polynomial, fit.points, 48 if fit.polynomial.degree < 8 else 96)
        seen = mesh.vertices[mesh.faces] @ self._view.T
        normals = np.cross(seen[:, 1] - seen[:, 0], seen[:, 2] - seen[:, 0])
        light = np.abs(normals[:, 2]) / np.linalg.norm(normals, axis=1).clip(1e-300)
        shades = np.outer(0.35 + 0.65 * light, np.add(color, 70).clip(max=255)).tolist()
        triangles = self._fixed(mesh.vertices)[mesh.faces]
        for face in np.argsort(seen[:, :, 2].sum(axis=1)).tolist():
            cv2.fillConvexPoly(self.pixels, triangles[face], shades[face], cv2.LINE_8, _SHIFT)

    def _fixed(self, points: Array) -> Array:
        flat = (points @ self._view[:2].T - self._middle) * self._scale + len(self.pixels) / 2
        return np.rint(flat * (1 << _SHIFT)).astype(np.int32)
