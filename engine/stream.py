"""A stream of frames in, rankings and answers out."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour, ContourBatch, Frame, Picture, RecognizeOptions
from shapestream.common.plane import Plane
from shapestream.common.results import Detection, Result
from shapestream.engine.matching import choose, report
from shapestream.engine.matching.finding import Finding
from shapestream.engine.matching.rounds import ROUNDS, fit_patches, vote
from shapestream.engine.matching.search import Search
from shapestream.engine.matching.votes import tally
from shapestream.engine.outlines.contours import check_totals, checked_contours, joined
from shapestream.engine.outlines.readings import PLAIN, Readings
from shapestream.engine.outlines.view import View, contour_view
from shapestream.engine.patches.describe import Patches
from shapestream.engine.stages import Stages
from shapestream.engine.tracking import Tracker

Rounds = Generator[Search, None, list[Finding]]
"""Yields a search whenever it has news and is not done, and returns the findings."""


class Look(NamedTuple):
    reading: int
    view: View
    wholes: list[Patches]


def first_look(
    picture: Picture, plane: Plane | None, preferred: int, wholes: bool
) -> tuple[Look, list[int]]:
    """One reading of a picture, and the others that it may need."""
    readings = Readings(picture, plane)
    reading = preferred if preferred in readings.choices() else PLAIN
    others = [choice for choice in readings.choices() if choice != reading]
    return _look(readings, reading, wholes), others


def second_looks(
    picture: Picture, plane: Plane | None, wanted: Sequence[int]
) -> tuple[list[Look], bool]:
    """More readings, and whether the plain one has taken a sheet for an object."""
    readings = Readings(picture, plane)
    return [_look(readings, reading, True) for reading in wanted], readings.on_sheet()


def _look(readings: Readings, reading: int, wholes: bool) -> Look:
    view = readings.view(reading)
    blobs = range(len(view.scene.sizes) if wholes else 0)
    return Look(reading, view, fit_patches(view.scene, blobs, ROUNDS[0]))


class Stream:
    """What is remembered from one frame to the next. It pickles, so any aggregator can go on."""

    def __init__(self, options: RecognizeOptions) -> None:
        self._plane = options.plane
        self._tracker = Tracker() if options.track else None
        self._reading = PLAIN  # the one that served the last frame best
        self._contours: list[Contour] = []  # of the frame that is still arriving
        self._growing: list[Contour] = []  # a fragment that the next batch may go on with
        self._tally: Counter[int] = Counter()  # the votes of the rest

    def recognize(self, frame: Frame, stages: Stages, provisional: bool = True) -> Iterator[Result]:
        """Rankings, if `provisional`, then the answer. A batch with `more` gets one ranking."""
        try:
            if not isinstance(frame, ContourBatch):
                rounds = self._search_picture(frame, stages)
            else:
                contours = checked_contours(frame.contours)
                self._contours += contours
                check_totals(self._contours)
                if frame.more:
                    yield Result(self._accumulate(contours, stages), final=False)
                    return
                rounds = self._search_contours(self._take_contours(), stages)
            while True:
                search = next(rounds)
                if provisional:
                    yield Result(_rankings(search, stages), final=False)
        except BadInput as error:
            self._take_contours()
            yield Result(error=str(error))
        except StopIteration as finished:
            yield Result(tuple(self._detections(finished.value)))

    def findings(self, picture: Picture, stages: Stages) -> list[Finding]:
        """All that the search of a picture concludes, for explaining it."""
        rounds = self._search_picture(picture, stages)
        try:
            while True:
                next(rounds)
        except StopIteration as finished:
            return finished.value

    def _search_picture(self, picture: Picture, stages: Stages) -> Rounds:
        following = self._tracker is not None and self._tracker.following()
        look, others = stages.fit(first_look, picture, self._plane, self._reading, not following)
        searches = {look.reading: (yield from self._begin(look.view, look.wholes, stages))}
        first = searches[look.reading]
        overlooked = look.reading == PLAIN and not (first.settled or first.unknown())
        if others and (first.busy() or overlooked):
            looks, on_sheet = stages.fit(second_looks, picture, self._plane, others)
            for look in looks:
                searches[look.reading] = yield from self._begin(look.view, look.wholes, stages)
            if on_sheet:
                del searches[PLAIN]
        order = list(searches)
        if order[1:]:  # with nothing to choose between them, a careful reading is the better guess
            order.sort(key=lambda k: (-choose.promise(searches[k]), k < 0, abs(k)))
        lead, *rest = (searches[reading] for reading in order)
        rest = [search for search in rest if search.view.rough]  # a plain one is right or useless
        self._reading = order[0]
        yield from lead.run()
        for search in rest:
            yield from _second_opinion(search, choose.merged([lead, *rest]))
        return choose.merged([lead, *rest])

    def _search_contours(self, contours: Sequence[Contour], stages: Stages) -> Rounds:
        search = yield from self._begin(stages.fit(contour_view, contours, self._plane), [], stages)
        yield from search.run()
        return choose.merged([search])

    def _begin(
        self, view: View, wholes: Sequence[Patches], stages: Stages
    ) -> Generator[Search, None, Search]:
        """The cheap part of a search, which is all that an easy frame needs."""
        search = Search(view, wholes, stages)
        if self._tracker:
            self._tracker.follow(search)
        news = list(search.run(rounds=1))
        if self._tracker:
            self._tracker.spare(search)
        if news and search.busy():
            yield search
        return search

    def _accumulate(self, contours: Sequence[Contour], stages: Stages) -> tuple[Detection, ...]:
        """Add one batch's votes to those of the frame so far."""
        chains = joined([*self._growing, *contours])
        self._growing = [chains.pop()] if chains and not chains[-1].closed else []
        self._tally += self._votes(chains, stages)
        if not self._contours:
            return ()
        tallies = [self._tally + self._votes(self._growing, stages)]
        points = np.concatenate([contour.points for contour in self._contours])
        return (report.ranking(report.voted_candidates(tallies, stages)[0], points),)

    def _votes(self, contours: Sequence[Contour], stages: Stages) -> Counter[int]:
        total: Counter[int] = Counter()
        if contours:
            scene = stages.fit(contour_view, contours, self._plane).scene
            for round_ in ROUNDS[:2]:
                batches = stages.fit(fit_patches, scene, range(len(scene.sizes)), round_)
                for votes in vote(stages, batches, round_):
                    total += tally(votes, scene.lengths)
        return total

    def _take_contours(self) -> list[Contour]:
        contours = joined(self._contours)
        self._contours, self._growing, self._tally = [], [], Counter()
        return contours

    def _detections(self, findings: Sequence[Finding]) -> list[Detection]:
        if self._tracker:
            return self._tracker.update(findings, self._plane)
        return [report.detection(finding, self._plane) for finding in findings]


def _second_opinion(search: Search, so_far: Sequence[Finding]) -> Iterator[Search]:
    """Go deep into another reading only where the objects are still unknown."""
    blobs = search.unknown()
    wanted = choose.overlaps(blobs, [each for each in so_far if each.verdict.doubt])
    for finding, row in zip(blobs, wanted, strict=True):
        if not row.any():
            search.give_up(finding.blob)
    yield from search.run()


def _rankings(search: Search, stages: Stages) -> tuple[Detection, ...]:
    findings = search.settled + search.unknown()
    candidates = [report.verified_candidates(finding) for finding in search.settled]
    candidates += report.voted_candidates(search.tallies(), stages)
    return tuple(report.ranking(c, f.rings()[0]) for c, f in zip(candidates, findings, strict=True))
