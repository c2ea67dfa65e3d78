"""Output. Results go to standard output; progress and messages to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_STDERR = sys.stderr  # a bar replaces `sys.stderr` while it is shown


def printable(text: object) -> str:
    """Names come from files and other users, and must not steer the terminal."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def complain(message: object) -> None:
    say(f"error: {message}")


def show(line: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def show_json(fields: object) -> None:
    print(json.dumps(fields), flush=True)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def report_removal(noun: str, asked: Iterable[str], removed: Iterable[str]) -> int:
    """Gives the exit status."""
    gone = set(removed)
    missing = [name for name in asked if name not in gone]
    for name in missing:
        complain(f"there is no {noun} {name!r}")
    say(f"Removed {plural(len(gone), noun)}")
    return int(bool(missing))


def watched() -> bool:
    return _STDERR.isatty()


@contextmanager
def progress(
    title: str, total: int | None, shown: bool = True
) -> Iterator[Callable[[int, str], None]]:
    """A bar, if a terminal is watching. Gives a function that takes the count done and a note."""
    if not (shown and watched()):
        yield lambda done, note: None
        return
    from rich import progress as bars

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn() if total else bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[note]}", markup=False),
        console=_console(),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results that go to a file must stay out of the bar
    ) as bar:
        task = bar.add_task(printable(title), total=total, note="")
        yield lambda done, note: bar.update(task, completed=done, note=printable(note))


@cache
def _console() -> "Console":
    """Bars that share a console can be nested."""
    from rich.console import Console

    return Console(file=_STDERR, soft_wrap=True)
