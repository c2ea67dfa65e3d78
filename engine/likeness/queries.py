"""Whatever a user asks about, as one or two outlines."""

from contextlib import suppress
from pathlib import PurePosixPath

from shapestream.common.arrays import Array
from shapestream.common.catalog import Upload
from shapestream.common.errors import BadInput
from shapestream.common.formats import PICTURE_SUFFIXES
from shapestream.common.inputs import ContourBatch, ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.toolkit import Geometry
from shapestream.engine.implicit.files import one_shape
from shapestream.engine.index.model import model_of
from shapestream.engine.likeness.sketches import outline_of_picture, outline_of_strokes
from shapestream.engine.outlines.contours import checked_contours, grouped
from shapestream.engine.readers.pictures import load


def readings_of(query: Geometry, options: ReadOptions) -> list[list[Array]]:
    """The rings of each way to read a query, likeliest first.

    Thin lines may be a sketch or a thin part, such as a gasket. Then both readings are given.
    """
    if isinstance(query, ContourBatch):
        query = _shape_of(query)
    if not isinstance(query, Upload | Shape):
        raise BadInput("look-alikes are found for outlines, not for meshes or loose points")
    if isinstance(query, Upload) and _is_picture(query):
        pixels = load(query.data)
        query = Upload("query", pixels)
        if (sketched := outline_of_picture(pixels)) is not None:
            readings = [_rings(Shape("query", sketched), options)]
            with suppress(BadInput):  # loose strokes are no object
                readings.append(_rings(query, options))
            return readings
    return [_rings(query, options)]


def _is_picture(upload: Upload) -> bool:
    suffix = PurePosixPath(upload.name).suffix.lower()
    return not isinstance(upload.data, bytes) or suffix in PICTURE_SUFFIXES


def _shape_of(batch: ContourBatch) -> Shape:
    contours = checked_contours(batch.contours)
    if not contours:
        raise BadInput("the query holds no contour")
    if not all(contour.closed for contour in contours):
        return Shape("query", outline_of_strokes(contours))
    blobs, _ = grouped(contours)
    if len(blobs) > 1:
        raise BadInput(f"the contours are {len(blobs)} shapes; give one at a time")
    return Shape("query", blobs[0][0], tuple(blobs[0][1:]))


def _rings(item: Upload | Shape, options: ReadOptions) -> list[Array]:
    """Sampled as enrolled shapes are, so that a shape matches itself exactly."""
    return model_of(one_shape(item, options)).rings()
