"""`similar`: shortlist by key, narrow by a coarse elastic match, and rank by a fine one."""

import math
from collections.abc import Iterable

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.inputs import ReadOptions
from shapestream.common.likeness import DEFAULT_TOP, LookAlike, Ranking, check_top
from shapestream.common.toolkit import Geometry
from shapestream.engine.index.shard import Shard
from shapestream.engine.likeness.index import Index, smallest
from shapestream.engine.likeness.profiles import COARSE, POINTS, VIEWS, Profiles, elastic_distances
from shapestream.engine.likeness.queries import readings_of
from shapestream.engine.stages import Stages

# By view: the outline itself, then with its slits bridged.
_SHORTLIST = (700, 300)
_FINALISTS = (140, 60)
_HANDICAP = (0.0, 0.05)

_LENIENCE = 0.085
"""Intricate shapes of one kind differ more than plain ones do, so their distances count less."""


def similar(
    stages: Stages,
    query: Geometry,
    top: int = DEFAULT_TOP,
    *,
    outlines: bool = False,
    options: ReadOptions | None = None,
) -> Ranking:
    """The `top` shapes most like a picture, sketch, drawing, shape or batch of contours.

    With `outlines`, the ranking holds what a contact sheet needs. Raises BadInput.
    """
    check_top(top)
    profiles, rings = stages.fit(describe_query, query, options or ReadOptions())
    answers = stages.ask(look_alikes, profiles, top, outlines)
    return Ranking(_best((each for found in answers for each in found), top), rings * outlines)


def describe_query(query: Geometry, options: ReadOptions) -> tuple[Profiles, tuple[Array, ...]]:
    """A fitting task: the profiles of each way to read a query, and the likeliest one's rings."""
    readings = readings_of(query, options)
    return Profiles.of(readings), tuple(readings[0])


def look_alikes(shard: Shard, query: Profiles, top: int, outlines: bool) -> tuple[LookAlike, ...]:
    """A shard query. A shape's distance is its least, over the views and the query's readings."""
    index = Index(shard)
    if not len(index.alive):
        return ()
    distances: dict[int, float] = {}
    for view, reading in np.ndindex(VIEWS, query.keys.shape[1]):
        found = index.nearest(view, query.keys[view, reading], max(_SHORTLIST[view], 2 * top))
        weights = np.exp(-_LENIENCE * (found.complexity + query.complexity[view, reading]))
        ours = query.points[view, reading]
        coarse = weights * elastic_distances(ours, found.points, COARSE)
        kept = smallest(coarse, max(_FINALISTS[view], top))
        fine = weights[kept] * elastic_distances(ours, found.points[kept], POINTS) + _HANDICAP[view]
        for row, distance in zip(found.rows[kept].tolist(), fine.tolist(), strict=True):
            distances[row] = min(distance, distances.get(row, math.inf))
    models = (
        (index.model(row), distances[row])
        for row in sorted(distances, key=distances.__getitem__)[:top]
    )
    return tuple(
        LookAlike(
            model.id, math.exp(-distance), tuple(map(np.array, model.rings())) if outlines else ()
        )
        for model, distance in models
    )


def _best(candidates: Iterable[LookAlike], top: int) -> tuple[LookAlike, ...]:
    return tuple(sorted(candidates, key=lambda each: (-each.score, each.id))[:top])
