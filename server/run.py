"""A whole server: the catalog, Ray, the actors and the front ends, started and stopped in order."""

import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from shapestream.actors.cluster import cluster
from shapestream.actors.sizes import THREADS_AN_ACTOR, Sizes
from shapestream.common.addresses import DEFAULT_ADDRESS, is_loopback, join_address, split_address
from shapestream.common.errors import BadInput, Unavailable
from shapestream.engine.service.service import Service
from shapestream.engine.service.templates import TemplateWorkers
from shapestream.engine.warmup import warm_up
from shapestream.server.listener import listening
from shapestream.server.page.site import DEFAULT_PAGE, page_socket, serving_page

if TYPE_CHECKING:
    from shapestream.actors.pool import ActorPool


@contextmanager
def running_server(
    data: Path,
    listen: str = DEFAULT_ADDRESS,
    *,
    shards: int | None = None,
    ray: str | None = None,
    insecure: bool = False,
    page: str | None = None,
    on_page: Callable[[str], object] = lambda url: None,
) -> Iterator[str]:
    """Gives the server's address once it is ready. Enter it in the main thread.

    `on_page` is given the page's URL just before. If gRPC takes a free port, so does the page.
    """
    host, port = split_address(listen)
    if page is None and (port == 0 or port == split_address(DEFAULT_PAGE)[1]):
        page = "127.0.0.1:0"
    for exposed in (host, split_address(page)[0]) if page else (host,):
        if not (is_loopback(exposed) or insecure):
            raise BadInput(
                f"{exposed} is not a loopback address, and whoever reaches the server can read and"
                " change the catalog; pass --insecure to listen there all the same"
            )
    sizes = Sizes.for_this_machine(shards)
    _check_free(host, port)

    @cache
    def start_workers() -> "ActorPool":
        from shapestream.actors.pool import ActorPool  # imports Ray, so only inside the cluster

        warm_up()  # here first, so that one process compiles and the actors load its cache
        return ActorPool(sizes)

    def start_template_workers(load: Callable[[str], bytes]) -> TemplateWorkers:
        from shapestream.actors.templates import TemplatePool

        return TemplatePool(sizes.fitters, start_workers().shards, load)

    service = Service(data, start_workers, start_template_workers)
    with closing(service), page_socket(page) as listener, cluster(ray, sizes.total):
        service.index.update()
        frames_at_once = sizes.aggregators * THREADS_AN_ACTOR
        with (
            listening(service, host, port, frames_at_once) as address,
            serving_page(service, listener, frames_at_once) as url,
        ):
            on_page(url)
            yield address


def _check_free(host: str, port: int) -> None:
    """Fail before Ray is started, and with the cause, which gRPC does not give."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise Unavailable(f"cannot listen on {join_address(host, port)}: {cause}") from error
