"""Users' own contours to a scene."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour
from shapestream.engine.kernel import kernel
from shapestream.engine.outlines.scene import (
    MAX_BLOBS,
    MAX_HOLES,
    oriented,
    signed_area,
)

MAX_POINTS = 1_000_000
MAX_CONTOURS = 1024
_LARGEST_COORDINATE = 1e12


@kernel
def ring_facts(ring: Array) -> tuple[float, float, float, float, float, float, float]:
    """Signed area, centroid, left, top, right and bottom."""
    area = x = y = u = v = 0.0
    left, top, right, bottom = ring[0, 0], ring[0, 1], ring[0, 0], ring[0, 1]
    for i in range(len(ring)):
        last_u, last_v, u, v = u, v, ring[i, 0] - ring[0, 0], ring[i, 1] - ring[0, 1]
        cross = last_u * v - u * last_v
        area, x, y = area + cross, x + cross * (last_u + u), y + cross * (last_v + v)
        left, right = min(left, ring[i, 0]), max(right, ring[i, 0])
        top, bottom = min(top, ring[i, 1]), max(bottom, ring[i, 1])
    x, y = ring[0, 0] + x / (3 * area), ring[0, 1] + y / (3 * area)
    return area / 2, x, y, left, top, right, bottom


def checked_points(points: Array, name: str) -> Array:
    """(n, 2) floats. OpenCV's (n, 1, 2) contours are taken too."""
    points = np.asarray(points, float)
    if points.ndim == 3 and points.shape[1] == 1:
        points = points[:, 0]
    if points.ndim != 2 or points.shape[1] != 2:
        raise BadInput(f"{name} must be a list of [x, y] points, not an array of {points.shape}")
    if not 3 <= len(points) <= MAX_POINTS:
        raise BadInput(f"{name} has {len(points)} points; it needs from 3 to {MAX_POINTS:,}")
    points = points if points.flags.carray else points.copy()
    area, _, _, left, top, right, bottom = ring_facts(points)
    if math.isnan(area) or not max(-left, -top, right, bottom) < _LARGEST_COORDINATE:
        raise BadInput(f"{name} holds NaN, infinity or a number past {_LARGEST_COORDINATE:g}")
    if left == right and top == bottom:
        raise BadInput(f"{name} has no length: its points are all the same")
    return points


def checked_contours(contours: Sequence[Contour]) -> list[Contour]:
    return [
        Contour(checked_points(contour.points, f"contour {place}"), contour.closed)
        for place, contour in enumerate(contours)
    ]


def check_totals(contours: Sequence[Contour]) -> None:
    if len(contours) > MAX_CONTOURS:
        raise BadInput(f"the frame has {len(contours)} contours; the limit is {MAX_CONTOURS}")
    if sum(len(contour.points) for contour in contours) > MAX_POINTS:
        raise BadInput(f"the frame has more than {MAX_POINTS:,} points")


def joined(contours: Sequence[Contour]) -> list[Contour]:
    """A fragment that starts where the one before it ends goes on with it, and may close it."""
    chains: list[list[Contour]] = []
    for contour in contours:
        last = chains[-1][-1] if chains else contour
        if chains and not (last.closed or contour.closed) and _meets(last.points, contour.points):
            chains[-1].append(contour)
        else:
            chains.append([contour])
    paths = [np.concatenate([contour.points for contour in chain]) for chain in chains]
    return [
        Contour(path, (len(chain) > 1 and _meets(path, path)) or chain[0].closed)
        for path, chain in zip(paths, chains, strict=True)
    ]


def _meets(first: Array, second: Array) -> bool:
    """Whether the gap is no more than a step, and small beside the two paths."""
    gap = math.dist(first[-1], second[0])
    step = max(math.dist(first[-2], first[-1]), math.dist(second[0], second[1]))
    return gap <= min(1.5 * step, 0.05 * (np.ptp(first, axis=0) + np.ptp(second, axis=0)).max())


def grouped(contours: Sequence[Contour]) -> tuple[list[list[Array]], int]:
    """Checked contours as blobs of rings, and which blob, if any, holds the open ones.

    Closed contours nest as solid, hole, solid. Nothing tells which fragments belong together, or
    on which side the solid is, so they make one blob, and each is walked along both of its sides.
    """
    closed = [contour.points for contour in contours if contour.closed]
    closed.sort(key=lambda ring: -abs(signed_area(ring)))
    solids: list[tuple[Array, list[Array]]] = []
    for ring in closed:
        for outline, holes in reversed(solids):
            if _encloses(outline, ring):
                if not any(_encloses(hole, ring) for hole in holes):
                    holes.append(ring)
                    break
                solids.append((ring, []))
                break
        else:
            solids.append((ring, []))
    if len(solids) > MAX_BLOBS:
        raise BadInput(f"the frame has {len(solids)} objects; the limit is {MAX_BLOBS}")
    blobs = [oriented(outline, holes[:MAX_HOLES]) for outline, holes in solids]
    fragments = [np.concatenate([c.points, c.points[-2:0:-1]]) for c in contours if not c.closed]
    return ([*blobs, fragments], len(blobs)) if fragments else (blobs, -1)


def _encloses(outer: Array, inner: Array) -> bool:
    """Whether a few points of the inner ring are all inside: overlapping rings are two objects."""
    polygon = (outer - outer[0]).astype(np.float32)
    probes = inner[:: len(inner) // 8 + 1] - outer[0]
    return all(cv2.pointPolygonTest(polygon, probe, False) > 0 for probe in probes.tolist())
