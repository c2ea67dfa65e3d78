"""What a template-fitting worker does, whether it is an actor or the caller's own process."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import cv2

from shapestream.common.errors import naming
from shapestream.common.inputs import Picture, ReadOptions
from shapestream.common.lessons import Course, Progress
from shapestream.common.plane import Plane
from shapestream.common.shapes import Shape
from shapestream.common.templates import MAX_RIVALS, Census, DetectOptions, TemplateEntry
from shapestream.common.uploads import source_of
from shapestream.engine.catalog.templates import Learned, Measured
from shapestream.engine.implicit.files import one_shape
from shapestream.engine.readers import pictures
from shapestream.engine.templates import pipeline, populations
from shapestream.engine.templates.appearance import rescale
from shapestream.engine.templates.template import Template

_THUMBNAIL_SIDE = 320


class Workbench:
    """`load` gives the bytes of a template by its key. Those last used are kept ready."""

    def __init__(self, load: Callable[[str], bytes]) -> None:
        self._template = lru_cache(2 * MAX_RIVALS)(lambda key: Template.from_bytes(load(key)))

    def learn(self, course: Course) -> Iterator[Progress | Learned]:
        if course.outline is None:
            template = yield from pipeline.learning(course.name, course.examples, course.steps)
        else:
            with naming(source_of(course.outline)):
                shape = course.outline
                if not isinstance(shape, Shape):
                    shape = one_shape(shape, ReadOptions())
                template = pipeline.learn_outline(course.name, shape.outline)
        looks = template.appearance is not None
        entry = TemplateEntry(template.name, template.parameter_names, template.examples, looks)
        yield Learned(entry, template.to_bytes())

    def detect(self, keys: Sequence[str], picture: Picture, options: DetectOptions) -> Census:
        templates = [self._template(key) for key in keys]
        if options.labelled:
            return pipeline.measure(picture, templates[0], options.plane)
        return pipeline.detect(picture, templates, options.plane)

    def survey(self, key: str, picture: Picture, plane: Plane | None) -> Measured:
        pixels = pictures.load(picture)
        census = pipeline.detect(pixels, [self._template(key)], plane)
        small = rescale(pixels, min(1, _THUMBNAIL_SIDE / max(census.size)))
        thumbnail = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
        return Measured(populations.tabulate(census.objects), "mm" if plane else "px", thumbnail)
