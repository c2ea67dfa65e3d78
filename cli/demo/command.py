"""`shapestream demo`."""

import contextlib
import itertools
import os
import sys
import tempfile
import time
import webbrowser
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2

from shapestream.cli.demo.microscope import count_cells
from shapestream.cli.demo.parts import parts, stranger
from shapestream.cli.demo.scene import photograph, placement
from shapestream.cli.overlay import draw
from shapestream.cli.report import HEADER, ranking, row
from shapestream.cli.terminal import say, show
from shapestream.client import Client, Result, Upload
from shapestream.server.run import running_server

_SIZE = (1280, 720)
_FRAMES, _PIXELS_A_FRAME = 60, 14
_SHUTTLED, _RESTING, _FRAMES_A_SECOND = 30, 80, 20
# Each part's place in the last frame: x, y, angle, scale, tilt. The belt runs to the right.
_BELT = {
    "gear": (1110, 170, 10, 1.1, 0),
    "spanner": (1060, 530, 150, 1.15, 20),
    "bracket": (790, 200, 250, 1.1, 40),
    "key": (640, 500, 25, 1.1, 0),
    "hook": (690, 575, 170, 1.1, 0),
    "stranger": (470, 190, 0, 1.0, 0),
    "lever": (290, 520, 80, 1.1, 30),
    "clip": (160, 210, 200, 1.1, 15),
}


def demo(*, output: Path = Path("shapestream-demo.png"), no_browser: bool = False) -> None:
    """Watch a server recognize parts on a belt, then count cells. Needs no files or camera.

    With a display, it also opens the page, and in a terminal keeps serving it until Ctrl-C.

    Parameters
    ----------
    output
        Where to save the belt's last frame, as a PNG. The cells' pictures go beside it.
    no_browser
        Do not open the page.
    """
    say("Starting a server with two index shards, on a catalog of its own")
    pages: list[str] = []
    with (
        tempfile.TemporaryDirectory(prefix="shapestream-demo-") as data,
        running_server(Path(data), "127.0.0.1:0", shards=2, on_page=pages.append) as address,
        Client(address) as client,
    ):
        portraits = [
            Upload(name, photograph([(shape, placement(200, 200, scale=1.4))], (400, 400)))
            for name, shape in parts().items()
        ]
        say(f"Enrolled from one picture each: {', '.join(client.enroll(*portraits))}")
        say(f"Streaming a belt to {address}: tilted parts, two that overlap, and one not enrolled")
        say(f"The page is at {pages[0]}")
        shown = not no_browser and _has_display() and webbrowser.open(f"{pages[0]}#live/watch")
        frame, result = _watch(client)
        output.write_bytes(cv2.imencode(".png", draw(frame, result))[1].tobytes())
        say(f"Saved the last frame as {output}")
        count_cells(client, output)
        if shown and sys.stderr.isatty():
            say("The belt runs on in the page. Click a part, or try your camera. Ctrl-C ends it.")
            with contextlib.suppress(KeyboardInterrupt):
                for _ in client.stream(_to_and_fro(list(_belt())), track=True):
                    pass


def _has_display() -> bool:
    """Without one, `webbrowser` would start a text browser in the terminal."""
    named = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(named) or (sys.platform in ("darwin", "win32") and "SSH_TTY" not in os.environ)


def _to_and_fro(frames: Sequence[bytes]) -> Iterator[bytes]:
    """The belt's last stretch, back and forth without end, resting so that parts can be clicked."""
    last = frames[-_SHUTTLED:]
    for frame in itertools.cycle([*[last[-1]] * _RESTING, *reversed(last), *last]):
        time.sleep(1 / _FRAMES_A_SECOND)
        yield frame


def _watch(client: Client) -> tuple[bytes, Result]:
    """Print each new leader in the rankings, and each part as it is counted."""
    leaders: set[str] = set()
    totals: Counter[str] = Counter()
    show(HEADER)
    for frame, result in client.stream_pairs(_belt(), track=True, provisional=True):
        for found in result.objects:
            if not result.final and found.candidates and found.candidates[0].id not in leaders:
                leaders.add(found.candidates[0].id)
                show(f"{result.frame:5}  ranking: {ranking(found)}")
            if result.final and found.counted:
                totals[found.id or "unknown"] += 1
                show(row(result.frame, found))
        last = frame, result
    show(f"Counted: {', '.join(f'{count} {name}' for name, count in sorted(totals.items()))}")
    return last


def _belt() -> Iterator[bytes]:
    shapes = parts() | {"stranger": stranger()}
    for number in range(_FRAMES):
        behind = (_FRAMES - 1 - number) * _PIXELS_A_FRAME
        placed = [
            (shapes[name], placement(x - behind, *rest)) for name, (x, *rest) in _BELT.items()
        ]
        yield cv2.imencode(".jpg", photograph(placed, _SIZE, seed=number))[1].tobytes()
