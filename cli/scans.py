"""`shapestream recognize`, for 3D scans."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from shapestream.cli.inputs import Failures
from shapestream.cli.terminal import show, show_json
from shapestream.common.errors import BadInput
from shapestream.common.formats import pictures_in
from shapestream.common.recognizer import Recognizer
from shapestream.common.solids import SOLID_SUFFIXES, SolidMatch


def split_scans(spec: str) -> tuple[list[str], bool]:
    """The 3D files that a source names, and whether it also names something else."""
    path = Path(spec)
    with suppress(OSError):  # reading it as a source will say what is wrong
        if spec and path.is_dir():
            files = sorted(each for each in path.iterdir() if not each.name.startswith("."))
            scans = [str(each) for each in files if _is_scan(each) and each.is_file()]
            return scans, not scans or bool(pictures_in(path))
    return ([spec], False) if _is_scan(path) and "://" not in spec else ([], True)


def recognize_scans(
    recognizer: Recognizer, paths: Iterable[str], json: bool, failures: Failures
) -> None:
    for path in paths:
        line = {"source": path, "frame": 0, "objects": [], "final": True, "error": None}
        try:
            match = recognizer.recognize_solid(path)
        except BadInput as error:
            failures.note_file(path, error)
            line["error"] = str(error)
        else:
            line["objects"] = [_fields(match)]
            if not json:
                show(f"{path}: {_summary(match)}")
        if json:
            show_json(line)


def _is_scan(path: Path) -> bool:
    return path.suffix.lower() in SOLID_SUFFIXES


def _fields(match: SolidMatch) -> dict[str, object]:
    matrix = None if match.matrix is None else match.matrix.tolist()
    return vars(match) | {"matrix": matrix, "candidates": [vars(c) for c in match.candidates]}


def _summary(match: SolidMatch) -> str:
    if match.id is None:
        nearest = ", ".join(f"{each.id} {each.score:.2f}" for each in match.candidates[:3])
        return f"(unknown) {match.reason}" + (f"; nearest: {nearest}" if nearest else "")
    return (
        f"{match.id}, score {match.score:.2f}, scale {match.scale:.3g}, {match.visible:.0%} visible"
    )
