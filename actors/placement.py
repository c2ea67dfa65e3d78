"""Starts actors, spread over the cluster's nodes."""

from collections import Counter
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from shapestream.actors.calls import pack
from shapestream.actors.sizes import THREADS_AN_ACTOR
from shapestream.common.errors import Unavailable


def cores_by_node() -> dict[str, float]:
    """A node that offers no CPU, as a head often does, gets no actor."""
    cores = {n["NodeID"]: n["Resources"].get("CPU", 0) for n in ray.nodes() if n["Alive"]}
    return {node: count for node, count in cores.items() if count}


class Placement:
    def __init__(self) -> None:
        self._placed: Counter[tuple[type, str]] = Counter()

    def start(self, role: type, count: int, *arguments: object, apart: bool = False) -> list[Any]:
        """Each goes where its role has the fewest a core. With `apart`, to a node of its own."""
        if not (cores := cores_by_node()):
            raise Unavailable("no node of the Ray cluster has a CPU")
        actors, taken = [], Counter[str]()
        for _ in range(count):
            node = min(cores, key=lambda n: (apart * taken[n], self._placed[role, n] / cores[n]))
            taken[node] += 1
            self._placed[role, node] += 1
            actors.append(_start(role, node, arguments))
        return actors


def _start(role: type, node: str, arguments: tuple[object, ...]) -> Any:
    remote: Any = ray.remote
    options = remote(concurrency_groups={"watch": 1})(role).options(
        num_cpus=0.01,  # they mostly wait for one another, and must all fit on a small machine
        max_concurrency=THREADS_AN_ACTOR,
        max_restarts=-1,
        max_task_retries=0,  # a call to a dead actor fails at once, and goes to another
        enable_task_events=False,
        scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True),
    )
    # Given other actors' handles unpacked, Ray would warn that a restart may not find them.
    return options.remote(*([pack(*arguments)] if arguments else []))
