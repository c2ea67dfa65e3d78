"""The values of templates and populations to messages, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shapestream.common.catalog import Status
from shapestream.common.errors import naming
from shapestream.common.frames import FrameLike, checked_frame
from shapestream.common.lessons import DEFAULT_STEPS, Course, Example, Progress
from shapestream.common.plane import Plane
from shapestream.common.populations import Comparison, Population, PopulationEntry, Ranking
from shapestream.common.templates import Census, DetectOptions, Specimen, TemplateEntry
from shapestream.common.uploads import check_name
from shapestream.protos import templates_pb2 as pb
from shapestream.protos import wire
from shapestream.protos.shapestream_pb2 import Points
from shapestream.protos.wire import flat, optional, rows

_PLAIN = ("template", "cost", "area", "length", "width", "roughness", "on_border")
_IN_MM = ("area_mm2", "length_mm", "width_mm")

# Learning


def encode_course(course: Course) -> Iterator[pb.LearnRequest]:
    outline = wire.encode_item(course.outline) if course.outline else None
    yield pb.LearnRequest(
        options=pb.LearnOptions(
            name=course.name, replace=course.replace, steps=course.steps, outline=outline
        )
    )
    for picture, mask in course.examples:
        example = pb.Example(
            picture=wire.encode_upload(picture), mask=wire.encode_upload(mask) if mask else None
        )
        yield pb.LearnRequest(example=example)


def decode_example(example: pb.Example) -> Example:
    with naming(example.picture.name):
        mask = wire.decode_upload(example.mask) if example.HasField("mask") else None
        return Example(wire.decode_upload(example.picture), mask)


def decode_course(options: pb.LearnOptions, examples: Sequence[Example]) -> Course:
    outline = wire.decode_item(options.outline) if options.HasField("outline") else None
    steps = options.steps if options.HasField("steps") else DEFAULT_STEPS
    return Course(options.name, examples, outline, steps, options.replace)


def encode_step(step: Progress | TemplateEntry) -> pb.LearnResponse:
    if isinstance(step, Progress):
        return pb.LearnResponse(progress=pb.Progress(stage=step.stage, done=step.done))
    return pb.LearnResponse(template=encode_template(step))


def decode_step(step: pb.LearnResponse) -> Progress | TemplateEntry:
    if step.HasField("progress"):
        return Progress(step.progress.stage, step.progress.done)
    return decode_template(step.template)


def encode_template(entry: TemplateEntry) -> pb.TemplateEntry:
    return pb.TemplateEntry(**vars(entry))


def decode_template(entry: pb.TemplateEntry) -> TemplateEntry:
    parameters = tuple(entry.parameters)
    return TemplateEntry(
        entry.name, parameters, entry.examples, entry.has_appearance, entry.populations
    )


# Detection


def encode_detect_options(options: DetectOptions) -> pb.DetectRequest:
    plane = wire.encode_plane(options.plane)
    return pb.DetectRequest(
        options=pb.DetectOptions(
            templates=options.templates, plane=plane, labelled=options.labelled
        )
    )


def decode_detect_options(options: pb.DetectOptions) -> DetectOptions:
    return DetectOptions(tuple(options.templates), wire.decode_plane(options), options.labelled)


def encode_census(census: Census) -> pb.Census:
    (width, height), objects = census.size, map(_encode_specimen, census.objects)
    return pb.Census(
        frame=census.frame, objects=objects, width=width, height=height, error=census.error
    )


def decode_census(census: pb.Census) -> Census:
    objects = tuple(map(_decode_specimen, census.objects))
    return Census(objects, (census.width, census.height), census.frame, optional(census, "error"))


def _encode_specimen(found: Specimen) -> pb.Specimen:
    return pb.Specimen(
        outline=Points(xy=flat(found.outline)),
        visible=[pb.Ring(xy=ring.ravel().tolist()) for ring in found.visible],
        parameters=[pb.Parameter(name=k, value=v) for k, v in found.parameters.items()],
        center=found.center,
        **{field: getattr(found, field) for field in _PLAIN + _IN_MM},
    )


def _decode_specimen(found: pb.Specimen) -> Specimen:
    return Specimen(
        outline=rows(found.outline.xy, 2),
        visible=tuple(rows(ring.xy, 2).astype(np.int32) for ring in found.visible),
        parameters={each.name: each.value for each in found.parameters},
        center=(found.center[0], found.center[1]),
        **{field: getattr(found, field) for field in _PLAIN},
        **{field: optional(found, field) for field in _IN_MM},
    )


# Populations


def encode_addition(
    template: str, name: str, picture: FrameLike, plane: Plane | None, replace: bool
) -> pb.AddPopulationRequest:
    check_name(name)
    return pb.AddPopulationRequest(name=name, replace=replace, **_subject(template, picture, plane))


def encode_added(status: Status, entry: PopulationEntry) -> pb.AddPopulationResponse:
    return pb.AddPopulationResponse(
        status=wire.STATUSES[status], entry=encode_population_entry(entry)
    )


def decode_added(added: pb.AddPopulationResponse) -> tuple[Status, PopulationEntry]:
    return wire.decode_status(added.status), decode_population_entry(added.entry)


def encode_population_entry(entry: PopulationEntry) -> pb.PopulationEntry:
    return pb.PopulationEntry(**vars(entry))


def decode_population_entry(entry: pb.PopulationEntry) -> PopulationEntry:
    return PopulationEntry(entry.name, entry.objects, entry.unit)


def encode_search(
    template: str, picture: FrameLike, comparison: Comparison | None, plane: Plane | None
) -> pb.SearchPopulationsRequest:
    return pb.SearchPopulationsRequest(
        **vars(comparison or Comparison()), **_subject(template, picture, plane)
    )


def decode_comparison(request: pb.SearchPopulationsRequest) -> Comparison:
    given = {field.name: value for field, value in request.ListFields()}
    return Comparison(**{name: given[name] for name in vars(Comparison()) if name in given})


def encode_ranking(ranking: Ranking) -> pb.Ranking:
    query, *matches = (
        pb.Population(
            name=p.name,
            objects=p.objects,
            distance=p.distance,
            histograms=flat(p.histograms),
            thumbnail=p.thumbnail,
        )
        for p in (ranking.query, *ranking.matches)
    )
    return pb.Ranking(
        query=query,
        matches=matches,
        parameters=ranking.parameters,
        centers=flat(ranking.centers),
        unit=ranking.unit,
    )


def decode_ranking(ranking: pb.Ranking) -> Ranking:
    bins = len(ranking.centers) // len(ranking.parameters)
    query, *matches = (
        Population(p.name, p.objects, p.distance, rows(p.histograms, bins), p.thumbnail)
        for p in (ranking.query, *ranking.matches)
    )
    centers = rows(ranking.centers, bins)
    return Ranking(query, tuple(matches), tuple(ranking.parameters), centers, ranking.unit)


def _subject(template: str, picture: FrameLike, plane: Plane | None) -> dict[str, Any]:
    frame = wire.encode_frame(checked_frame(picture))
    return {"template": template, "picture": frame, "plane": wire.encode_plane(plane)}
