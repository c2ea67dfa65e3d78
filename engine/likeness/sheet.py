"""A contact sheet of rankings. It needs only OpenCV, so a client can draw it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.likeness import Ranking

MAX_CELLS = 2500
_COLUMNS = 10
_WIDTH, _HEIGHT, _PICTURE = 150, 170, 120
_QUERY, _SHAPE, _TEXT = (190, 110, 20), (70, 70, 70), (30, 30, 30)
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.42


def contact_sheet(rankings: Sequence[tuple[str, Ranking]]) -> Array:
    """BGR pixels: each named query in blue, and to its right its look-alikes, ten to a row.

    The rankings must have been made with `outlines`.
    """
    if not rankings or not all(ranking.rings for _, ranking in rankings):
        raise BadInput("a contact sheet needs at least one ranking, made with its outlines")
    check_size(len(rankings), max(len(ranking.candidates) for _, ranking in rankings))
    cells, top = [], 0
    for name, ranking in rankings:
        cells.append((top, 0, ranking.rings, _QUERY, name, "query"))
        for place, each in enumerate(ranking.candidates):
            row, column = divmod(place, _COLUMNS)
            cells.append((top + row, 1 + column, each.rings, _SHAPE, each.id, f"{each.score:.2f}"))
        top = cells[-1][0] + 1
    columns = 1 + max(cell[1] for cell in cells)
    sheet = np.full((top * _HEIGHT, columns * _WIDTH, 3), 255, np.uint8)
    for row, column, rings, color, *captions in cells:
        _draw(sheet[row * _HEIGHT :, column * _WIDTH :][:_HEIGHT, :_WIDTH], rings, color, captions)
    return sheet


def check_size(queries: int, top: int) -> None:
    cells = queries * max(math.ceil(top / _COLUMNS), 1) * (1 + min(top, _COLUMNS))
    if cells > MAX_CELLS:
        raise BadInput(f"the sheet would have {cells} cells; the limit is {MAX_CELLS}")


def _draw(
    cell: Array, rings: Sequence[Array], color: Sequence[int], captions: Sequence[str]
) -> None:
    low, high = rings[0].min(axis=0).astype(float), rings[0].max(axis=0).astype(float)
    scale, middle = _PICTURE / (high - low).max(), (_WIDTH / 2, _PICTURE / 2 + 8)
    fixed = [
        np.rint(((ring - (low + high) / 2) * scale + middle) * 16).astype(np.int32)
        for ring in rings
    ]
    cv2.fillPoly(cell, fixed, color, cv2.LINE_AA, shift=4)
    for line, caption in enumerate(captions):
        text = caption if len(caption) <= 20 else f"{caption[:8]}...{caption[-9:]}"
        (width, _), _ = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
        origin = (max((_WIDTH - width) // 2, 0), _PICTURE + 25 + 16 * line)
        cv2.putText(cell, text, origin, _FONT, _FONT_SCALE, _TEXT, 1, cv2.LINE_AA)
