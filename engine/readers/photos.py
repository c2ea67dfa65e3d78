"""A picture to the shapes that it shows."""

import math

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
    blobs = _blobs(readings, PLAIN) if readings.ground.flat else _careful_blobs(readings)
    if not blobs:
        raise BadInput("no object stands out from the background")
    # A silhouette may be cropped to its edges. In a photo, what reaches the border is cut off.
    if len(blobs) > 1 or not readings.ground.flat:
        whole = [blob for blob in blobs if blob[0][:, 2].all()]
        if not whole and (len(blobs) > 1 or blobs[0][0][:, 2].mean() < 0.9):
            raise BadInput("the picture's edge cuts the object; leave background all around it")
        blobs = whole if options.several and whole else blobs
    if len(blobs) > 1 and not options.several:
        raise BadInput(
            f"the picture shows {len(blobs)} objects; crop it to one, or enroll with --several"
        )
    names = [f"{stem}-{place + 1}" for place in range(len(blobs))] if len(blobs) > 1 else [stem]
    return [_shape(name, blob, options.plane) for name, blob in zip(names, blobs, strict=True)]


def _blobs(readings: Readings, reading: int) -> list[Blob]:
    (points, starts), _, to_file = readings.rings(reading)
    if len(points):
        points[:, :2] = mapped(to_file, points[:, :2])
    blobs = nested_rings(points, starts, 20.0)
    return [blob for blob in blobs if signed_area(blob[0]) > _SPECK * signed_area(blobs[0][0])]


def _careful_blobs(readings: Readings) -> list[Blob]:
    """The smoother of the two likeliest readings: shadow and glare both make an outline ragged."""
    blobs = min(_blobs(readings, 0), _blobs(readings, 1), key=_raggedness)
    # Where the plain reading agrees, it is the more exact.
    plain = _blobs(readings, PLAIN)
    if [*map(len, plain)] == [*map(len, blobs)] and _raggedness(plain) < 1.03 * _raggedness(blobs):
        areas = [(signed_area(a[0]), signed_area(b[0])) for a, b in zip(plain, blobs, strict=True)]
        if all(math.isclose(*pair, rel_tol=0.02) for pair in areas):
            return plain
    return blobs


def _raggedness(blobs: list[Blob]) -> float:
    outers = [np.ascontiguousarray(blob[0][:, :2]) for blob in blobs]
    length = sum(cv2.arcLength(ring, True) for ring in outers)
    return length / math.sqrt(sum(map(signed_area, outers))) if blobs else math.inf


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
