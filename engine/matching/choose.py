"""Choose among the readings of one picture, object by object."""

from collections.abc import Sequence

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.matching.finding import Finding
from shapestream.engine.matching.odds import closeness
from shapestream.engine.matching.search import Search

_GRID = 192
_SAME_OBJECT = 0.5  # of the smaller one's area
_LEAD = 0.5  # log odds


def promise(search: Search) -> float:
    """How much of the catalog a reading shows, so far."""
    total = 0.0
    for view, _, verdict, _ in [*search.settled, *search.unknown()]:
        if verdict.ranked:
            # A plain reading is exact, or else it has broken a part into look-alikes.
            trusted = view.rough or closeness(verdict.ranked[0]) > 0
            total += max(verdict.support + 3, 0) * (1 if trusted else 0.1)
    return total


def overlaps(these: Sequence[Finding], those: Sequence[Finding]) -> Array:
    """(these, those): whether two findings are about the same object."""
    if not these or not those:
        return np.zeros((len(these), len(those)), bool)
    outlines = [finding.rings()[0] for finding in (*these, *those)]
    points = np.concatenate(outlines)
    low, scale = points.min(axis=0), (_GRID - 1) / (np.ptp(points, axis=0).max() + 1e-9)
    masks = np.zeros((len(outlines), _GRID, _GRID), np.float32)
    for mask, outline in zip(masks, outlines, strict=True):
        cv2.fillPoly(mask, [np.rint((outline - low) * scale).astype(np.int32)], 1)
    ours, theirs = np.split(masks.reshape(len(masks), -1), [len(these)])
    return ours @ theirs.T > _SAME_OBJECT * np.minimum.outer(ours.sum(axis=1), theirs.sum(axis=1))


def merged(searches: Sequence[Search]) -> list[Finding]:
    """Each object as the reading that explains it best has it. The first supplies the unknowns."""
    if len(searches) == 1:
        return searches[0].settled + searches[0].unknown()
    named = [finding for search in searches for finding in search.settled]
    named.sort(key=lambda finding: -finding.verdict.support)
    same = overlaps(named, named)
    chosen: dict[int, Finding] = {}
    for place, finding in enumerate(named):
        winners = [k for k in chosen if same[k, place] and named[k].view is not finding.view]
        if not winners:
            chosen[place] = finding
        for winner in winners:
            chosen[winner] = _challenged(chosen[winner], finding)
    kept, unknown = list(chosen.values()), searches[0].unknown()
    taken = overlaps(unknown, kept)
    # What is left of a blob may well lie beside a part that the same reading named.
    foreign = np.array([finding.view is not searches[0].view for finding in kept], bool)
    return kept + [
        each for each, row in zip(unknown, taken, strict=True) if not (row & foreign).any()
    ]


def _challenged(winner: Finding, loser: Finding) -> Finding:
    """Two readings that name different shapes about equally well have named neither."""
    verdict, rival = winner.verdict, loser.verdict.ranked[0].model.id
    if verdict.doubt or rival in (verdict.ranked[0].model.id, *verdict.alike):
        return winner
    if verdict.support - loser.verdict.support > _LEAD:
        return winner
    doubt = "its outline is unclear, and could be that of several enrolled shapes"
    return winner._replace(verdict=verdict._replace(doubt=doubt, alike=(*verdict.alike, rival)))
