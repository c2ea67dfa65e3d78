"""The page's calls on the catalog: listing, enrolling, removing, and search by likeness."""

import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np
import shapely

from shapestream.common.arrays import Array
from shapestream.common.catalog import Enrollment, EnrollOptions, Upload
from shapestream.common.errors import BadInput, NotFound
from shapestream.common.forms import Fields
from shapestream.common.inputs import ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.engine.service.enroller import Enroller
from shapestream.engine.service.service import Service
from shapestream.server.page.calls import Call

PAGE = 48
MOST_PREVIEWED = 200
_LOOK_ALIKES = 12
_SILHOUETTE_POINTS = 1000
_THUMBNAIL = 200  # units along its longer side


def describe(call: Call) -> Fields:
    description = call.service.describe()
    return {"shapes": description.shapes, "suffixes": sorted(description.suffixes)}


def shapes(call: Call) -> Fields:
    """A page of the shapes whose ids start with `prefix`, as typed or in a usual case."""
    typed, after = unicodedata.normalize("NFC", call.text("prefix")), call.text("after")
    prefixes = sorted({typed, typed.lower(), typed.upper(), typed.capitalize()})
    ranges = (_starting_with(call.service, prefix, after) for prefix in prefixes)
    found = list(itertools.islice(itertools.chain.from_iterable(ranges), PAGE + 1))
    following = found[PAGE - 1].id if len(found) > PAGE else ""
    return {"shapes": [_tile(shape) for shape in found[:PAGE]], "next": following}


def preview(call: Call) -> list[Fields]:
    """What a file holds. Each `shape` is exact, and can be saved as a line of JSON Lines."""
    layers = tuple(call.texts("layer"))
    read = ReadOptions(several=True, units=call.text("units") or None, layers=layers)
    enrollments = _enroll(call, EnrollOptions(read, dry_run=True, outlines=True))
    if len(enrollments) > MOST_PREVIEWED:
        raise BadInput(
            f"the file holds more than {MOST_PREVIEWED} shapes, too many to preview;"
            " use `shapestream enroll`"
        )
    if any(not (each.shape or each.error) for each in enrollments):
        raise BadInput("it is a 3D object, which has no outline to check; use `shapestream enroll`")
    return [
        _outcome(each) | (_tile(each.shape) | {"shape": _line(each.shape)} if each.shape else {})
        for each in enrollments
    ]


def enroll(call: Call) -> list[Fields]:
    return [_outcome(each) for each in _enroll(call, EnrollOptions(replace=call.flag("replace")))]


def remove(call: Call) -> list[str]:
    return call.service.remove(call.texts("id"))


def similar(call: Call) -> list[Fields]:
    query = Upload(call.text("name"), call.body)
    ranking = call.service.similar(query, _LOOK_ALIKES)
    tiles = []
    for candidate in ranking.candidates:
        with suppress(NotFound):  # removed meanwhile
            tiles.append(_tile(call.service.get(candidate.id)) | {"score": candidate.score})
    return tiles


def _enroll(call: Call, options: EnrollOptions) -> list[Enrollment]:
    return Enroller(call.service).enroll([Upload(call.text("name"), call.body)], options)


def _starting_with(service: Service, prefix: str, after: str) -> Iterator[Shape | Solid]:
    """Up to a page and one, from the index on ids: the rest of the catalog is never read."""
    entries, _ = service.page(max(prefix, after), PAGE + 1)
    ids = [entry.id for entry in entries if entry.id.startswith(prefix)]
    for id in [prefix, *ids] if prefix > after else ids:
        with suppress(NotFound, BadInput):  # the prefix need not be an id
            yield service.get(id)


def _outcome(enrollment: Enrollment) -> Fields:
    return {"id": enrollment.id, "status": enrollment.status, "error": enrollment.error}


def _line(shape: Shape) -> Fields:
    holes = [hole.tolist() for hole in shape.holes]
    return vars(shape) | {"outline": shape.outline.tolist(), "holes": holes}


def _tile(shape: Shape | Solid) -> Fields:
    if isinstance(shape, Solid):
        return {"id": shape.id, "thumbnail": _thumbnail([_silhouette(shape)]), "solid": True}
    size_mm = None
    if shape.mm_per_unit:
        in_mm = (shape.outline - shape.outline[0]) * shape.mm_per_unit
        size_mm = sorted(cv2.minAreaRect(in_mm.astype(np.float32))[1], reverse=True)
    rings = [ring * (1, -1 if shape.y_up else 1) for ring in (shape.outline, *shape.holes)]
    return {"id": shape.id, "thumbnail": _thumbnail(rings), "size_mm": size_mm}


def _silhouette(solid: Solid) -> Array:
    """As seen along the direction in which it is thinnest."""
    points = solid.points[:_SILHOUETTE_POINTS] - solid.points.mean(axis=0)
    flat = points @ np.linalg.svd(points, full_matrices=False)[2][:2].T
    return shapely.get_coordinates(shapely.concave_hull(shapely.multipoints(flat), 0.2))


def _thumbnail(rings: Sequence[Array]) -> list[list[list[float]]]:
    """The rings, scaled to a small square and with no more points than that can show."""
    low, scale = rings[0].min(axis=0), _THUMBNAIL / np.ptp(rings[0], axis=0).max()
    scaled = (((ring - low) * scale).astype(np.float32) for ring in rings)
    return [cv2.approxPolyDP(r, 0.25, True)[:, 0].astype(float).round(1).tolist() for r in scaled]
