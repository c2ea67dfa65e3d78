"""`shapestream recognize`."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from shapestream.cli.inputs import Failures, opened, overlay_for
from shapestream.cli.options import NO_SCALE, OWN_CATALOG, Catalog, Scale
from shapestream.cli.report import JsonReport, TableReport
from shapestream.cli.scans import recognize_scans, split_scans
from shapestream.cli.terminal import plural, progress, say
from shapestream.client.sources import Source
from shapestream.common.errors import BadInput
from shapestream.common.plane import Plane
from shapestream.common.recognizer import Recognizer
from shapestream.common.results import Result


def recognize(
    sources: Annotated[list[str], Parameter(name="SOURCE")],
    /,
    *,
    json: bool = False,
    overlay: Path | None = None,
    track: Annotated[bool | None, Parameter(negative="--no-track")] = None,
    provisional: bool = False,
    no_outlines: bool = False,
    scale: Scale = NO_SCALE,
    catalog: Catalog = OWN_CATALOG,
) -> int:
    """Find enrolled shapes in pictures, videos, cameras or 3D scans.

    Parameters
    ----------
    sources
        Pictures, folders, video files, camera numbers, RTSP or HTTP addresses, or 3D files.
    json
        Print a line of JSON a frame.
    overlay
        A folder in which to save the frames with outlines, names and scores.
    track
        Follow and count objects from frame to frame. Default: for videos and live sources.
    provisional
        Also print rankings as they form, before each frame's final answer.
    no_outlines
        Leave the outlines out of the JSON.
    """
    report = JsonReport(outlines=not no_outlines) if json else TableReport()
    plane = scale.load()
    with catalog.open() as recognizer:
        if next(recognizer.list_shapes(), None) is None:
            say("The catalog is empty, so every object will be unknown. See `shapestream enroll`.")
        run = _Run(recognizer, report, overlay, track, plane, provisional)
        with progress("Recognizing", len(sources), shown=len(sources) > 1) as advance:
            for done, spec in enumerate(sources, 1):
                scans, more = split_scans(spec)
                recognize_scans(recognizer, scans, json, run.failures)
                if more:
                    run.handle(spec)
                advance(done, "sources")
    return run.failures.status


@dataclass
class _Run:
    recognizer: Recognizer
    report: JsonReport | TableReport
    overlay: Path | None
    track: bool | None
    plane: Plane | None
    provisional: bool
    failures: Failures = field(default_factory=Failures)

    def handle(self, spec: str) -> None:
        """A source that fails spoils no other."""
        try:
            with opened(spec) as (source, advance):
                self._follow(source, advance)
        except BadInput as error:
            self.failures.note(error)
            if Path(spec).is_file():  # anything else may be an address with a password
                self.report.add(spec, 0, Result(error=str(error)))

    def _follow(self, source: Source, advance: Callable[[int, str], None]) -> None:
        totals: Counter[str] = Counter()
        frames = dropped = 0
        with ExitStack() as stack:
            overlay = stack.enter_context(overlay_for(self.overlay, source))
            if source.moving if self.track is None else self.track:  # also after Ctrl-C
                stack.callback(lambda: _summarize(source.name, frames, dropped, totals))
            self.report.start()
            for capture, result in self.recognizer.stream_pairs(
                source, track=self.track, plane=self.plane, provisional=self.provisional
            ):
                self.report.add(capture.name, capture.index, result)
                if not result.final:
                    continue
                if result.error:
                    self.failures.note_frame(source, capture, result.error)
                if overlay:
                    overlay.write(capture, result)
                totals.update(found.id or "unknown" for found in result.objects if found.counted)
                frames, dropped = frames + 1, result.dropped
                advance(frames, f"frames, {dropped:,} dropped" if source.live else "frames")


def _summarize(name: str, frames: int, dropped: int, totals: Counter[str]) -> None:
    counted = plural(totals.total(), "object")
    say(f"{name}: {plural(frames, 'frame')}, {dropped:,} dropped, {counted} counted")
    for id, count in sorted(totals.items()):
        say(f"{count:7,}  {id}")
