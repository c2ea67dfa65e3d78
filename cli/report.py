"""Results as JSON Lines, or as a table that grows a row an object."""

from shapestream.cli.terminal import show, show_json
from shapestream.common.forms import result_fields
from shapestream.common.results import Detection, Result

_ROW = "{:>5}  {:24} {:>5} {:>7} {:>7} {:>6} {:>6} {:>4}  {}"
HEADER = _ROW.format("frame", "id", "score", "x", "y", "angle", "scale", "tilt", "notes")


class JsonReport:
    def __init__(self, outlines: bool) -> None:
        self._outlines = outlines

    def start(self) -> None:
        """Lines stand alone, so a new source changes nothing."""

    def add(self, source: str, frame: int, result: Result) -> None:
        show_json({"source": source, "frame": frame, **result_fields(result, self._outlines)})


class TableReport:
    """A tracked object gets a row when it appears, and another only if its name changes."""

    def __init__(self) -> None:
        self._source: str | None = None
        self._names: dict[int, str | None] = {}  # by track

    def start(self) -> None:
        self._names.clear()

    def add(self, source: str, frame: int, result: Result) -> None:
        if result.error:
            return
        if self._source is None:
            show(HEADER)
        if source != self._source:
            self._source = source
            show(f"{source}: no object" if not result.objects and result.final else source)
        for found in result.objects:
            if not result.final:
                show(f"{frame:5}  ranking: {ranking(found)}")
            elif found.track is None or self._names.get(found.track, "") != found.id:
                show(row(frame, found))
                if found.track is not None:
                    self._names[found.track] = found.id


def ranking(found: Detection) -> str:
    return ", ".join(f"{each.id} {each.score:.2f}" for each in found.candidates[:3])


def row(frame: int, found: Detection) -> str:
    pose = found.pose
    place = [f"{value:.1f}" for value in found.center]
    turn = [f"{pose.angle:.1f}", f"{pose.scale:.3g}", f"{pose.tilt:.0f}"] if pose else ["-"] * 3
    score = "-" if found.id is None else f"{found.score:.2f}"
    name = found.id or "(unknown)"
    return _ROW.format(frame, name, score, *place, *turn, "; ".join(_notes(found))).rstrip()


def _notes(found: Detection) -> list[str]:
    notes = [] if found.track is None else [f"track {found.track}"]
    if found.size_mm and found.center_mm:
        notes.append(
            "{:.1f} x {:.1f} mm at {:.1f}, {:.1f}".format(*found.size_mm, *found.center_mm)
        )
    if found.pose and found.pose.mirrored:
        notes.append("mirrored")
    if found.pose and found.pose.visible < 0.95:
        notes.append(f"{found.pose.visible:.0%} visible")
    if found.reason:
        notes.append(found.reason)
    if found.alike:
        notes.append(f"looks the same as {', '.join(found.alike[:3])}")
    if found.id is None and found.candidates:
        notes.append(f"nearest: {ranking(found)}")
    return notes
