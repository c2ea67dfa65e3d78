"""A rough line sketch, with gaps, overshoots and inner detail, to the outline that it suggests."""

from collections.abc import Sequence

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour

_SIDE = 320
"""Pixels along the sketch while it is worked on."""

_MARGIN = 40
_REACHES = (1, 3, 6, 12, 24)
"""How far, in turn, strokes are thickened to meet one another."""

_WIDEST_GAP = 0.5 * _SIDE
_WIDEST_LINE = 0.04 * _SIDE
_MOST_ENDS = 400
_FAINTEST_INK = 20


def outline_of_picture(pixels: Array) -> Array | None:
    """(n, 2) at an arbitrary scale, or None unless the picture is thin lines on a plain ground."""
    gray = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]
    if (shrink := 2 * _SIDE / max(gray.shape)) < 1:
        size = [max(round(side * shrink), 1) for side in gray.shape[::-1]]
        gray = cv2.resize(gray, size, interpolation=cv2.INTER_AREA)
    paper = int(np.median(gray[::4, ::4]))
    if int(gray.max()) - paper > paper - int(gray.min()):
        gray, paper = 255 - gray, 255 - paper
    ground = cv2.morphologyEx(gray, cv2.MORPH_CLOSE, np.ones((max(gray.shape) // 40 * 2 + 3,) * 2))
    contrast = cv2.subtract(ground, gray)
    level, ink = cv2.threshold(contrast, 0, 255, cv2.THRESH_OTSU)
    inked = cv2.countNonZero(ink)
    strength = cv2.mean(contrast, ink)[0]
    if strength < _FAINTEST_INK or np.count_nonzero(ground < paper - 0.7 * strength) > inked / 2:
        return None
    ink = _without_specks((contrast > min(level, strength / 2)).astype(np.uint8))
    if np.r_[ink[0], ink[-1], ink[:, 0], ink[:, -1]].mean() > 0.2:  # a tight margin is no line
        return None
    x, y, width, height = cv2.boundingRect(ink)
    scale = _SIDE / max(width, height)
    size = [max(round(side * scale), 1) for side in (width, height)]
    ink = cv2.resize(255 * ink[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA)
    inside = np.pad(ink > 40, _MARGIN)
    if not inside.any() or np.quantile(_distance_from(~inside)[inside], 0.95) > _WIDEST_LINE / 2:
        return None
    return _enclosed(inside.astype(np.uint8))


def outline_of_strokes(strokes: Sequence[Contour]) -> Array:
    """(n, 2) at an arbitrary scale, from checked pen strokes in any order and direction."""
    points = np.concatenate([stroke.points for stroke in strokes])
    low, scale = points.min(axis=0), _SIDE / np.ptp(points, axis=0).max()
    ink = np.zeros((_SIDE + 2 * _MARGIN,) * 2, np.uint8)
    for stroke in strokes:
        line = np.rint((stroke.points - low) * scale + _MARGIN).astype(np.int32)
        cv2.polylines(ink, [line], stroke.closed, 1)
    outline = _enclosed(ink)
    if outline is None:
        raise BadInput("the strokes enclose no shape, even with their gaps bridged")
    return outline


def _without_specks(ink: Array) -> Array:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(ink)
    lengths = stats[:, 2:4].max(axis=1)
    lengths[0] = 0
    return (lengths > 0.06 * lengths.max()).astype(np.uint8)[labels]


def _enclosed(ink: Array) -> Array | None:
    """The outline of the first body that holds nearly all strokes, as they are thickened."""
    from skimage.morphology import skeletonize  # slow to import, and only sketches need it

    lines = skeletonize(cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((3, 3)))).astype(np.uint8)
    drawn, best, best_share = lines > 0, None, 0.6
    _join_ends(lines)
    apart = _distance_from(lines > 0)
    for reach in _REACHES:
        rings, _ = cv2.findContours(
            (apart <= reach).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        filled = cv2.drawContours(np.zeros_like(lines), rings, -1, 1, cv2.FILLED)
        # Wearing away a little more than was added drops the strokes that enclose nothing.
        core = _distance_from(filled == 0) > reach + 2
        beyond = _distance_from(core)
        rings, _ = cv2.findContours(
            (beyond <= 2).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        if np.count_nonzero(core) < np.count_nonzero(ink):
            continue
        ring = max(rings, key=cv2.contourArea)
        body = cv2.drawContours(np.zeros_like(lines), [ring], -1, 1, cv2.FILLED)
        share = float(np.mean(_distance_from(body > 0)[drawn] < 0.03 * _SIDE))
        if share > best_share + 0.03:
            best, best_share = ring[:, 0].astype(float), share
        if share > 0.9:
            break
    return best


def _distance_from(mask: Array) -> Array:
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5)


def _join_ends(lines: Array) -> None:
    """Draw a line between each two loose ends, nearest first."""
    neighbors = cv2.boxFilter(lines, -1, (3, 3), normalize=False)
    ends = np.argwhere((lines > 0) & (neighbors == 2))
    if len(ends) > _MOST_ENDS:
        return
    _, labels, stats, _ = cv2.connectedComponentsWithStats(lines)
    strokes = labels[tuple(ends.T)].astype(int)
    gaps = np.linalg.norm(ends[:, None] - ends, axis=2)
    # A stroke may close on itself only if it goes the long way round.
    gaps[(strokes[:, None] == strokes) & (stats[strokes, cv2.CC_STAT_AREA] < 2.5 * gaps)] = np.inf
    np.fill_diagonal(gaps, np.inf)
    while gaps.size and gaps.min() < _WIDEST_GAP:
        pair = list(np.unravel_index(gaps.argmin(), gaps.shape))
        first, second = ends[pair, ::-1].tolist()
        cv2.line(lines, first, second, 1)
        gaps[pair] = gaps[:, pair] = np.inf
