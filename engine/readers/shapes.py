"""The loader table: every kind of file to shapes that are fit to be stored."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

import orjson

from shapestream.common.catalog import Enrollment, Item, Upload
from shapestream.common.errors import BadInput
from shapestream.common.formats import PICTURE_SUFFIXES
from shapestream.common.frames import ring
from shapestream.common.inputs import ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.solids import SOLID_SUFFIXES, Cloud, Mesh, Solid
from shapestream.common.units import mm_per
from shapestream.common.uploads import JSON_LINES_SUFFIXES, source_of, table
from shapestream.engine.catalog.ids import checked_id
from shapestream.engine.index.model import check_shape
from shapestream.engine.readers import drawings
from shapestream.engine.readers.photos import read_photo

Reading = Shape | Solid | Enrollment
"""A shape, or the refusal of one."""


def read_item(item: Item, options: ReadOptions) -> list[Shape | Enrollment]:
    """As `read_enrollable`, where only outlines will do."""
    refusal = Enrollment.refusal(source_of(item), "this is a 3D object, and an outline is needed")
    return [refusal if isinstance(each, Solid) else each for each in read_enrollable(item, options)]


def read_enrollable(item: Item, options: ReadOptions) -> list[Reading]:
    """What an item holds. A bad line or part is refused alone."""
    try:
        if isinstance(item, Shape):
            return [_checked(_sized(item, options))]
        if isinstance(item, Solid):
            return [_solid(item.id, Cloud(item.points))]
        if not isinstance(item.data, bytes):
            return _each_checked(item, read_photo(item.name, item.data, options))
        suffix = PurePosixPath(item.name).suffix.lower()
        if suffix not in LOADERS:
            raise BadInput(f"not a type of file that can be enrolled ({' '.join(sorted(LOADERS))})")
        return LOADERS[suffix](item, item.data, options)
    except BadInput as error:
        return [Enrollment.refusal(source_of(item), error)]


def _read_picture(upload: Upload, data: bytes, options: ReadOptions) -> list[Reading]:
    return _each_checked(upload, read_photo(PurePosixPath(upload.name).stem, data, options))


def _read_drawing(upload: Upload, data: bytes, options: ReadOptions) -> list[Reading]:
    name = PurePosixPath(upload.name).name
    return _each_checked(upload, drawings.read_drawing(name, data, options))


def _read_surface(upload: Upload, data: bytes, options: ReadOptions) -> list[Reading]:
    from shapestream.engine.implicit.meshes import read_surface

    return [_solid(PurePosixPath(upload.name).stem, read_surface(upload.name, data))]


def _solid(id: str, data: Mesh | Cloud) -> Solid:
    from shapestream.engine.solids.surface import solid_of  # which outlines can do without

    return solid_of(checked_id(id), data)


def _read_json_lines(upload: Upload, data: bytes, options: ReadOptions) -> list[Reading]:
    if b"\0" in data:
        raise BadInput("the file is binary or UTF-16; save it as UTF-8")
    readings = list(_lines(upload, data, options))
    if not readings and not upload.lines_before:
        raise BadInput("the file holds no shape")
    return readings


def _lines(upload: Upload, data: bytes, options: ReadOptions) -> Iterator[Reading]:
    for number, line in enumerate(data.splitlines(), upload.lines_before + 1):
        try:
            if line.strip():
                parsed = _parse_line(line)
                yield _checked(_sized(parsed, options)) if isinstance(parsed, Shape) else parsed
        except BadInput as error:
            yield Enrollment.refusal(upload.name, f"line {number}: {error}")


def _parse_line(line: bytes) -> Shape | Solid:
    try:
        fields = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        if "UTF-8" in error.msg:
            raise BadInput("not UTF-8; save the file as UTF-8") from error
        raise BadInput(f"not one JSON object: {error.msg} at column {error.colno}") from error
    if not isinstance(fields, dict) or not (
        "id" in fields and fields.keys() & {"outline", "points"}
    ):
        raise BadInput('each line must be an object with "id" and "outline"')
    for name, (types, expected) in _FIELD_TYPES.items():
        if type(fields.get(name)) not in types:
            raise BadInput(f'"{name}" must be {expected}')
    if "outline" not in fields:
        name = 'without an "outline", the "points" of a 3D object'
        return _solid(str(fields["id"]), Cloud(table(fields["points"], name, 3)))
    return Shape(
        str(fields["id"]),
        fields["outline"],
        tuple(fields.get("holes") or ()),
        fields.get("mm_per_unit"),
        bool(fields.get("y_up")),
        bool(fields.get("from_photo")),
    )


_FIELD_TYPES = {
    "id": ((str, int), "text or a whole number"),
    "holes": ((list, type(None)), "a list of outlines"),
    "mm_per_unit": ((int, float, type(None)), "a number"),
    "y_up": ((bool, type(None)), "true or false"),
    "from_photo": ((bool, type(None)), "true or false"),
}


def _sized(shape: Shape, options: ReadOptions) -> Shape:
    return replace(shape, mm_per_unit=mm_per(options.units)) if options.units else shape


def _each_checked(upload: Upload, shapes: list[Shape]) -> list[Reading]:
    if not shapes:
        raise BadInput("the file holds no shape")
    readings: list[Reading] = []
    for shape in shapes:
        try:
            readings.append(_checked(shape))
        except BadInput as error:
            part = f"{shape.id}: " if len(shapes) > 1 else ""
            readings.append(Enrollment.refusal(upload.name, f"{part}{error}"))
    return readings


def _checked(shape: Shape) -> Shape:
    holes = tuple(map(ring, shape.holes))
    shape = replace(shape, id=checked_id(shape.id), outline=ring(shape.outline), holes=holes)
    check_shape(shape)
    return shape


LOADERS: dict[str, Callable[[Upload, bytes, ReadOptions], list[Reading]]] = {
    **dict.fromkeys(PICTURE_SUFFIXES, _read_picture),
    **dict.fromkeys(drawings.SUFFIXES, _read_drawing),
    **dict.fromkeys(JSON_LINES_SUFFIXES, _read_json_lines),
    **dict.fromkeys(SOLID_SUFFIXES, _read_surface),
}
