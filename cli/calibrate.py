"""The commands that lead to millimeters."""

import itertools
from pathlib import Path

from shapestream.cli.terminal import say
from shapestream.common.errors import BadInput

_FRAMES_TO_TRY = 30  # a webcam needs a moment to set its exposure and focus


def board(out: Path = Path("board.pdf"), *, square: float = 25.0) -> None:
    """Write the calibration board, to be printed at 100%.

    Parameters
    ----------
    out
        A new .pdf or .png file.
    square
        The side of a square in mm. The default fits A4 and Letter paper.
    """
    from shapestream.engine.calibration import board_file

    data = board_file(out.suffix, square)
    try:
        with out.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise BadInput(f"cannot write {out}: {error.strerror}") from error
    option = "" if square == 25 else f" --square {square:g}"
    say(f"Wrote {out}. Print it at 100%, lay it flat where the parts will lie, and run")
    say(f"  shapestream calibrate PHOTO{option}")


def calibrate(source: str, *, out: Path = Path("plane.json"), square: float = 25.0) -> None:
    """Measure the table's plane from a view of the printed board.

    Parameters
    ----------
    source
        A photo, or the camera or stream itself, placed as it will be for recognition.
    out
        The file to write. An earlier plane is replaced, but no other file.
    square
        The side of a printed square in mm.
    """
    from shapestream.client.sources import Source
    from shapestream.common.plane import Plane
    from shapestream.engine import calibration

    if out.exists():
        try:
            Plane.load(out)
        except BadInput:
            raise BadInput(f"{out} exists and is not a plane; choose another --out") from None
    cause = "it has no frames"
    with Source(source, patience=10) as frames:
        for capture in itertools.islice(frames, _FRAMES_TO_TRY):
            try:
                found = calibration.calibrate(capture.picture, square)
                break
            except BadInput as error:
                cause = capture.error or str(error)
        else:
            raise BadInput(f"{frames.name}: {cause}")
    found.plane.save(out)
    say(
        f"Wrote {out}: {found.mm_per_pixel:.4g} mm a pixel; {found.corners} corners fit within "
        f"{found.error_mm:.3f} mm (RMS) and span {found.coverage:.0%} of the frame."
    )
