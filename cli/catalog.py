"""`shapestream list`, `get` and `remove`."""

from typing import Annotated

from cyclopts import Parameter

from shapestream.cli.options import OWN_CATALOG, Catalog
from shapestream.cli.terminal import complain, plural, report_removal, say, show, show_json
from shapestream.common.errors import NotFound
from shapestream.common.solids import Solid

Ids = Annotated[list[str], Parameter(name="ID")]


def list_shapes(*, json: bool = False, catalog: Catalog = OWN_CATALOG) -> None:
    """List the enrolled shapes.

    Parameters
    ----------
    json
        Print a line of JSON a shape.
    """
    count = 0
    with catalog.open() as recognizer:
        for count, entry in enumerate(recognizer.list_shapes(), 1):
            if json:
                show_json(vars(entry))
                continue
            if count == 1:
                show(f"{'id':32} {'points':>7} {'holes':>6} {'mm/unit':>9}")
            scale = "-" if entry.mm_per_unit is None else f"{entry.mm_per_unit:.4g}"
            holes = "3D" if entry.solid else entry.holes
            show(f"{entry.id:32} {entry.points:7} {holes:>6} {scale:>9}")
    if not json:
        say(plural(count, "shape"))


def get(ids: Ids, /, *, catalog: Catalog = OWN_CATALOG) -> int:
    """Print shapes as JSON Lines that `enroll` reads back.

    Parameters
    ----------
    ids
        The shapes' ids.
    """
    status = 0
    with catalog.open() as recognizer:
        for id in ids:
            try:
                shape = recognizer.get(id)
            except NotFound as error:
                complain(error)
                status = 1
                continue
            if isinstance(shape, Solid):
                show_json({"id": shape.id, "points": shape.points.tolist()})
                continue
            holes = [hole.tolist() for hole in shape.holes]
            show_json(vars(shape) | {"outline": shape.outline.tolist(), "holes": holes})
    return status


def remove(ids: Ids, /, *, catalog: Catalog = OWN_CATALOG) -> int:
    """Remove shapes.

    Parameters
    ----------
    ids
        The shapes' ids.
    """
    with catalog.open() as recognizer:
        return report_removal("shape", ids, recognizer.remove(*ids))
