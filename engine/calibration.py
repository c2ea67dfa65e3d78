"""A printable ChArUco board, and the plane that one photo of it gives."""

import io
import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Picture
from shapestream.common.plane import Plane
from shapestream.engine.readers import pictures

# Boards that users have printed must keep working, so the pattern never changes.
COLUMNS, ROWS = 7, 9
SQUARE_MM = 25.0
"""At this size the sheet fits both A4 and Letter paper."""
MIN_CORNERS = 12
MAX_MISFIT = 0.015
"""The root mean square error allowed at the corners, as a share of a square's side."""

_MARKER = 0.7
_SQUARE_PX = 300
_MARGIN_PX, _CAPTION_PX = 120, 180
_SEARCH_PX = 1600


@dataclass(frozen=True)
class Calibration:
    """A plane, and how far to trust it."""

    plane: Plane
    corners: int
    error_mm: float
    """The root mean square distance of the corners from where the plane puts them."""
    mm_per_pixel: float
    """At the middle of the board."""
    coverage: float
    """The share of the frame that the corners span. Errors grow with the distance from them."""


def board_sheet(square_mm: float = SQUARE_MM) -> Image.Image:
    """The board with a margin and a caption. Its `info["dpi"]` prints it at true size."""
    _check_square(square_mm)
    width, height = COLUMNS * _SQUARE_PX, ROWS * _SQUARE_PX
    sheet = Image.new("L", (width + 2 * _MARGIN_PX, height + 2 * _MARGIN_PX + _CAPTION_PX), 255)
    sheet.paste(Image.fromarray(_board().generateImage((width, height))), (_MARGIN_PX, _MARGIN_PX))
    caption = (
        f"Shapestream board, {square_mm:g} mm squares. Print at 100%, not fitted to the page.\n"
        f"The pattern must measure {COLUMNS * square_mm:g} x {ROWS * square_mm:g} mm. "
        "Its top left corner is (0, 0); x runs right, y down."
    )
    corner = (_MARGIN_PX, height + 2 * _MARGIN_PX - 20)
    ImageDraw.Draw(sheet).text(corner, caption, 0, ImageFont.load_default(44), spacing=20)
    sheet = sheet.convert("1", dither=Image.Dither.NONE)
    sheet.info["dpi"] = (25.4 * _SQUARE_PX / square_mm,) * 2
    return sheet


def board_file(suffix: str, square_mm: float = SQUARE_MM) -> bytes:
    """The board as a ".pdf" or ".png" file that states its true size."""
    if suffix.lower() not in (".pdf", ".png"):
        raise BadInput("the board's file name must end in .pdf or .png")
    sheet, file = board_sheet(square_mm), io.BytesIO()
    sheet.save(file, suffix[1:], dpi=sheet.info["dpi"])
    return file.getvalue()


def calibrate(photo: Picture, square_mm: float = SQUARE_MM) -> Calibration:
    """The plane that the board lies on, in the board's axes, which turn the same way as pixels."""
    _check_square(square_mm)
    pixels = pictures.load(photo)
    gray = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]
    seen, squares = _find_corners(gray)
    if len(seen) < MIN_CORNERS:
        if len(_find_corners(cv2.flip(gray, 1))[0]) >= MIN_CORNERS:
            raise BadInput("the board is seen mirrored; turn off the camera's mirroring")
        raise BadInput(
            f"found {len(seen)} of the board's corners, and {MIN_CORNERS} are needed; "
            "show the sheet from `shapestream board` sharp, large and free of glare"
        )
    if min(len(np.unique(axis)) for axis in squares.T) < 3:
        raise BadInput("only a narrow strip of the board was found; show more of it")
    true = squares * square_mm
    matrix: Array = cv2.findHomography(seen, true)[0]
    misfit = cv2.perspectiveTransform(seen[None], matrix)[0] - true
    error = float(np.sqrt((misfit**2).sum(axis=1).mean()))
    if error > MAX_MISFIT * square_mm:
        raise BadInput(
            f"the corners miss a flat plane by {error:.2f} mm, and {MAX_MISFIT * square_mm:.2f} mm "
            "is allowed; the sheet is bent, the photo is blurred, or the lens distorts too much"
        )
    matrix /= matrix[2] @ (*seen.mean(axis=0), 1)  # weights are positive on the table's side
    return Calibration(
        Plane(matrix, (gray.shape[1], gray.shape[0])),
        len(seen),
        error,
        math.sqrt(np.linalg.det(matrix)),
        cv2.contourArea(cv2.convexHull(seen.astype(np.float32))) / gray.size,
    )


def _check_square(square_mm: float) -> None:
    if not 1 <= square_mm <= 500:
        raise BadInput(f"a square must be 1 to 500 mm wide, not {square_mm:g}")


def _board() -> cv2.aruco.CharucoBoard:
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoBoard((COLUMNS, ROWS), 1.0, _MARKER, markers)


def _find_corners(gray: Array) -> tuple[Array, Array]:
    """The board's inner corners, (n, 2) in pixels and (n, 2) in squares."""
    board = _board()
    detector = cv2.aruco.CharucoDetector(board)
    best: tuple[Array, Array] = (np.empty((0, 2)), np.empty((0, 2)))
    # The detector's windows suit a webcam. A small board in a large photo needs the full size.
    for step in sorted({math.ceil(max(gray.shape) / _SEARCH_PX), 1}, reverse=True):
        rows, columns = (side // step for side in gray.shape)
        if min(rows, columns) < ROWS:
            continue
        whole = gray[: rows * step, : columns * step]
        small = cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
        corners, ids, _, _ = detector.detectBoard(small)
        if ids is not None and len(ids) > len(best[0]):
            squares = np.asarray(board.getChessboardCorners(), float)[ids.ravel().astype(int), :2]
            best = (corners.reshape(-1, 2) + 0.5) * step - 0.5, np.rint(squares)
        if len(best[0]) >= 3 * MIN_CORNERS:
            break
    return (_refine(gray, best[0]), best[1]) if len(best[0]) >= MIN_CORNERS else best


def _refine(gray: Array, corners: Array) -> Array:
    """Sub-pixel corners at full size, from windows that stay clear of the markers."""
    distances = np.linalg.norm(corners[:, None] - corners, axis=2)
    side = np.median(np.sort(distances, axis=1)[:, 1])
    window = max(2, int(side * (1 - _MARKER) / 2 * 0.8))
    stop = (cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, 40, 0.001)
    refined = cv2.cornerSubPix(gray, corners.astype(np.float32), (window, window), (-1, -1), stop)
    return refined.reshape(-1, 2).astype(float)
