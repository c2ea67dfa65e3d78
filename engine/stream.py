"""A stream of frames in, rankings and answers out."""

from collections.abc import Iterator

from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour, ContourBatch, Frame, Picture, RecognizeOptions
from shapestream.common.plane import Plane
from shapestream.common.results import Result
from shapestream.engine.matching.report import detection
from shapestream.engine.matching.search import ROUNDS, Search, fit_patches
from shapestream.engine.outlines.background import plain_ground
from shapestream.engine.outlines.contours import checked_contours
from shapestream.engine.outlines.view import WORKING_SIDE, View, contour_view, picture_view, reduced
from shapestream.engine.patches.describe import Patches
from shapestream.engine.patches.keys import Kind
from shapestream.engine.readers.pictures import load
from shapestream.engine.stages import Stages


def first_look(picture: Picture, plane: Plane | None) -> tuple[View, list[Patches]]:
    pixels, to_frame = reduced(load(picture), WORKING_SIDE)
    view = picture_view(pixels, plain_ground(pixels), to_frame, plane)
    return view, fit_patches(view.scene, range(len(view.scene.sizes)), ROUNDS[0])


class Stream:
    def __init__(self, options: RecognizeOptions) -> None:
        self.options = options
        self.contours: list[Contour] = []
        self.pending = False

    def recognize(self, frame: Frame, stages: Stages) -> Iterator[Result]:
        plane = self.options.plane
        more = isinstance(frame, ContourBatch) and frame.more
        try:
            if isinstance(frame, ContourBatch):
                contours = checked_contours([*self.contours, *frame.contours])
                view, wholes = stages.fit(contour_view, contours, plane), []
                self.contours, self.pending = contours if more else [], more
            else:
                view, wholes = stages.fit(first_look, frame, plane)
        except BadInput as error:
            self.contours, self.pending = [], False
            yield Result(error=str(error))
            return
        search = Search(view, stages)
        for _ in search.run(wholes):
            yield Result(tuple(detection(f, view, plane) for f in search.findings()), final=False)
        yield Result(tuple(detection(f, view, plane) for f in search.findings()), final=not more)
