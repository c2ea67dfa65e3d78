"""A whole server: the catalog, Ray, the actors and the front ends, started and stopped in order."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from shapestream.actors.cluster import cluster
from shapestream.actors.sizes import THREADS_AN_ACTOR, Sizes
from shapestream.common.addresses import DEFAULT_ADDRESS, split_address
from shapestream.common.errors import BadInput
from shapestream.common.limits import MAX_STREAMS
from shapestream.engine.service.service import Service
from shapestream.engine.service.templates import TemplateWorkers
from shapestream.engine.warmup import warm_up
from shapestream.server.listener import FrontEnd
from shapestream.server.metrics import Metrics
from shapestream.server.page.site import ANY_PORT, DEFAULT_PAGE, page_socket
from shapestream.server.security import Security
from shapestream.server.sockets import listening_socket, url_of

if TYPE_CHECKING:
    from shapestream.actors.pool import ActorPool

_SWITCH_SECONDS = 0.0005  # a frame needs the GIL several times, and would wait 5 ms for each


@contextmanager
def running_server(
    data: Path,
    listen: str = DEFAULT_ADDRESS,
    *,
    ray: str | None = None,
    security: Security | None = None,
    max_streams: int = MAX_STREAMS,
    page: str | None = None,
    metrics: str | None = None,
    on_page: Callable[[str], object] = lambda url: None,
    on_metrics: Callable[[str], object] = lambda url: None,
    **counts: int | None,
) -> Iterator[str]:
    """Gives the server's address once it is ready. Enter it in the main thread.

    `counts` are the fields of `Sizes`. `on_page` and `on_metrics` are given their URLs just before.
    If gRPC takes a free port, so does the page.
    """
    (host, port), security, measures = split_address(listen), security or Security(), Metrics()
    if page is None and (port == 0 or port == split_address(DEFAULT_PAGE)[1]):
        page = ANY_PORT
    for address in filter(None, (listen, page, metrics)):
        security.check(split_address(address)[0])
    sizes = Sizes.asked(**counts)
    here = sizes.on_this_machine()
    if max_streams < 1:
        raise BadInput(f"the limit of streams must be at least 1, not {max_streams}")
    listening_socket(listen).close()  # fails before Ray is started, and with the cause, unlike gRPC

    @cache
    def pool() -> "ActorPool":
        # These import Ray, so only inside the cluster.
        from shapestream.actors.placement import cores_by_node
        from shapestream.actors.pool import ActorPool

        warm_up()  # here first, so that one process compiles and the actors load its cache
        return ActorPool(sizes.on(*cores_by_node().values()) if ray else here, measures.timed)

    def template_workers(load: Callable[[str], bytes]) -> TemplateWorkers:
        from shapestream.actors.templates import TemplatePool

        return TemplatePool(pool(), load)

    with ExitStack() as stack:
        enter = stack.enter_context
        service = enter(closing(Service(data, pool, template_workers)))
        for_page = enter(page_socket(page))
        for_metrics = enter(listening_socket(metrics)) if metrics else None
        enter(cluster(ray, here.total))
        enter(closing(pool()))
        stack.callback(service.index.close)  # a merge that ends now still needs the actors
        service.index.update()
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)
        at_once = pool().sizes.aggregators * THREADS_AN_ACTOR
        gc.freeze()  # a full collection of all that is loaded would stall every stream for 0.1 s
        front_end = FrontEnd(
            service, pool(), at_once, security, max_streams, measures, for_metrics, for_page
        )
        address = enter(front_end.listening(host, port))
        on_page(url_of(for_page, security.http_tls))
        if for_metrics:
            on_metrics(f"{url_of(for_metrics, security.http_tls)}metrics")
        yield address
