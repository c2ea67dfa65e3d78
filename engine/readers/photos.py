"""A picture to the shapes that it shows."""

import math
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Picture, ReadOptions
from shapestream.common.plane import Plane
from shapestream.common.shapes import Shape
from shapestream.engine.outlines.readings import PLAIN, Readings
from shapestream.engine.outlines.scene import nested_rings, signed_area
from shapestream.engine.outlines.view import linear_part, mapped

Blob = list[Array]
"""Its outer ring, then its holes, in the file's pixels. A third column is 0 along the border."""

_SPECK = 0.05  # of the largest object's area


def read_photo(stem: str, data: Picture, options: ReadOptions) -> list[Shape]:
    readings = Readings(data, options.plane)
    blobs = _take(readings, PLAIN).blobs if readings.ground.flat else _careful_blobs(readings)
    if not blobs:
        raise BadInput("no object stands out from the background")
    if options.several:
        blobs = [blob for blob in blobs if blob[0][:, 2].all()] or blobs
    # A drawn silhouette may be cropped to its very edges. A photo that is has lost some of them.
    if (readings.ground.noisy or len(blobs) > 1) and all(b[0][:, 2].mean() < 0.95 for b in blobs):
        raise BadInput("the picture's edge cuts the object; leave background all around it")
    if len(blobs) > 1 and not options.several:
        raise BadInput(
            f"the picture shows {len(blobs)} objects; crop it to one, or enroll with --several"
        )
    names = [f"{stem}-{place + 1}" for place in range(len(blobs))] if len(blobs) > 1 else [stem]
    shapes = (_shape(name, blob, options.plane) for name, blob in zip(names, blobs, strict=True))
    return [replace(shape, from_photo=not readings.ground.flat) for shape in shapes]


class _Taken(NamedTuple):
    blobs: list[Blob]
    raggedness: float = math.inf
    sharpness: float = 1.0


def _take(readings: Readings, reading: int) -> _Taken:
    rings, pixels, to_file = readings.rings(reading)
    blobs = nested_rings(*rings, 20.0)
    if not blobs:
        return _Taken([])
    least = _SPECK * signed_area(blobs[0][0])
    blobs = [blob for blob in blobs if signed_area(blob[0]) > least]
    outers = [blob[0][:, :2].copy() for blob in blobs]
    length = sum(cv2.arcLength(ring, True) for ring in outers)
    sharpness = _sharpness(pixels, outers[0])
    # Glare fades into a part, where a hole has an edge.
    blobs = [
        [outer, *(h for h in holes if _sharpness(pixels, h) > 0.3 * sharpness)]
        for outer, *holes in blobs
    ]
    for ring in chain.from_iterable(blobs):
        ring[:, :2] = mapped(to_file, ring[:, :2])
    return _Taken(blobs, length / math.sqrt(sum(map(signed_area, outers))), sharpness)


def _sharpness(pixels: Array, ring: Array) -> float:
    """How fast the color changes across the softer stretches of a ring."""
    points = ring[:: len(ring) // 64 + 1, :2].astype(np.intp)
    x, y = points.clip(0, (pixels.shape[1] - 2, pixels.shape[0] - 2)).T
    square = pixels[(y, y, y + 1, y + 1), (x, x + 1, x, x + 1)]
    changes = np.sort((square.max(axis=0) - square.min(axis=0)).max(axis=1))
    return float(changes[len(changes) // 5]) + 1


def _careful_blobs(readings: Readings) -> list[Blob]:
    """The better of the two likeliest readings: glare makes an outline ragged, and shadow soft."""
    best = min(
        _take(readings, 0), _take(readings, 1), key=lambda t: t.raggedness / t.sharpness**0.2
    )
    # Where the plain reading agrees, it is the more exact.
    plain = _take(readings, PLAIN)
    if [*map(len, plain.blobs)] == [
        *map(len, best.blobs)
    ] and plain.raggedness < 1.03 * best.raggedness:
        pairs = zip(plain.blobs, best.blobs, strict=True)
        if all(math.isclose(signed_area(a[0]), signed_area(b[0]), rel_tol=0.02) for a, b in pairs):
            return plain.blobs
    return best.blobs


def _shape(name: str, blob: Blob, plane: Plane | None) -> Shape:
    """On a plane that is seen at an angle, the part is stored square on, in millimeters."""
    rings = [ring[:, :2].astype(float) for ring in blob]
    if plane is None:
        return Shape(name, rings[0], tuple(rings[1:]))
    scale = float(plane.matrix[0, 0])
    if scale > 0 and (plane.matrix == np.diag([scale, scale, 1])).all():
        return Shape(name, rings[0], tuple(rings[1:]), scale)
    flipped = np.linalg.det(linear_part(plane.matrix, rings[0].mean(axis=0))) < 0
    outline, *holes = (mapped(plane.matrix, ring) for ring in rings)
    return Shape(name, outline, tuple(holes), 1.0, y_up=bool(flipped))
