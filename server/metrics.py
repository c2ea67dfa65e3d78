"""Prometheus metrics, and their HTTP endpoint."""

import asyncio
from collections import Counter as Tally
from collections.abc import Callable, Iterator

from aiohttp import hdrs, web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from shapestream.common.errors import Unauthenticated
from shapestream.common.operations import ServerStatus
from shapestream.server.access import Access

_BUCKETS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30)
_PREFIX = "shapestream_"


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, label: str) -> Counter:
            return Counter(_PREFIX + name, meaning, [label], registry=registry)

        self.frames = counter("frames", "Frames that were worked on", "outcome")
        self.dropped = counter("dropped_frames", "Frames that got no answer", "cause")
        self.refused = counter("refused_calls", "Calls that were turned away", "code")
        self._stages = Histogram(
            _PREFIX + "stage_seconds",
            "A frame's time in each stage",
            ["stage"],
            registry=registry,
            buckets=_BUCKETS,
        )

    def timed(self, stage: str, seconds: float) -> None:
        self._stages.labels(stage).observe(seconds)


class StatusCollector(Collector):
    def __init__(self, status: Callable[[], ServerStatus]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        for name, meaning, value in [
            ("serving", "1 if frames can be answered", status.serving),
            ("shapes", "Shapes in the catalog", status.shapes),
            ("open_calls", "Streams and other calls under way", status.calls),
            ("waiting_frames", "Frames in the queue", status.waiting),
        ]:
            yield GaugeMetricFamily(_PREFIX + name, meaning, value)
        for kind, name, meaning, count in [
            (GaugeMetricFamily, "actors", "Actors or replicas", lambda actor: 1),
            (GaugeMetricFamily, "ready_actors", "Those that are ready", lambda actor: actor.ready),
            (CounterMetricFamily, "actor_restarts", "Deaths", lambda actor: actor.restarts),
        ]:
            family, totals = kind(_PREFIX + name, meaning, labels=["role"]), Tally[str]()
            for actor in status.actors:
                totals[actor.role] += count(actor)
            for role, total in totals.items():
                family.add_metric([role], total)
            yield family


def metrics_application(metrics: Metrics, access: Access) -> web.Application:
    async def scrape(request: web.Request) -> web.Response:
        try:
            access.check(request.headers.get(hdrs.AUTHORIZATION))
        except Unauthenticated as error:
            return web.Response(status=401, text=str(error))
        body = await asyncio.to_thread(generate_latest, metrics.registry)
        return web.Response(body=body, headers={hdrs.CONTENT_TYPE: CONTENT_TYPE_LATEST})

    app = web.Application()
    app.router.add_get("/metrics", scrape)
    return app
