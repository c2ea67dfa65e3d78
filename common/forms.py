"""Results as JSON and as CSV, the same from the command and from the page."""

from collections.abc import Iterable, Iterator
from typing import Any

from shapestream.common.arrays import Array
from shapestream.common.results import Detection, Result
from shapestream.common.templates import Census, Specimen

Fields = dict[str, Any]

CSV_COLUMNS = (
    *("source", "frame", "label", "template", "on_border", "x_px", "y_px"),
    *("area_px2", "length_px", "width_px", "roughness", "cost"),
)
CSV_ENCODING = "utf-8-sig"  # without the mark, Excel misreads all but ASCII
_IN_MM = ("area_mm2", "length_mm", "width_mm")
_NO_POSE = dict.fromkeys(
    ["matrix", "angle", "scale", "tilt", "mirrored", "visible", "symmetry", "homography"]
)


def result_fields(result: Result, outlines: bool) -> Fields:
    objects = [detection_fields(found, outlines) for found in result.objects]
    details = {"final": result.final, "error": result.error, "dropped": result.dropped}
    return {"objects": objects, **details}


def detection_fields(found: Detection, outlines: bool) -> Fields:
    fields: Fields = {"id": found.id, "score": found.score, **_NO_POSE}
    if pose := found.pose:
        homography = None if pose.homography is None else pose.homography.tolist()
        fields |= vars(pose) | {"matrix": pose.matrix.tolist(), "homography": homography}
    fields["candidates"] = [vars(candidate) for candidate in found.candidates]
    for name in ("center", "alike", "reason", "track", "counted", "center_mm", "size_mm"):
        fields[name] = getattr(found, name)
    if outlines:
        fields["outline"] = None if found.outline is None else rounded(found.outline)
        fields["holes"] = [rounded(hole) for hole in found.holes]
    return fields


def census_fields(census: Census, outlines: bool) -> Fields:
    def of(label: int, found: Specimen) -> Fields:
        fields = {k: v for k, v in vars(found).items() if k not in ("outline", "visible")}
        drawn = {"outline": rounded(found.outline)} if outlines else {}
        return {"label": label, **fields, **drawn}

    objects = [of(label, found) for label, found in enumerate(census.objects, 1)]
    details = {"size": census.size, "error": census.error, "dropped": census.dropped}
    return {"objects": objects, **details}


def rounded(ring: Array) -> list[list[float]]:
    return ring.astype(float).round(2).tolist()


class CensusTable:
    """A row an object."""

    def __init__(self, parameters: Iterable[str], in_mm: bool) -> None:
        self._in_mm = _IN_MM if in_mm else ()
        self._parameters = list(dict.fromkeys(parameters))
        self.header = [*CSV_COLUMNS, *self._in_mm, *self._parameters]

    def rows(self, source: str, frame: int, census: Census) -> Iterator[list[object]]:
        for label, found in enumerate(census.objects, 1):
            numbers = [
                *(*found.center, found.area, found.length, found.width),
                *(found.roughness, found.cost),
                *(getattr(found, name) for name in self._in_mm),
                *(found.parameters.get(name) for name in self._parameters),
            ]
            names = _inert(source), frame, label, _inert(found.template), int(found.on_border)
            yield [*names, *("" if n is None else f"{n:.6g}" for n in numbers)]


def _inert(text: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
