"""How many actors of each kind a server runs."""

import os
from dataclasses import astuple, dataclass

from shapestream.common.errors import BadInput

THREADS_AN_ACTOR = 4
MOST_OF_A_KIND = 256
CORES_A_NODE = 8
"""Each actor is a process of some 200 MB, so a large machine is not filled unasked."""


@dataclass(frozen=True)
class Sizes:
    """Zero leaves a count to the size of the cluster."""

    fitters: int = 0
    shards: int = 0
    aggregators: int = 0
    replicas: int = 0

    @classmethod
    def asked(cls, **counts: int | None) -> "Sizes":
        given = {kind: count for kind, count in counts.items() if count is not None}
        for kind, count in given.items():
            if not 1 <= count <= MOST_OF_A_KIND:
                raise BadInput(
                    f"the number of {kind} must be from 1 to {MOST_OF_A_KIND}, not {count}"
                )
        return cls(**given)

    def on(self, *cores_by_node: float) -> "Sizes":
        cores = max(int(sum(min(each, CORES_A_NODE) for each in cores_by_node)), 1)
        # Every shard works on every frame: more of them hold more shapes, and answer no faster.
        usual = cores, 1, cores, min(len(cores_by_node), 2)
        return Sizes(*(own or other for own, other in zip(astuple(self), usual, strict=True)))

    def on_this_machine(self) -> "Sizes":
        return self.on(os.cpu_count() or 1)

    @property
    def total(self) -> int:
        return self.fitters + self.shards * self.replicas + self.aggregators
