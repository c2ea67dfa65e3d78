"""The method: take each blob through the rounds, and stop as soon as it is clear what it holds."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.matching.decide import SMALLEST, TIED, Verdict, decide
from shapestream.engine.matching.finding import Finding
from shapestream.engine.matching.rounds import ROUNDS, Ballot, fit_patches, play, try_out
from shapestream.engine.matching.verify import Match, Trial
from shapestream.engine.matching.votes import Hypotheses, tally
from shapestream.engine.outlines.scene import Scene, signed_area
from shapestream.engine.outlines.view import View, mapped
from shapestream.engine.patches.describe import Patches, is_heap
from shapestream.engine.stages import Stages

_HEAP_ROUND = [round_.heap for round_ in ROUNDS].index(True)
_NEIGHBORS = np.ones((3, 3), np.uint8)
_MOST_STEPS = 60
_MOST_IN_DEPTH = 48
"""Only this many blobs, the largest, get more than the first round: noise must not take long."""

_WORTH_A_SEARCH = 0.5
"""The least unexplained outline, in sizes of the last part found, that may be another part."""


@dataclass(eq=False)
class Inquiry:
    """The search of one blob."""

    blob: int
    stage: int = 0
    """Its next round."""
    ballots: list[Ballot] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    verdict: Verdict = field(default_factory=Verdict)
    open: bool = True
    patched: bool = False
    cut_short: bool = False


def _is_rim(scene: Scene, blob: int) -> bool:
    """Whether a blob is only a sliver along the frame's border."""
    lengths = scene.lengths[scene.span(blob)]
    return bool(
        np.count_nonzero(lengths) < 0.53 * len(lengths)
        and signed_area(scene.rings(blob)[0]) < 0.15 * scene.sizes[blob] ** 2
    )


