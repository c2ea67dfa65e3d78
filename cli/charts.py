"""A population search as figures: its histograms, and its pictures side by side."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from shapestream.cli.overlay import claim, legible, make_folder
from shapestream.common.errors import BadInput
from shapestream.common.populations import Ranking

_SUFFIXES = (".png", ".svg", ".pdf")
_LINES, _PICTURES = 5, 24  # more would be unreadable


def histograms(ranking: Ranking, query: str) -> Figure:
    """A panel a parameter: the query's as bars, and the best matches' as lines."""
    figure, panels = _grid(len(ranking.parameters), 4, (3.4, 3.2))
    units = {
        "area": f" ({ranking.unit}²)",
        "length": f" ({ranking.unit})",
        "width": f" ({ranking.unit})",
    }
    places, matches = range(ranking.centers.shape[1]), ranking.matches[:_LINES]
    for row, (panel, name) in enumerate(zip(panels, ranking.parameters, strict=True)):
        marks: list[Any] = [
            panel.bar(places, ranking.query.histograms[row], color="0.82"),
            *(
                panel.plot(places, each.histograms[row], marker="o", markersize=4)[0]
                for each in matches
            ),
        ]
        ticks = places[:: 1 + (len(places) - 1) // 6]
        values = [f"{float(f'{ranking.centers[row, tick]:.3g}'):g}" for tick in ticks]
        panel.set_xticks(ticks, values, fontsize=8, rotation=35, ha="right", rotation_mode="anchor")
        panel.set(xlabel=name + units.get(name, ""), ylabel="share of objects")
        panel.spines[["top", "right"]].set_visible(False)
    labels = [f"{_text(query)} (query)", *(f"{_text(m.name)} ({m.distance:.3f})" for m in matches)]
    figure.legend(
        marks, labels, loc="outside upper center", ncols=min(len(panels), 3), frameon=False
    )
    return figure


def contact_sheet(ranking: Ranking, query: str) -> Figure:
    shown = (ranking.query, *ranking.matches)[:_PICTURES]
    figure, panels = _grid(len(shown), 3 if len(shown) < 10 else 4, (3.4, 3.1))
    for rank, (panel, each) in enumerate(zip(panels, shown, strict=True)):
        if each.thumbnail:
            panel.imshow(Image.open(io.BytesIO(each.thumbnail), formats=["JPEG"]).convert("RGB"))
        title = (
            f"{rank}. {_text(each.name)}\ndistance {each.distance:.3f}"
            if rank
            else f"{_text(query)}\nquery"
        )
        panel.set_title(f"{title}, {each.objects:,} objects", fontsize=10)
        panel.set_axis_off()
    return figure


def save(figure: Figure, path: Path) -> Path:
    """As with overlays, no file is replaced. Returns the path that was free."""
    if path.suffix.lower() not in _SUFFIXES:
        raise BadInput(f"cannot write {path}: its name must end in {', '.join(_SUFFIXES)}")
    free = claim(make_folder(path.parent), path.stem, path.suffix)
    figure.savefig(free, dpi=110)
    return free


def _grid(count: int, columns: int, inches: tuple[float, float]) -> tuple[Figure, Sequence[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure((inches[0] * columns, inches[1] * rows + 0.5), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _text(name: str) -> str:
    """Matplotlib would read what stands between dollar signs as mathematics."""
    return legible(name).replace("$", r"\$")
