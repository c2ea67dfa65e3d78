"""How many actors of each kind a server runs."""

import os
from dataclasses import dataclass

from shapestream.common.errors import BadInput

THREADS_AN_ACTOR = 4
_MAX_SHARDS = 256


@dataclass(frozen=True)
class Sizes:
    fitters: int
    shards: int
    aggregators: int

    @classmethod
    def for_this_machine(cls, shards: int | None = None) -> "Sizes":
        """Each actor is a process of some 200 MB, so a large machine is not filled unasked."""
        if shards is not None and not 1 <= shards <= _MAX_SHARDS:
            raise BadInput(f"the number of shards must be from 1 to {_MAX_SHARDS}, not {shards}")
        cores = min(os.cpu_count() or 1, 8)
        return cls(cores, shards or max(cores // 4, 1), max(cores // 2, 1))

    @property
    def total(self) -> int:
        return self.fitters + self.shards + self.aggregators
