"""`shapestream detect`."""

import unicodedata
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from shapestream.cli.exports import MaskFolder, Spreadsheet
from shapestream.cli.inputs import Failures, Sources, bundled, opened, overlay_for
from shapestream.cli.options import NO_SCALE, OWN_CATALOG, Catalog, Scale
from shapestream.cli.templates import TemplateName
from shapestream.cli.terminal import show, show_json
from shapestream.common.forms import census_fields
from shapestream.common.templates import Census

_ROW = "{:>5} {:>7} {:>9} {:>11} {:>10} {:>10}  {}"


def detect(
    template: TemplateName,
    sources: Sources,
    /,
    *,
    also: list[str] | None = None,
    masks: Path | None = None,
    csv: Path | None = None,
    json: bool = False,
    overlay: Path | None = None,
    labelled: bool = False,
    no_outlines: bool = False,
    scale: Scale = NO_SCALE,
    catalog: Catalog = OWN_CATALOG,
) -> int:
    """Separate, count and measure a template's objects in pictures, videos or cameras.

    Parameters
    ----------
    also
        Another template, to compete for the same objects. May be repeated.
    masks
        A folder in which to save a 16-bit label PNG a picture.
    csv
        A file in which to save a row an object.
    json
        Print a line of JSON a frame.
    overlay
        A folder in which to save the frames with numbered outlines.
    labelled
        The sources are label masks, whose objects are only to be fitted and measured.
    no_outlines
        Leave the outlines out of the JSON.
    """
    names, plane, failures = [template, *(also or ())], scale.load(), Failures()
    with catalog.open() as recognizer, ExitStack() as outputs:
        templates = recognizer.templates
        # An unknown template or a bad option is found before any file is written.
        list(templates.stream(names, [], plane=plane, labelled=labelled))
        folder, sheet = masks and MaskFolder(masks), None
        if csv:
            wanted = {unicodedata.normalize("NFC", name) for name in names}
            parameters = [
                p for each in templates.list() if each.name in wanted for p in each.parameters
            ]
            sheet = outputs.enter_context(Spreadsheet(csv, parameters, in_mm=plane is not None))
        if not json:
            show(header("mm" if plane else "px"))
        for spec in bundled(sources):
            with (
                failures.noted(),
                opened(spec) as (source, advance),
                overlay_for(overlay, source) as drawn,
            ):
                pairs = templates.stream_pairs(names, source, plane=plane, labelled=labelled)
                for done, (capture, census) in enumerate(pairs, 1):
                    advance(done, "frames")
                    if json:
                        fields = census_fields(census, not no_outlines)
                        show_json({"source": capture.name, "frame": capture.index, **fields})
                    if census.error:
                        failures.note_frame(source, capture, census.error)
                        continue
                    if not json:
                        show(row(capture.name, capture.index, census))
                    if sheet:
                        sheet.add(capture.name, capture.index, census)
                    if drawn:
                        drawn.write(capture, census)
                    if folder:
                        with failures.noted():
                            folder.add(source, capture, census)
    return failures.status


def header(unit: str) -> str:
    sizes = f"area {unit}2", f"length {unit}", f"width {unit}"
    return _ROW.format("frame", "objects", "on border", *sizes, "source")


def row(source: str, frame: int, census: Census) -> str:
    """The counts, and the median sizes of the objects that the border does not cut."""
    sizes = [each.sizes for each in census.objects if not each.on_border]
    medians = [f"{median(column):.4g}" for column in zip(*sizes, strict=True)] or ["-"] * 3
    return _ROW.format(
        frame, len(census.objects), len(census.objects) - len(sizes), *medians, source
    )
