"""The ways to read a picture's outlines, and which of them a picture calls for."""

from functools import cached_property

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Picture
from shapestream.common.plane import Plane
from shapestream.engine.outlines import photo
from shapestream.engine.outlines.background import plain_ground
from shapestream.engine.outlines.scene import MAX_BLOBS
from shapestream.engine.outlines.trace import MAX_POINTS
from shapestream.engine.outlines.view import WORKING_SIDE, View, picture_view, reduced, traced
from shapestream.engine.readers.pictures import load

PLAIN, INVERSE = -1, -2
"""The other readings are numbered as in `photo.READINGS`."""


class Readings:
    def __init__(self, picture: Picture, plane: Plane | None) -> None:
        pixels = load(picture)
        if plane:
            plane.check_frame(pixels.shape[1], pixels.shape[0])
        self._plane = plane
        self._pixels, self._to_frame = reduced(pixels, WORKING_SIDE)
        self.ground = plain_ground(self._pixels)

    def choices(self) -> tuple[int, ...]:
        if not self.ground.flat:
            return (PLAIN, *range(len(photo.READINGS)))
        return (PLAIN, INVERSE) if self.ground.hemmed else (PLAIN,)

    def rings(self, reading: int) -> tuple[tuple[Array, Array], Array, Array]:
        """Raw rings, the pixels that they were traced in, and the map from those to the frame."""
        if reading >= 0:
            pixels, to_frame, careful = self._photo
            return careful.rings(photo.READINGS[reading]), pixels, to_frame
        ground = self.ground if reading == PLAIN else plain_ground(self._pixels, inverse=True)
        points, starts = traced(self._pixels, ground)
        if ground.flat and len(points) == MAX_POINTS:  # otherwise a careful reading takes over
            raise BadInput(f"the picture has more than {MAX_POINTS:,} pixels of outline")
        return (points, starts), self._pixels, self._to_frame

    def view(self, reading: int) -> View:
        view = picture_view(*self.rings(reading), self._plane)
        sizes = view.scene.sizes
        # Leaving out the smallest is right for dust, and would be a silent miscount for parts.
        if self.ground.flat and len(sizes) == MAX_BLOBS and sizes[-1] > 0.4 * sizes[0]:
            raise BadInput(f"the picture shows more than {MAX_BLOBS - 1} objects")
        return view._replace(rough=reading >= 0)

    def on_sheet(self) -> bool:
        """Whether the objects lie on a sheet, which the plain reading would take for the object."""
        return not self.ground.flat and self._photo[2].on_sheet

    @cached_property
    def _photo(self) -> tuple[Array, Array, photo.Photo]:
        pixels, to_working = reduced(self._pixels, photo.SIDE)
        return pixels, self._to_frame @ to_working, photo.Photo(pixels)
