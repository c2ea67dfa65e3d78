"""Which of a shard's segments to merge. Each one costs a look-up, and each merge a rewrite."""

from collections.abc import Callable, Sequence
from functools import wraps

from shapestream.engine.catalog.cache import Stored
from shapestream.engine.index.segment import Segment

_QUICK = 2000  # shapes; so few merge in some 30 ms
_LARGEST = 2_000_000  # shapes; merging needs about 8 kB of memory for each
_PEERS = 8
_SHAPES_A_SOLID = 16  # by the bytes that they take

Policy = Callable[[Sequence[Stored]], list[Stored]]


def _by_kind(policy: Policy) -> Policy:
    """Shapes merge only with shapes, and 3D objects with 3D objects."""

    @wraps(policy)
    def choose(segments: Sequence[Stored]) -> list[Stored]:
        flat = [each for each in segments if isinstance(each.segment, Segment)]
        return policy(flat) or policy([each for each in segments if each not in flat])

    return choose


def _weight(stored: Stored) -> int:
    return stored.size * (1 if isinstance(stored.segment, Segment) else _SHAPES_A_SOLID)


@_by_kind
def at_once(segments: Sequence[Stored]) -> list[Stored]:
    """Small ones merge as they are added, so a small catalog's index never depends on timing."""
    return _tail(segments, growth=4, most=_QUICK)


@_by_kind
def under_load(segments: Sequence[Stored]) -> list[Stored]:
    """Only many of about one size, so that a shape is rewritten few times during a long import."""
    ordered = sorted(segments, key=_weight)
    for first in range(len(ordered) - _PEERS + 1):
        group = ordered[first : first + _PEERS]
        weights = [_weight(each) for each in group]
        if weights[-1] <= 4 * max(weights[0], _QUICK) and sum(weights) <= _LARGEST:
            return group
    return []


@_by_kind
def when_idle(segments: Sequence[Stored]) -> list[Stored]:
    """Until each is far larger than the rest together, and none is mostly removed shapes."""
    hollow = [each for each in segments if 2 * each.size < len(each.alive)]
    return _tail(segments, growth=16, most=_LARGEST) or hollow[:1]


def _tail(segments: Sequence[Stored], growth: int, most: int) -> list[Stored]:
    """The smallest ones, up to the last that is not `growth` times those before it."""
    ordered, end, total = sorted(segments, key=_weight), 0, 0
    for place, weight in enumerate(map(_weight, ordered)):
        if total + weight > most:
            break
        if weight < growth * total:
            end = place + 1
        total += weight
    return ordered[:end]
