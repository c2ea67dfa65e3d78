"""`shapestream enroll`."""

import contextlib
from collections import Counter
from collections.abc import Collection
from itertools import groupby
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from shapestream.cli.options import NO_SCALE, OWN_CATALOG, Catalog, Scale
from shapestream.cli.terminal import complain, plural, progress, say, show, show_json, watched
from shapestream.common.catalog import Enrollment, EnrollOptions, Status
from shapestream.common.errors import BadInput
from shapestream.common.formats import PICTURE_SUFFIXES
from shapestream.common.frames import read_file
from shapestream.common.inputs import ReadOptions
from shapestream.common.shapes import Shape
from shapestream.common.uploads import JSON_LINES_SUFFIXES, files_in

_ROWS_SHOWN = 20


def enroll(
    paths: Annotated[list[str], Parameter(name="PATH")],
    /,
    *,
    replace: bool = False,
    several: bool = False,
    units: str | None = None,
    layer: list[str] | None = None,
    dry_run: bool = False,
    overlay: Path | None = None,
    json: bool = False,
    scale: Scale = NO_SCALE,
    catalog: Catalog = OWN_CATALOG,
) -> int:
    """Add shapes from pictures, drawings, outlines or meshes. A shape's id is its file's stem.

    Parameters
    ----------
    paths
        Pictures, DXF, SVG, JSON Lines, mesh or point files, or folders of them.
    replace
        Overwrite a different shape of the same id.
    several
        Take each object of a picture as a shape, rather than refuse the picture.
    units
        The unit of drawings' and outlines' coordinates, such as mm or in.
    layer
        Read only this layer of drawings. May be repeated.
    dry_run
        Say what would happen, and store nothing.
    overlay
        A folder in which to save pictures of the outlines that were taken.
    json
        Print a line of JSON a shape.
    """
    read = ReadOptions(several, scale.load(), units, tuple(layer or ()))
    options = EnrollOptions(read, replace, dry_run, outlines=overlay is not None)
    tally = _Tally(json, rows=None if dry_run else _ROWS_SHOWN)
    with catalog.open() as recognizer:
        files = _expand(paths, recognizer.describe().suffixes, tally)
        total, done = sum(map(_steps, files)) if watched() else 0, 0
        with progress("Enrolling", total) as advance:
            by_file = groupby(recognizer.enroll_stream(files, options), lambda each: each.source)
            for source, enrollments in by_file:
                shapes, by_line = [], _is_json_lines(source)
                for enrollment in enrollments:
                    tally.add(enrollment)
                    done += by_line
                    advance(min(done, total), plural(tally.counts.total(), "shape"))
                    shapes += [enrollment.shape] if enrollment.shape else []
                done += not by_line
                if overlay and shapes:
                    _save_outlines(overlay, source, shapes)
    counts = ", ".join(f"{count:,} {status}" for status, count in tally.counts.items())
    say(f"Dry run, so nothing was stored: {counts}" if dry_run else f"Shapes: {counts}")
    return int(Status.REFUSED in tally.counts)


class _Tally:
    """Counts enrollments, and prints every refusal and the first `rows` of the others."""

    def __init__(self, json: bool, rows: int | None) -> None:
        self._json, self._rows = json, rows
        self.counts: Counter[Status] = Counter()

    def add(self, enrollment: Enrollment) -> None:
        row = self.counts.total() - self.counts[Status.REFUSED]
        self.counts[enrollment.status] += 1
        if enrollment.error:
            complain(f"{enrollment.source}: {enrollment.error}")
        if self._json:
            show_json(
                {key: getattr(enrollment, key) for key in ("source", "id", "status", "error")}
            )
        elif not enrollment.error and (self._rows is None or row < self._rows):
            show(f"{enrollment.status:10} {enrollment.id:32} {enrollment.source}")
        elif not enrollment.error and row == self._rows:
            show("...")


def _expand(paths: list[str], suffixes: Collection[str], tally: _Tally) -> list[str | Path]:
    """Folders are listed first, so that the bar knows its end."""
    files: list[str | Path] = []
    for path in paths:
        try:
            files += files_in(Path(path), suffixes) if path and Path(path).is_dir() else [path]
        except BadInput as error:
            tally.add(Enrollment.refusal(path, error))
    return files


def _is_json_lines(file: str | Path) -> bool:
    return Path(file).suffix.lower() in JSON_LINES_SUFFIXES


def _steps(file: str | Path) -> int:
    """How far a file moves the bar: one step, or one for each of its lines."""
    if not (_is_json_lines(file) and Path(file).is_file()):  # a pipe can be read only once
        return 1
    with contextlib.suppress(OSError), Path(file).open("rb") as lines:
        return sum(1 for _ in lines)
    return 1


def _save_outlines(folder: Path, source: str, shapes: list[Shape]) -> None:
    from shapestream.cli.overlay import save_shapes

    picture = read_file(source) if Path(source).suffix.lower() in PICTURE_SUFFIXES else None
    save_shapes(folder, source, shapes, picture)
