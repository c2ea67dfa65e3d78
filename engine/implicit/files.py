"""A file as data to fit."""

from pathlib import PurePosixPath

from shapestream.common.catalog import Item, Upload
from shapestream.common.errors import BadInput
from shapestream.common.inputs import ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.solids import MESH_SUFFIXES, Cloud, Mesh, Solid
from shapestream.common.toolkit import Geometry
from shapestream.engine.implicit.meshes import TABLE_SUFFIXES, read_surface


def read_data(upload: Upload, options: ReadOptions | None = None) -> Shape | Mesh | Cloud:
    """A mesh, a table of 2D or 3D points, or the one shape in any file that can be enrolled."""
    suffix = PurePosixPath(upload.name).suffix.lower()
    if isinstance(upload.data, bytes) and suffix in MESH_SUFFIXES | TABLE_SUFFIXES:
        return read_surface(upload.name, upload.data)
    return one_shape(upload, options or ReadOptions())


def scan_of(scan: Geometry) -> Mesh | Cloud:
    if isinstance(scan, Upload) and isinstance(scan.data, bytes):
        return read_surface(scan.name, scan.data)
    if not isinstance(scan, Mesh | Cloud | Solid):
        raise BadInput("a scan is a mesh, a cloud of points, or a file of either")
    return Cloud(scan.points) if isinstance(scan, Solid) else scan


def one_shape(item: Item, options: ReadOptions) -> Shape:
    """The checked shape of an item that holds exactly one."""
    from shapestream.engine.readers.shapes import read_item  # slow to import

    readings = read_item(item, options)
    if len(readings) != 1:
        raise BadInput(f"the file holds {len(readings)} shapes; give one at a time")
    if not isinstance(readings[0], Shape):
        raise BadInput(readings[0].error)
    return readings[0]
