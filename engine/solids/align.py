"""Point-to-plane ICP of a scan onto a model, by a turn, a scale and a shift."""

from typing import NamedTuple

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.implicit.nearest import nearest

_OUTLIER = 0.06
"""In the model's radii. Points farther off count no more than this."""

_MOST_RESCALING = 1.3
_CELL = 24  # points


class Alignment(NamedTuple):
    pose: Array
    """(3, 4): the scan's surface to the model's."""
    error: float
    """The root mean square gap, in the scan's radii, so that shrinking the scan gains nothing."""
    gaps: Array
    """(n, 3): from the model's surface to each point, in the same units."""


def align(scan: Array, model: Array, pose: Array, rounds: int) -> Alignment:
    """Refine a pose of (n, 3) points onto (m, 6) points and normals."""
    model = model.astype(np.float32)
    spacing = 5 / np.sqrt(len(model))
    first_scale = scale = scale_of(pose)
    for turn in range(rounds + 1):
        moved = scan @ pose[:, :3].T + pose[:, 3]
        met = model[nearest(model[:, :3], moved)]
        offsets, normals = moved - met[:, :3], met[:, 3:]
        gaps = np.einsum("ij,ij->i", offsets, normals)
        if turn == rounds:
            break
        # The gap is divided by the scale, which gives the last column its second term.
        growth = np.einsum("ij,ij->i", moved, normals) - gaps
        twist = (
            moved[:, [1, 2, 0]] * normals[:, [2, 0, 1]]
            - moved[:, [2, 0, 1]] * normals[:, [1, 2, 0]]
        )
        design = np.column_stack([twist, normals, growth])
        weighted = design.T / (1 + np.square(gaps / _OUTLIER))
        step = np.linalg.solve(weighted @ design + 1e-3 * len(scan) * np.eye(7), -weighted @ gaps)
        factor = min(
            max(np.exp(step[6]), first_scale / _MOST_RESCALING / scale),
            first_scale * _MOST_RESCALING / scale,
        )
        pose, scale = factor * cv2.Rodrigues(step[:3])[0] @ pose, factor * scale
        pose[:, 3] += step[3:6]
    # A point beyond the surface's edge may lie in its plane, but is no nearer for that.
    beyond = (np.linalg.norm(offsets, axis=1) - spacing > np.abs(gaps))[:, None]
    apart = np.where(beyond, offsets, gaps[:, None] * normals) / scale
    squares = np.square(apart).sum(axis=1).clip(max=(2 * _OUTLIER) ** 2)
    return Alignment(pose, float(np.sqrt(squares.mean())), apart)


def misfit(scan: Array, found: Alignment) -> float:
    """The gap that is left once noise is averaged out over small cells of the scan.

    It is a mean of fourth powers, so that a difference in one place is not lost among the rest.
    """
    cells = nearest(scan[: len(scan) // _CELL], scan)
    counts = np.bincount(cells)
    gaps = found.gaps.clip(-_OUTLIER, _OUTLIER)
    means = np.array([np.bincount(cells, axis) for axis in gaps.T]) / (counts + 2)
    return float(np.average(np.square(means).sum(axis=0) ** 2, weights=counts) ** 0.25)


def scale_of(pose: Array) -> float:
    return float(np.linalg.norm(pose[:3, :3]) / np.sqrt(3))


def coverage(scan: Array, model: Array, pose: Array) -> float:
    """The share of a model's points that have a point of the scan nearby."""
    moved, probes = scan @ pose[:, :3].T + pose[:, 3], model[:512, :3].astype(float)
    apart = np.linalg.norm(moved[nearest(moved, probes)] - probes, axis=1)
    return float(np.mean(apart < 6 / np.sqrt(len(scan))))
