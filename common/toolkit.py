"""What the calls on look-alikes, polynomials and 3D scans take."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.catalog import Item, Upload
from shapestream.common.errors import BadInput
from shapestream.common.frames import checked_frame, read_file
from shapestream.common.inputs import Contour, ContourBatch
from shapestream.common.solids import Cloud, Mesh
from shapestream.common.uploads import check_name, checked_item, source_of, table

Geometry = Item | Contour | ContourBatch | Cloud | Mesh
"""A file in memory, an outline, contours or pen strokes, loose points, or a mesh."""

GeometryLike = Geometry | str | os.PathLike[str] | bytes | Array
"""Also a file's path, or a picture: encoded, or as pixels."""


def gathered(given: GeometryLike) -> Geometry:
    """In the one form that both the engine and the wire take. Raises BadInput."""
    if isinstance(given, str | os.PathLike):
        given = Upload(Path(given).name, read_file(given))
    elif isinstance(given, np.ndarray) and given.ndim == 2 and given.shape[1] in (2, 3):
        raise BadInput("give points as a Contour if they are in order, or else as a Cloud")
    elif isinstance(given, bytes | np.ndarray):
        given = Upload("picture.png", given)  # pictures are told apart by their content
    if isinstance(given, Item):
        check_name(source_of(given))
        return checked_item(given)
    if isinstance(given, Cloud):
        points = table(given.points, "the points", 2, 3)
        if given.normals is None:
            return Cloud(points)
        return Cloud(points, table(given.normals, "the normals", points.shape[1]))
    if isinstance(given, Mesh):
        faces = table(given.faces, "the faces", 3)
        if not ((faces >= 0) & (faces < len(given.vertices)) & (faces % 1 == 0)).all():
            raise BadInput("a face names a vertex that the mesh does not have")
        return Mesh(table(given.vertices, "the vertices", 3), faces.astype(np.int64))
    if not isinstance(given, Contour | ContourBatch):
        raise BadInput(f"a {type(given).__name__} is no file, picture, outline, cloud or mesh")
    batch = checked_frame(ContourBatch([given]) if isinstance(given, Contour) else given)
    assert isinstance(batch, ContourBatch)
    return replace(batch, more=False)
