"""`shapestream serve`."""

import contextlib
import time
from pathlib import Path

from shapestream.cli.terminal import say
from shapestream.common.addresses import DEFAULT_ADDRESS


def serve(
    *,
    data: Path | None = None,
    listen: str = DEFAULT_ADDRESS,
    page: str | None = None,
    shards: int | None = None,
    ray: str | None = None,
    insecure: bool = False,
) -> None:
    """Run the gRPC server and the browser page until Ctrl-C or SIGTERM.

    Parameters
    ----------
    data
        The data folder. Default: the user's own.
    listen
        HOST:PORT; port 0 takes a free one. Default: 127.0.0.1:7150.
    page
        HOST:PORT of the page. Default: 127.0.0.1:7151, or a free port if that is taken.
    shards
        How many actors share the index. Default: 1, or 2 with eight cores or more.
    ray
        The address of a Ray cluster to join. Default: start a private one, on loopback.
    insecure
        Allow listening beyond loopback, although there is no encryption and no access control.
    """
    from shapestream.engine.local import data_folder
    from shapestream.server.run import running_server

    folder = data_folder(data)
    server = running_server(
        folder,
        listen,
        shards=shards,
        ray=ray,
        insecure=insecure,
        page=page,
        on_page=lambda url: say(f"The page is at {url}"),
    )
    with contextlib.suppress(KeyboardInterrupt), server as address:
        say(f"Serving {folder} on {address}")
        while True:
            time.sleep(3600)
