"""From groups of regions to specimens: whole outlines, visible pixels and measures."""

from collections.abc import Sequence

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.plane import Plane
from shapestream.common.templates import Specimen
from shapestream.engine.templates import warps
from shapestream.engine.templates.grouping import Grouping
from shapestream.engine.templates.roughness import roughness
from shapestream.engine.templates.template import Template
from shapestream.engine.templates.warps import Boundaries, ShapeModel

_ROUNDS = 4
_HIDDEN = 0.2  # how much a contact holds an outline back, against the background's 1
_SPINE = 17  # points
_MEASURES = ("area", "length", "width", "area_mm2", "length_mm", "width_mm")


def measure_groups(
    template: Template,
    grouping: Grouping,
    groups: Array,
    foreground: Array,
    gray: Array,
    plane: Plane | None,
) -> list[Specimen]:
    """`foreground` is at the working scale, and `gray` is the picture at its own."""
    if not len(groups):
        return []
    model, size = template.fitter.model, (gray.shape[1], gray.shape[0])
    boundaries = grouping.boundaries(np.column_stack([groups, groups]))
    fits = template.fitter.fit_lengthwise(boundaries)
    costs, parameters, poses = fits.costs, fits.parameters, fits.poses
    warps.refine(model, boundaries, parameters, poses, _ROUNDS, _HIDDEN)
    # The model supplies what is hidden; where the edge is seen, the outline moves onto it.
    misses = warps.refine(model, boundaries, parameters.copy(), poses.copy(), 1, _HIDDEN)
    misses = (np.roll(misses, 1, axis=1) + 2 * misses + np.roll(misses, -1, axis=1)) / 4
    bodies = model.outlines(parameters)
    bodies += misses[..., None] * warps.normals(bodies)

    zoom = np.divide(size, foreground.shape[::-1])
    poses = poses * zoom[:, None]
    poses[:, :, 2] += (zoom - 1) / 2
    lines = [
        points @ poses[:, :, :2].mT + poses[:, None, :, 2]
        for points in (bodies, *_axes(model, parameters, misses))
    ]
    columns = [_measures(*lines)]
    if plane is not None:
        columns.append(_measures(*(cv2.perspectiveTransform(p, plane.matrix) for p in lines)))
    measures = np.hstack(columns).tolist()
    ragged = roughness(gray, lines[0], columns[0][:, 0]).tolist()
    centers = _centroids(lines[0]).tolist()
    visible = _visible_rings(grouping.labels(groups), boundaries, foreground, size)
    cut = grouping.on_border(groups).tolist()
    return [
        Specimen(
            template.name,
            lines[0][i],
            visible[i],
            dict(zip(model.names, parameters[i].tolist(), strict=True)),
            float(costs[i]),
            tuple(centers[i]),
            roughness=ragged[i],
            on_border=cut[i],
            **dict(zip(_MEASURES, measures[i], strict=False)),
        )
        for i in range(len(groups))
    ]


def _axes(model: ShapeModel, parameters: Array, misses: Array) -> tuple[Array, Array]:
    """Each object's spine from tip to tip, and a line across it that is as long as it is wide."""
    straight = model._replace(turns=np.zeros_like(model.turns)).outlines(parameters)
    straight += misses[..., None] * warps.normals(straight)
    # Shear tilts a roundish body's long axis away from its spine.
    offsets = (straight - _centroids(straight)[:, None]) @ (1, 1j)
    tilts = np.angle((offsets**2 * np.abs(_fan(straight))).sum(axis=1, keepdims=True)) / 2
    upright = offsets * np.exp(-1j * tilts)
    length, width = (np.ptp(side, axis=1)[:, None] for side in (upright.real, upright.imag))
    angles = tilts + cv2.resize(parameters @ model.turns, (_SPINE - 1, len(parameters)))
    spines = np.pad(np.exp(1j * angles).cumsum(axis=1), ((0, 0), (1, 0))) * length / (_SPINE - 1)
    spines -= spines[:, [_SPINE // 2]]
    across = 1j * np.exp(1j * tilts) * width * (-0.5, 0.5)
    return np.dstack([spines.real, spines.imag]), np.dstack([across.real, across.imag])


def _measures(outlines: Array, spines: Array, across: Array) -> Array:
    """(n, 3): area, length and width."""
    lengths = [
        np.linalg.norm(np.diff(line, axis=1), axis=2).sum(axis=1) for line in (spines, across)
    ]
    return np.column_stack([np.abs(_fan(outlines).sum(axis=1)), *np.sort(lengths, axis=0)[::-1]])


def _fan(outlines: Array) -> Array:
    """The signed area of the triangle between each side and the origin."""
    after = np.roll(outlines, -1, axis=1)
    return (outlines[..., 0] * after[..., 1] - after[..., 0] * outlines[..., 1]) / 2


def _centroids(outlines: Array) -> Array:
    areas = _fan(outlines)[..., None]
    return (areas * (outlines + np.roll(outlines, -1, axis=1))).sum(axis=1) / (
        3 * areas.sum(axis=1)
    )


def _visible_rings(
    labels: Array, boundaries: Boundaries, foreground: Array, size: tuple[int, int]
) -> list[tuple[Array, ...]]:
    """Each group's pixels at full resolution, where the interpolated foreground crosses zero."""
    zoom = np.divide(size, labels.shape[::-1])
    corners, starts = boundaries.segments[:, :2], boundaries.starts[:-1]
    lows = (np.minimum.reduceat(corners, starts) - 0.5).clip(0).astype(int)
    highs = np.minimum(np.maximum.reduceat(corners, starts) + 1.5, labels.shape[::-1]).astype(int)
    origins = np.rint(lows * zoom).astype(int)
    extents = np.rint(highs * zoom).astype(int) - origins
    shifts = (origins + 0.5) / zoom - 0.5 - lows
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    rings = []
    for i, ((left, top), (right, bottom)) in enumerate(zip(lows, highs, strict=True)):
        strength = np.abs(foreground[top:bottom, left:right]).clip(0.1, 4)
        signed = np.where(labels[top:bottom, left:right] == i + 1, strength, -strength)
        matrix = np.array([[1 / zoom[0], 0, shifts[i, 0]], [0, 1 / zoom[1], shifts[i, 1]]])
        fine = cv2.warpAffine(signed, matrix, extents[i], None, flags, cv2.BORDER_REPLICATE)
        found, _ = cv2.findContours(
            (fine > 0).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=origins[i]
        )
        rings.append(tuple(ring[:, 0] for ring in found))
    return rings


def settle_rivals(
    rivals: Sequence[tuple[float, Specimen]], size: tuple[int, int]
) -> list[Specimen]:
    """Of specimens that claim the same pixels, keep the one of least cost. Order is kept."""
    claimed = np.zeros(size[::-1], bool)
    winners = []
    for i in sorted(range(len(rivals)), key=lambda i: rivals[i][0]):
        rings = rivals[i][1].visible
        left, top, width, height = cv2.boundingRect(np.vstack(rings))
        own = np.zeros((height, width), np.uint8)
        cv2.fillPoly(own, rings, 1, offset=(-left, -top))
        window = claimed[top : top + height, left : left + width]
        if window[own > 0].mean() < 0.3:
            window |= own > 0
            winners.append(i)
    return [rivals[i][1] for i in sorted(winners)]
