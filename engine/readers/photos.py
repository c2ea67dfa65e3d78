"""A picture to the shapes that it shows."""

from shapestream.common.errors import BadInput
from shapestream.common.inputs import Picture, ReadOptions
from shapestream.common.shapes import Shape
from shapestream.engine.outlines.background import plain_ground
from shapestream.engine.outlines.scene import nested_rings, signed_area
from shapestream.engine.outlines.view import WORKING_SIDE, mapped, reduced, traced
from shapestream.engine.readers.pictures import load


def read_photo(stem: str, data: Picture, options: ReadOptions) -> list[Shape]:
    pixels, to_file = reduced(load(data), WORKING_SIDE)
    blobs = nested_rings(*traced(pixels, plain_ground(pixels)), 20.0)
    if not blobs:
        raise BadInput("no object stands out from the background")
    blobs = [blob for blob in blobs if signed_area(blob[0]) > 0.05 * signed_area(blobs[0][0])]
    if len(blobs) > 1 and not options.several:
        raise BadInput(f"the picture shows {len(blobs)} objects")
    shapes = []
    for place, blob in enumerate(blobs, 1):
        outline, *holes = (mapped(to_file, ring[:, :2]) for ring in blob)
        shapes.append(Shape(f"{stem}-{place}" if len(blobs) > 1 else stem, outline, tuple(holes)))
    return shapes