class Search:
    """Explains a view's outlines, one object after another."""

    def __init__(self, view: View, wholes: Sequence[Patches], stages: Stages) -> None:
        """`wholes`, unless empty, are each blob's patches for the first round."""
        self._wholes, self._stages, self._steps = wholes, stages, 0
        # Lengths go to zero as the outline is explained.
        self.scene = view.scene._replace(lengths=view.scene.lengths.copy())
        self.view = view._replace(scene=self.scene)
        self._inquiries = [
            Inquiry(blob)
            for blob, size in enumerate(self.scene.sizes.tolist())
            if size >= SMALLEST and not _is_rim(self.scene, blob)
        ]
        self.settled: list[Finding] = []

    def unknown(self) -> list[Finding]:
        return [Finding(self.view, i.blob, i.verdict, not i.cut_short) for i in self._unsettled()]

    def tallies(self) -> list[Counter[int]]:
        """For each unknown, the votes of all rounds so far."""
        lengths = self.scene.lengths
        return [
            sum((tally(ballot.votes(), lengths) for ballot in inquiry.ballots), Counter())
            for inquiry in self._unsettled()
        ]

    def busy(self) -> bool:
        return bool(self._waiting(len(ROUNDS)))

    def follow(self, expected: Mapping[int, Hypotheses], errors: Mapping[int, float]) -> None:
        """Name the parts that are where they were expected in each blob, and fit as they did.

        `errors` holds the largest error that will do for each expected shape.
        """
        inquiries = [inquiry for inquiry in self._inquiries if inquiry.blob in expected]
        trials = [Trial(inquiry.blob, expected[inquiry.blob], True) for inquiry in inquiries]
        for inquiry, found in zip(inquiries, try_out(self._stages, self.view, trials), strict=True):
            inquiry.matches = [match for match in found if match.error <= errors[match.number]]
            self._settle(inquiry, last=True, followed=True)

    def run(self, rounds: int = len(ROUNDS)) -> Iterator["Search"]:
        """Pauses after each step that leaves something to do in the first so many rounds."""
        while waiting := self._waiting(rounds):
            stage = min(inquiry.stage for inquiry in waiting)
            self._step([inquiry for inquiry in waiting if inquiry.stage == stage], stage)
            if self.busy():
                yield self

    def give_up(self, blob: int) -> None:
        """Make do with what the rounds so far have found."""
        for inquiry in self._waiting(len(ROUNDS)):
            if inquiry.blob == blob:
                self._settle(inquiry, last=True)
                inquiry.stage, inquiry.cut_short = len(ROUNDS), True

    def _unsettled(self) -> list[Inquiry]:
        return [inquiry for inquiry in self._inquiries if inquiry.open]

    def _waiting(self, rounds: int) -> list[Inquiry]:
        return [inquiry for inquiry in self._inquiries if inquiry.open and inquiry.stage < rounds]

    def _step(self, inquiries: Sequence[Inquiry], stage: int) -> None:
        round_, blobs = ROUNDS[stage], [inquiry.blob for inquiry in inquiries]
        if self._wholes and not stage:
            batches = [self._wholes[blob] for blob in blobs]
        else:
            batches = self._stages.fit(fit_patches, self.scene, blobs, round_)
        ballots, matches = play(self._stages, self.view, blobs, batches, round_)
        for inquiry, ballot, found in zip(inquiries, ballots, matches, strict=False):
            inquiry.ballots.append(ballot)
            inquiry.matches += found
        self._steps += 1
        for inquiry in inquiries:
            inquiry.stage, inquiry.patched = stage + 1, stage > 0
            self._settle(inquiry, last=inquiry.stage == len(ROUNDS))
            if inquiry.stage == _HEAP_ROUND and not is_heap(self.scene, inquiry.blob):
                inquiry.stage += 1
        for inquiry in self._waiting(len(ROUNDS))[_MOST_IN_DEPTH * (self._steps < _MOST_STEPS) :]:
            self.give_up(inquiry.blob)

    def _settle(self, inquiry: Inquiry, last: bool, followed: bool = False) -> None:
        """Name each match that has earned it."""
        while inquiry.open:
            inquiry.verdict = verdict = decide(inquiry.matches, self.view, inquiry.blob, followed)
            # A tie takes its outline too, so that the rest of the blob gets its turn.
            if verdict.doubt and not (last and verdict.doubt == TIED):
                return
            # What hides a stretch leaves an edge of its own. A spike lost to blur does not.
            hidden = verdict.ranked[0].breaks and (self.view.rough or verdict.explained < 0.985)
            whole = verdict.whole(0.97 if self.view.rough else 0.9) and not hidden
            # Only patches would find the other shapes that share just the part in view.
            if not (last or (verdict.decisive and (inquiry.patched or whole))):
                return
            self._accept(inquiry, verdict)
            self.settled.append(Finding(self.view, inquiry.blob, verdict, not followed))
            last = followed

    def _accept(self, inquiry: Inquiry, verdict: Verdict) -> None:
        best, scene = verdict.ranked[0], self.scene
        scene.lengths[scene.span(inquiry.blob)][best.seen] = 0
        if verdict.explained > 0.97 and best.visible > 0.9:
            inquiry.open = False
        else:
            # The rest of the outline starts afresh, but for matches that never claimed the same.
            inquiry.matches = [
                match
                for match in inquiry.matches
                if np.count_nonzero(match.seen & best.seen) < 0.1 * np.count_nonzero(match.seen)
            ]
            inquiry.stage, inquiry.ballots = 1, []
            self._clear(inquiry, best)

    def _clear(self, owner: Inquiry, match: Match) -> None:
        """Outline within a named part is the edge of what hides it, or a piece of it: no object."""
        scene = self.scene
        rings = [mapped(match.pose, ring) for ring in match.model.rings()]
        *low, width, height = cv2.boundingRect(rings[0].astype(np.float32))
        extent = max(width, height)
        scale = 120 / extent
        drawn = [np.rint((ring - low) * scale + 4).astype(np.int32) for ring in rings]
        mask = cv2.dilate(cv2.fillPoly(np.zeros((128, 128), np.uint8), drawn, 1), _NEIGHBORS)

        def covers(points: Array) -> Array:
            x, y = ((points[:, k] - low[k]) * scale + 4.5 for k in (0, 1))
            cells = np.ravel_multi_index((y.astype(int), x.astype(int)), mask.shape, "clip")
            return mask.take(cells).view(bool)

        within = covers(scene.points)
        scene.lengths[within] = 0
        for inquiry in self._unsettled():
            span = scene.span(inquiry.blob)
            if inquiry is owner or within[span].any():
                left = scene.lengths[span].sum()
                inquiry.open = left > _WORTH_A_SEARCH * min(extent, 2 * scene.sizes[inquiry.blob])
        earlier = ((each, each.verdict.ranked[0]) for each in self.settled)
        self.settled = [
            finding
            for finding, other in earlier
            if covers(mapped(other.pose, other.model.points[::8, :2])).mean() < 0.8
        ]
