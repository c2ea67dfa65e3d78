"""`shapestream status`, `scale`, `backup` and `restore`."""

from dataclasses import asdict
from datetime import timedelta
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from shapestream.cli.options import DEFAULT_SERVER, Server
from shapestream.cli.terminal import plural, say, show, show_json


def status(*, json: bool = False, server: Server = DEFAULT_SERVER) -> int:
    """Say how a server and its actors are doing. Exit status 1 if it cannot answer frames.

    Parameters
    ----------
    json
        Print one line of JSON, with each actor's node and process.
    """
    with server.connect() as client:
        now = client.status()
    if json:
        show_json({"serving": now.serving, **asdict(now)})
        return int(not now.serving)
    state = "serving" if now.serving else "NOT serving"
    show(f"Shapestream {now.version}, {state}, up for {timedelta(seconds=int(now.uptime))}")
    show(
        f"{plural(now.shapes, 'shape')}, {plural(now.calls, 'open call')},"
        f" {plural(now.frames, 'frame')} answered, {now.waiting:,} waiting"
    )
    show(f"{'actors':16} {'ready':>7} {'nodes':>6} {'restarts':>9}")
    by_role = attrgetter("role")
    for role, group in groupby(sorted(now.actors, key=by_role), by_role):
        actors = list(group)
        ready = f"{sum(actor.ready for actor in actors)}/{len(actors)}"
        nodes = len({actor.node for actor in actors if actor.ready})
        show(f"{role:16} {ready:>7} {nodes:6} {sum(actor.restarts for actor in actors):9}")
    return int(not now.serving)


def scale(*, fitters: int, server: Server = DEFAULT_SERVER) -> None:
    """Add fitting actors to a running server.

    Parameters
    ----------
    fitters
        How many there are to be. New ones go to the nodes that have the fewest.
    """
    with server.connect() as client:
        client.scale(fitters)
    say(f"The server will have {plural(fitters, 'fitter')}; `shapestream status` shows them start")


def backup(file: Path, /, *, data: Path | None = None, replace: bool = False) -> None:
    """Copy the catalog to one file. A server may go on using it.

    Parameters
    ----------
    file
        The file to write.
    data
        The data folder. Default: the user's own.
    replace
        Overwrite the file if it exists.
    """
    from shapestream.engine.catalog.backup import back_up
    from shapestream.engine.local import data_folder

    back_up(data_folder(data), file, replace)
    say(f"Wrote {file}")


def restore(file: Path, /, *, data: Path | None = None, replace: bool = False) -> None:
    """Make the catalog equal to a backup. A server may go on using it.

    Parameters
    ----------
    file
        A file written by `shapestream backup`.
    data
        The data folder. Default: the user's own.
    replace
        Give up whatever the catalog holds and the backup does not.
    """
    from shapestream.engine.catalog import backup
    from shapestream.engine.local import data_folder

    added, removed = backup.restore(data_folder(data), file, replace)
    say(f"Restored {file}: added {plural(added, 'shape')}, and removed {removed:,}")
