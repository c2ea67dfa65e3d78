"""Near-duplicates: look-alikes whose edges, holes included, all but coincide under one pose."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import cache
from threading import Event

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.likeness import DUPLICATE_TOLERANCE, Duplicate
from shapestream.engine.implicit.nearest import nearest
from shapestream.engine.index.shard import Shard
from shapestream.engine.likeness.index import Index
from shapestream.engine.likeness.profiles import POINTS, UNIT, Profiles
from shapestream.engine.stages import Stages

NEIGHBORS = 24
"""How many shapes of each shard, the nearest by key, each shape is checked against."""

MAX_SHAPES = 100_000
"""Each shape scans the keys of all the others, which past this many takes too long."""

_PAGE = 256
_PROBES = 48

Pair = tuple[str, str]
Rings = dict[str, list[Array]]
"""By id."""


def near_duplicates(
    stages: Stages, tolerance: float = DUPLICATE_TOLERANCE, abandoned: Event | None = None
) -> list[Duplicate]:
    """Pairs whose gap is at most `tolerance` of their length, closest first. Size is ignored.

    Once `abandoned` is set, it raises CancelledError before the next page of shapes.
    """
    if not 0 < tolerance <= 0.1:
        raise BadInput(f"the tolerance must be above 0 and at most 0.1, not {tolerance}")
    if (count := sum(stages.ask(count_shapes))) > MAX_SHAPES:
        raise BadInput(f"near-duplicates are listed among {MAX_SHAPES:,} shapes, not {count:,}")
    tried: set[Pair] = set()
    found: list[Duplicate] = []
    for page in _pages(stages):
        if abandoned and abandoned.is_set():
            raise CancelledError
        rings, pairs = dict(page), set()
        for suspected, their_rings in stages.ask(suspects, page, tolerance):
            pairs |= suspected - tried  # most pairs come up from both sides
            rings |= their_rings
        tried |= pairs
        found += stages.fit(measure, pairs, rings, tolerance)
    return sorted(found, key=lambda pair: (pair.gap, pair.first, pair.second))


def count_shapes(shard: Shard) -> int:
    """A shard query."""
    return sum(int(part.alive.sum()) for part in shard.parts)


def shapes_from(shard: Shard, first: int) -> Rings:
    """A shard query: one page of its shapes."""
    index = Index(shard)
    return _rings(index, index.alive[first : first + _PAGE].tolist())


def suspects(shard: Shard, shapes: Rings, tolerance: float) -> tuple[set[Pair], Rings]:
    """A shard query: its shapes whose outlines roughly fit one of these, and their rings."""
    index, pairs, rows = Index(shard), set(), set()
    if not len(index.alive):
        return set(), {}
    profiles = Profiles.of(list(shapes.values()))
    for name, key, points in zip(shapes, profiles.keys[0], profiles.points[0], strict=True):
        near = index.nearest(0, key, NEIGHBORS + 1)
        spectra = np.fft.fft(_complex(np.concatenate([points[None], near.points]))) / UNIT
        alike = np.abs(_correlations(spectra[0], spectra[1:])).max(axis=(1, 2))
        # An edge within the tolerance may still be longer, and so put its points farther off.
        for row in near.rows[1 - alike**2 < (12 * tolerance) ** 2].tolist():
            if (other := index.model(row).id) != name:
                pairs.add((min(name, other), max(name, other)))
                rows.add(row)
    return pairs, _rings(index, rows)


def measure(pairs: Iterable[Pair], rings: Rings, tolerance: float) -> list[Duplicate]:
    """A fitting task: those of the pairs that are within the tolerance."""
    edges = cache(lambda id: _Edges(rings[id]))
    measured = (Duplicate(a, b, *_gap(edges(a), edges(b), tolerance)) for a, b in pairs)
    return [pair for pair in measured if pair.gap <= tolerance]


def _rings(index: Index, rows: Iterable[int]) -> Rings:
    return {
        model.id: [np.array(ring) for ring in model.rings()] for model in map(index.model, rows)
    }


def _pages(stages: Stages) -> Iterator[Rings]:
    first = 0
    while page := dict(ChainMap(*stages.ask(shapes_from, first))):
        yield page
        first += _PAGE


class _Edges:
    """A shape's points as complex numbers, about the middle of its outline, in its own radii."""

    def __init__(self, rings: Sequence[Array]) -> None:
        points = np.concatenate(rings) @ np.array([1, 1j])
        count = len(rings[0])
        self.points = (points - points[:count].mean()) / points[:count].std()
        self.length = 2 * np.abs(self.points).max()
        stations = np.arange(POINTS) * count / POINTS
        self.spectrum = np.fft.fft(np.interp(stations, np.arange(count), self.points[:count]))

    def nearest(self, points: Array) -> tuple[Array, Array]:
        """The distance from each point to these edges, and where it meets them."""
        met = self.points[nearest(_pairs(self.points), _pairs(points))]
        return np.abs(met - points), met


def _pairs(points: Array) -> Array:
    return np.ascontiguousarray(points)[..., None].view(float)


def _complex(profiles: Array) -> Array:
    return profiles[:, 0] + 1j * profiles[:, 1]


def _correlations(ours: Array, theirs: Array) -> Array:
    """(..., 2, POINTS): the best turn and scale of ours onto theirs, by flip and by start."""
    return np.fft.ifft(np.stack([ours.conj(), ours]) * theirs[..., None, :]) / POINTS


def _gap(ours: _Edges, theirs: _Edges, tolerance: float) -> tuple[float, bool]:
    """The Hausdorff distance after alignment, and whether that took a flip."""
    turns = _correlations(ours.spectrum, theirs.spectrum)
    # A symmetric outline fits at several turns, and only the holes can choose among them.
    likely = np.abs(turns) > np.abs(turns).max() - 0.01
    best = np.inf, False
    for mirrored in (False, True):
        if best[0] <= tolerance or not len(trials := turns[int(mirrored), likely[int(mirrored)]]):
            continue
        points = ours.points.conj() if mirrored else ours.points
        probes = points[:: len(points) // _PROBES + 1]
        errors = np.square(theirs.nearest(trials[:, None] * probes)[0]).mean(axis=1)
        if errors.min() > (1.5 * tolerance * theirs.length) ** 2:
            continue
        turn, shift = trials[errors.argmin()], 0j
        design = np.column_stack([probes, np.ones(len(probes))])
        solver = np.linalg.pinv(design)
        for _ in range(6):
            apart, met = theirs.nearest(turn * probes + shift)
            turn, shift = solver @ met
        if apart.max() > 1.2 * tolerance * theirs.length:
            continue
        back = (theirs.points - shift) / turn
        gap = max(
            theirs.nearest(turn * points + shift)[0].max() / theirs.length,
            ours.nearest(back.conj() if mirrored else back)[0].max() / ours.length,
        )
        best = min(best, (float(gap), mirrored))
    return best
