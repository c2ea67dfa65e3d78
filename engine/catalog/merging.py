"""Which of a shard's segments to merge. Each one costs a look-up, and each merge a rewrite."""

from collections.abc import Sequence
from operator import attrgetter

from shapestream.engine.catalog.cache import Stored

_QUICK = 2000  # shapes; so few merge in some 30 ms
_LARGEST = 2_000_000  # shapes; merging needs about 8 kB of memory for each
_PEERS = 8
_SIZE = attrgetter("size")


def at_once(segments: Sequence[Stored]) -> list[Stored]:
    """Small ones merge as they are added, so a small catalog's index never depends on timing."""
    return _tail(segments, growth=4, most=_QUICK)


def under_load(segments: Sequence[Stored]) -> list[Stored]:
    """Only many of about one size, so that a shape is rewritten few times during a long import."""
    ordered = sorted(segments, key=_SIZE)
    for first in range(len(ordered) - _PEERS + 1):
        group = ordered[first : first + _PEERS]
        if group[-1].size <= 4 * max(group[0].size, _QUICK) and sum(map(_SIZE, group)) <= _LARGEST:
            return group
    return []


def when_idle(segments: Sequence[Stored]) -> list[Stored]:
    """Until each is far larger than the rest together, and none is mostly removed shapes."""
    hollow = [each for each in segments if 2 * each.size < len(each.alive)]
    return _tail(segments, growth=16, most=_LARGEST) or hollow[:1]


def _tail(segments: Sequence[Stored], growth: int, most: int) -> list[Stored]:
    """The smallest ones, up to the last that is not `growth` times those before it."""
    ordered, end, total = sorted(segments, key=_SIZE), 0, 0
    for place, segment in enumerate(ordered):
        if total + segment.size > most:
            break
        if segment.size < growth * total:
            end = place + 1
        total += segment.size
    return ordered[:end]
