"""`shapestream populations`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from shapestream.cli.inputs import Failures, Sources, frame_name, opened
from shapestream.cli.options import NO_SCALE, OWN_CATALOG, Catalog, Scale
from shapestream.cli.templates import TemplateName
from shapestream.cli.terminal import plural, report_removal, say, show, show_json
from shapestream.common.errors import BadInput, naming
from shapestream.common.populations import Comparison, Population, Ranking

populations = App("populations", help="Store pictures' populations, and search by them.")


@populations.command(sort_key=0)
def add(
    template: TemplateName,
    sources: Sources,
    /,
    *,
    replace: bool = False,
    scale: Scale = NO_SCALE,
    catalog: Catalog = OWN_CATALOG,
) -> int:
    """Detect each picture's objects, and store their shapes under the picture's stem.

    Parameters
    ----------
    replace
        Overwrite a different picture of the same name.
    """
    plane, failures = scale.load(), Failures()
    counts: Counter[str] = Counter()
    taken: dict[str, str] = {}  # so that --replace never lets one file overwrite another's
    with catalog.open() as recognizer:
        for spec in sources:
            with failures.noted(), opened(spec) as (source, advance):
                for done, capture in enumerate(source, 1):
                    name = frame_name(source, capture)
                    with failures.noted(), naming(capture.name):
                        if taken.setdefault(name, capture.name) != capture.name:
                            raise BadInput(f"{taken[name]} has just taken its name; rename one")
                        status, entry = recognizer.populations.add(
                            template, name, capture, plane=plane, replace=replace
                        )
                        counts[status] += 1
                        show(f"{status:10} {entry.name:32} {plural(entry.objects, 'object')}")
                    advance(done, "pictures")
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    say(f"Pictures: {tally or 'none stored'}")
    return failures.status


@populations.command(sort_key=1)
def search(
    template: TemplateName,
    picture: str,
    /,
    *,
    parameter: list[str] | None = None,
    bins: int = Comparison.bins,
    metric: Literal["bhattacharyya", "chi-squared", "intersection"] = "bhattacharyya",
    top: int = Comparison.top,
    json: bool = False,
    plot: Path | None = None,
    sheet: Path | None = None,
    scale: Scale = NO_SCALE,
    catalog: Catalog = OWN_CATALOG,
) -> None:
    """Rank the stored pictures by how like this picture's their objects are.

    Parameters
    ----------
    picture
        The query.
    parameter
        What to compare: one of the template's parameters, or area, length, width, circularity,
        roughness or cost. May be repeated. Default: stretch, area, circularity and roughness.
    bins
        How many bins each histogram has. Default: 6.
    metric
        The distance between histograms. Default: bhattacharyya.
    top
        How many matches to give. Default: 5.
    json
        Print the matches and their histograms as a line of JSON.
    plot
        A PNG, SVG or PDF file in which to save the histograms.
    sheet
        A PNG, SVG or PDF file in which to save the query beside its best matches.
    """
    comparison = Comparison(parameter or Comparison.parameters, bins, metric, top, bool(sheet))
    plane = scale.load()
    with catalog.open() as recognizer, naming(picture):
        ranking = recognizer.populations.search(template, picture, comparison, plane=plane)
    if json:
        show_json({"source": picture, **_fields(ranking)})
    else:
        show_matches(ranking)
    if not ranking.matches:
        say("No picture is stored with this template. See `shapestream populations add`.")
    if plot or sheet:
        from shapestream.cli import charts

        for path, draw in ((plot, charts.histograms), (sheet, charts.contact_sheet)):
            if path:
                say(f"Saved {charts.save(draw(ranking, Path(picture).stem), path)}")


@populations.command(name="list", sort_key=2)
def list_populations(
    template: TemplateName, /, *, json: bool = False, catalog: Catalog = OWN_CATALOG
) -> None:
    """List a template's stored pictures.

    Parameters
    ----------
    json
        Print a line of JSON a picture.
    """
    with catalog.open() as recognizer:
        entries = recognizer.populations.list(template)
    for each in entries:
        if json:
            show_json(vars(each))
        else:
            show(f"{each.name:32} {plural(each.objects, 'object')}, in {each.unit}")
    if not json:
        say(plural(len(entries), "picture"))


@populations.command(sort_key=3)
def remove(
    template: TemplateName,
    names: Annotated[list[str], Parameter(name="NAME")],
    /,
    *,
    catalog: Catalog = OWN_CATALOG,
) -> int:
    """Remove stored pictures.

    Parameters
    ----------
    names
        The pictures' names.
    """
    with catalog.open() as recognizer:
        return report_removal("picture", names, recognizer.populations.remove(template, *names))


def show_matches(ranking: Ranking) -> None:
    show(f"{'distance':>8} {'objects':>7}  name")
    for match in ranking.matches:
        show(f"{match.distance:8.3f} {match.objects:7}  {match.name}")


def _fields(ranking: Ranking) -> dict[str, Any]:
    def of(population: Population) -> dict[str, Any]:
        histograms = dict(zip(ranking.parameters, population.histograms.tolist(), strict=True))
        return {"objects": population.objects, "histograms": histograms}

    return {
        **of(ranking.query),
        "unit": ranking.unit,
        "centers": dict(zip(ranking.parameters, ranking.centers.tolist(), strict=True)),
        "matches": [{"name": m.name, "distance": m.distance, **of(m)} for m in ranking.matches],
    }
