"""The demo's second half: learn a template, separate touching cells, and search by population."""

from pathlib import Path

import cv2

from shapestream.cli import charts, detect
from shapestream.cli.demo.cells import slide
from shapestream.cli.overlay import draw
from shapestream.cli.populations import show_matches
from shapestream.cli.terminal import progress, say, show
from shapestream.client import Client, Comparison

_STEPS = 200  # drawn cells are easy
_KINDS = {"round": (1.0, 1.3), "oval": (1.5, 1.9), "long": (2.2, 2.7)}


def count_cells(client: Client, output: Path) -> None:
    """Saves its pictures beside `output`."""
    slides = {f"slide-{seed}": slide(seed) for seed in range(6)}
    images = {name: each.pixels for name, each in slides.items()}
    masks = {name: each.labels for name, each in slides.items()}
    say(f"Learning a deformable template from {len(slides)} pictures of cells")
    with progress("Learning", 100) as advance:
        client.templates.learn(
            "cells",
            images,
            masks,
            steps=_STEPS,
            progress=lambda step: advance(round(100 * step.done), step.stage),
        )

    crowded = slide(10, count=110, size=(640, 480))
    census = client.templates.detect("cells", crowded.pixels)
    show(detect.header("px"))
    show(detect.row(f"a new picture, drawn with {crowded.labels.max()} cells", 0, census))
    cells, plot = (output.with_name(f"{output.stem}-{end}.png") for end in ("cells", "populations"))
    cells.write_bytes(cv2.imencode(".png", draw(crowded.pixels, census))[1].tobytes())

    say("Storing pictures of round, oval and long cells, and searching with another of oval ones")
    for seed, (kind, stretch) in enumerate(2 * list(_KINDS.items())):
        client.populations.add("cells", f"{kind}-{seed // 3 + 1}", slide(20 + seed, stretch).pixels)
    ranking = client.populations.search(
        "cells", slide(30, _KINDS["oval"]).pixels, Comparison(top=4)
    )
    show_matches(ranking)
    charts.histograms(ranking, "oval cells").savefig(plot)
    say(f"Saved the separated cells as {cells}, and the histograms as {plot}")
