"""`shapestream serve`."""

import contextlib
import logging
import time
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter

from shapestream.cli.terminal import say
from shapestream.common.addresses import DEFAULT_ADDRESS
from shapestream.common.limits import MAX_STREAMS


@Parameter(name="*", group="Actors")
@dataclass(frozen=True, kw_only=True)
class Actors:
    ray: str | None = None
    """The address of a Ray cluster to join. Default: start a private one, on loopback."""
    shards: int | None = None
    """How many actors share the index. Default: 1."""
    replicas: int | None = None
    """How many copies of each shard there are. Default: 1, or 2 on a cluster of several nodes."""
    aggregators: int | None = None
    """How many actors take frames. Default: one a core, up to eight a node."""
    fitters: int | None = None
    """How many actors of each kind fit shapes and templates. Default: as many."""


@Parameter(name="*", group="Security")
@dataclass(frozen=True, kw_only=True)
class Secrets:
    tokens: Path | None = None
    """A file with lines of `read TOKEN` and `write TOKEN`. Needed beyond loopback."""
    tls_cert: Path | None = None
    """The server's certificate chain, in PEM."""
    tls_key: Path | None = None
    """Its private key, in PEM."""
    plaintext: bool = False
    """Listen beyond loopback without TLS, as behind a proxy that encrypts."""


_USUAL_ACTORS, _NO_SECRETS = Actors(), Secrets()


def serve(
    *,
    data: Path | None = None,
    listen: str = DEFAULT_ADDRESS,
    page: str | None = None,
    metrics: str | None = None,
    max_streams: int = MAX_STREAMS,
    actors: Actors = _USUAL_ACTORS,
    secrets: Secrets = _NO_SECRETS,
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
    metrics
        HOST:PORT on which to offer Prometheus metrics. Default: none.
    max_streams
        How many streams and other calls may be open at once. Default: 256.
    """
    from shapestream.engine.local import data_folder
    from shapestream.server.run import running_server
    from shapestream.server.security import Security

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("shapestream").setLevel(logging.INFO)
    folder = data_folder(data)
    server = running_server(
        folder,
        listen,
        security=Security.load(
            secrets.tokens, secrets.tls_cert, secrets.tls_key, secrets.plaintext
        ),
        max_streams=max_streams,
        page=page,
        metrics=metrics,
        on_page=lambda url: say(f"The page is at {url}"),
        on_metrics=lambda url: say(f"Metrics are at {url}"),
        **vars(actors),
    )
    with contextlib.suppress(KeyboardInterrupt), server as address:
        say(f"Serving {folder} on {address}")
        while True:
            time.sleep(1)  # a signal that another thread took is handled only between sleeps
