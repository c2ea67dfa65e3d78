"""Near-duplicates: look-alikes whose edges, holes included, all but coincide under one pose."""

from collections.abc import Iterator, Sequence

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

_PAGE = 256
_PROBES = 48

Named = tuple[str, list[Array]]


def near_duplicates(stages: Stages, tolerance: float = DUPLICATE_TOLERANCE) -> list[Duplicate]:
    """Pairs whose gap is at most `tolerance` of their length, closest first. Size is ignored."""
    if not 0 < tolerance <= 0.1:
        raise BadInput(f"the tolerance must be above 0 and at most 0.1, not {tolerance}")
    pairs: dict[tuple[str, str], Duplicate] = {}
    for page in _pages(stages):
        for found in stages.ask(duplicates_of, page, tolerance):
            pairs.update(((pair.first, pair.second), pair) for pair in found)
    return sorted(pairs.values(), key=lambda pair: (pair.gap, pair.first, pair.second))


def shapes_from(shard: Shard, first: int) -> list[Named]:
    """A shard query: one page of its shapes."""
    index = Index(shard)
    models = map(index.model, index.alive[first : first + _PAGE].tolist())
    return [(model.id, [np.array(ring) for ring in model.rings()]) for model in models]


def duplicates_of(shard: Shard, shapes: Sequence[Named], tolerance: float) -> list[Duplicate]:
    """A shard query: its near-duplicates of any of these shapes."""
    index, found = Index(shard), []
    if not len(index.alive):
        return []
    profiles = Profiles.of([rings for _, rings in shapes])
    for (name, rings), key, points in zip(
        shapes, profiles.keys[0], profiles.points[0], strict=True
    ):
        ours, near = _Edges(name, rings), index.nearest(0, key, NEIGHBORS + 1)
        spectra = np.fft.fft(_complex(np.concatenate([points[None], near.points]))) / UNIT
        alike = np.abs(_correlations(spectra[0], spectra[1:])).max(axis=(1, 2))
        # An edge within the tolerance may still be longer, and so put its points farther off.
        for row in near.rows[1 - alike**2 < (12 * tolerance) ** 2].tolist():
            model = index.model(row)
            if model.id != name:
                first, second = sorted([ours, _Edges(model.id, model.rings())], key=lambda e: e.id)
                gap, mirrored = _gap(first, second, tolerance)
                if gap <= tolerance:
                    found.append(Duplicate(first.id, second.id, gap, mirrored))
    return found


def _pages(stages: Stages) -> Iterator[list[Named]]:
    first = 0
    while page := [shape for shapes in stages.ask(shapes_from, first) for shape in shapes]:
        yield page
        first += _PAGE


class _Edges:
    """A shape's points as complex numbers, about the middle of its outline, in its own radii."""

    def __init__(self, id: str, rings: Sequence[Array]) -> None:
        self.id = id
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
