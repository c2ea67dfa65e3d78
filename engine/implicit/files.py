"""A file as data to fit."""

from pathlib import PurePosixPath

from shapestream.common.catalog import Upload
from shapestream.common.errors import BadInput
from shapestream.common.inputs import ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.solids import MESH_SUFFIXES, Cloud, Mesh
from shapestream.engine.implicit.meshes import TABLE_SUFFIXES, read_surface


def read_data(upload: Upload, options: ReadOptions | None = None) -> Shape | Mesh | Cloud:
    """A mesh, a table of 2D or 3D points, or the one shape in any file that can be enrolled."""
    suffix = PurePosixPath(upload.name).suffix.lower()
    if isinstance(upload.data, bytes) and suffix in MESH_SUFFIXES | TABLE_SUFFIXES:
        return read_surface(upload.name, upload.data)
    return one_shape(upload, options or ReadOptions())


def one_shape(item: Upload | Shape, options: ReadOptions) -> Shape:
    """The checked shape of an item that holds exactly one."""
    from shapestream.engine.readers.shapes import read_item  # slow to import

    readings = read_item(item, options)
    if len(readings) != 1:
        raise BadInput(f"the file holds {len(readings)} shapes; give one at a time")
    if not isinstance(readings[0], Shape):
        raise BadInput(readings[0].error)
    return readings[0]
