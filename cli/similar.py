"""`shapestream similar` and `duplicates`."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from shapestream.cli.inputs import Failures
from shapestream.cli.options import OWN_CATALOG, Catalog
from shapestream.cli.outputs import check_output, save_picture
from shapestream.cli.terminal import plural, progress, say, show, show_json
from shapestream.common.errors import BadInput
from shapestream.common.inputs import ReadOptions
from shapestream.common.likeness import DEFAULT_TOP, DUPLICATE_TOLERANCE, Ranking, check_top
from shapestream.common.solids import SOLID_SUFFIXES
from shapestream.common.uploads import files_in


def similar(
    paths: Annotated[list[str], Parameter(name="PATH")],
    /,
    *,
    top: int = DEFAULT_TOP,
    json: bool = False,
    sheet: Path | None = None,
    layer: list[str] | None = None,
    catalog: Catalog = OWN_CATALOG,
) -> int:
    """Rank the catalog by likeness to a picture, a drawing or a line sketch.

    Parameters
    ----------
    paths
        Files of one shape each, or folders of them.
    top
        How many shapes to list for each. Default: 10.
    json
        Print a line of JSON a file.
    sheet
        A picture file in which to save each query beside its look-alikes.
    layer
        Read only this layer of drawings. May be repeated.
    """
    check_top(top)
    failures, read = Failures(), ReadOptions(layers=tuple(layer or ()))
    rankings: list[tuple[str, Ranking]] = []
    with catalog.open() as recognizer:
        files = list(
            _files(paths, lambda: recognizer.describe().suffixes - SOLID_SUFFIXES, failures)
        )
        if sheet:
            from shapestream.engine.likeness.sheet import check_size, contact_sheet

            check_output(sheet, files)
            check_size(len(files), top)
        with progress("Ranking", len(files), shown=len(files) > 1) as advance:
            for done, file in enumerate(files, 1):
                try:
                    ranking = recognizer.similar(file, top, outlines=bool(sheet), read=read)
                except BadInput as error:
                    failures.note_file(file, error)
                    if json:
                        show_json({"source": file, "candidates": [], "error": str(error)})
                else:
                    _print(file, ranking, json)
                    rankings += [(Path(file).stem, ranking)] if sheet else []
                advance(done, "files")
    if sheet and rankings:
        save_picture(sheet, contact_sheet(rankings))
    return failures.status


def duplicates(
    *, tolerance: float = DUPLICATE_TOLERANCE, json: bool = False, catalog: Catalog = OWN_CATALOG
) -> None:
    """List the pairs of shapes that nearly coincide, which a camera may confuse.

    Parameters
    ----------
    tolerance
        The largest gap between their edges, as a share of their length. Default: 0.02.
    json
        Print a line of JSON a pair.
    """
    with catalog.open() as recognizer:
        pairs = recognizer.near_duplicates(tolerance)
    for pair in pairs:
        if json:
            show_json(vars(pair))
        else:
            flip = "mirrored" if pair.mirrored else ""
            show(f"{pair.gap:6.2%}  {pair.first:32} {pair.second:32} {flip}".rstrip())
    say(f"{plural(len(pairs), 'pair')} within {100 * tolerance:g}%")


def _files(
    paths: list[str], suffixes: Callable[[], Collection[str]], failures: Failures
) -> Iterator[str]:
    for path in paths:
        try:
            is_folder = path and Path(path).is_dir()
            yield from map(str, files_in(Path(path), suffixes())) if is_folder else [path]
        except BadInput as error:
            failures.note_file(path, error)


def _print(source: str, ranking: Ranking, json: bool) -> None:
    if not ranking.candidates:
        say("The catalog holds no outline. See `shapestream enroll`.")
    if json:
        candidates = [{"id": each.id, "score": each.score} for each in ranking.candidates]
        show_json({"source": source, "candidates": candidates, "error": None})
        return
    show(source)
    for place, each in enumerate(ranking.candidates, 1):
        show(f"{place:5}  {each.score:.2f}  {each.id}")
