"""The method: for each blob, fit patches, look them up, vote, verify, and stop once it is clear."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from shapestream.engine.index.segment import Hits
from shapestream.engine.index.shard import Shard
from shapestream.engine.matching.decide import SMALLEST, Verdict, decide
from shapestream.engine.matching.verify import Match, Trial, verify
from shapestream.engine.matching.votes import Hypotheses, Votes, cast_votes, hypotheses
from shapestream.engine.outlines.scene import Scene
from shapestream.engine.outlines.view import View, mapped
from shapestream.engine.patches.describe import Patches, query_patches
from shapestream.engine.patches.keys import Kind
from shapestream.engine.stages import Stages


class Round(NamedTuple):
    kind: Kind
    patches: int
    """How many the query takes from an outline the length of a typical part's."""
    nearest: int
    """How many catalog patches each query patch votes for."""
    regions: int
    """How many regions of the tree it may visit."""
    tried: int
    """How many hypotheses are verified."""


ROUNDS = (
    Round(Kind.WHOLE, 0, 12, 48, 16),
    Round(Kind.PATCH, 120, 8, 10, 32),
    Round(Kind.PATCH, 24, 64, 40, 200),  # plain corners match so many shapes that all must be tried
    Round(Kind.PATCH_AFFINE, 160, 8, 12, 48),
    Round(Kind.MAXIMAL, 24, 16, 16, 64),
)

_MOST_STEPS = 40

_WORTH_A_SEARCH = 0.5
"""The least unexplained outline, in sizes of the last part found, that may be another part."""


class Finding(NamedTuple):
    """One object: a verdict, and the blob that it is about."""

    blob: int
    verdict: Verdict


@dataclass(eq=False)
class Inquiry:
    """The search of one blob."""

    blob: int
    stage: int = 0
    """Its next round."""
    votes: list[Votes] = field(default_factory=list)
    leaders: Hypotheses | None = None
    matches: list[Match] = field(default_factory=list)
    verdict: Verdict = field(default_factory=Verdict)
    open: bool = True


def fit_patches(scene: Scene, blobs: Sequence[int], round_: Round) -> list[Patches]:
    return [query_patches(scene, blob, round_.kind, round_.patches) for blob in blobs]


class Search:
    """Explains a view's outlines, one object after another."""

    def __init__(self, view: View, stages: Stages) -> None:
        self.stages = stages
        # Lengths go to zero as the outline is explained.
        self.scene = view.scene._replace(lengths=view.scene.lengths.copy())
        self.view = view._replace(scene=self.scene)
        self.inquiries = [
            Inquiry(blob)
            for blob, size in enumerate(self.scene.sizes)
            if size >= SMALLEST and self.scene.lengths[self.scene.span(blob)].any()
        ]
        self.named: list[Finding] = []

    def unsettled(self) -> list[Inquiry]:
        return [inquiry for inquiry in self.inquiries if inquiry.open]

    def findings(self) -> list[Finding]:
        return self.named + [Finding(each.blob, each.verdict) for each in self.unsettled()]

    def run(self, wholes: Sequence[Patches] = ()) -> Generator[None, None, None]:
        """Pauses after each round that leaves something open. `wholes` saves the first fitting."""
        for step in range(_MOST_STEPS):
            waiting = [each for each in self.unsettled() if each.stage < len(ROUNDS)]
            if not waiting:
                return
            if step:
                yield
            stage = min(inquiry.stage for inquiry in waiting)
            inquiries, round_ = [each for each in waiting if each.stage == stage], ROUNDS[stage]
            blobs = [inquiry.blob for inquiry in inquiries]
            if wholes and not stage:
                batches = [wholes[blob] for blob in blobs]
            else:
                batches = self.stages.fit(fit_patches, self.scene, blobs, round_)
            self._vote(inquiries, batches, round_)
            self._verify(inquiries, round_)
            for inquiry in inquiries:
                inquiry.stage += 1
                while self._settle(inquiry, last=inquiry.stage == len(ROUNDS)):
                    pass

    def _vote(
        self, inquiries: Sequence[Inquiry], batches: Sequence[Patches], round_: Round
    ) -> None:
        keys = np.concatenate([batch.keys for batch in batches])
        answers = self.stages.ask(Shard.lookup, keys, round_.nearest, round_.regions)
        found = [hits for answer in answers for hits in answer]
        if not found:
            return
        columns = [np.concatenate(each, axis=1) for each in zip(*found, strict=True)]
        first = 0
        for inquiry, batch in zip(inquiries, batches, strict=True):
            hits = Hits(*(column[first : first + len(batch.keys)] for column in columns))
            inquiry.votes.append(cast_votes(batch, hits, round_.nearest))
            first += len(batch.keys)

    def _verify(self, inquiries: Sequence[Inquiry], round_: Round) -> None:
        inquiries = [inquiry for inquiry in inquiries if inquiry.votes]
        trials = []
        for inquiry in inquiries:
            size = float(self.scene.sizes[inquiry.blob])
            # Whole-outline votes have had their turn, and would crowd out the patches' own.
            inquiry.leaders = hypotheses(inquiry.votes[-1:], self.scene.lengths, size, round_.tried)
            trials.append(Trial(inquiry.blob, inquiry.leaders, round_.kind != Kind.WHOLE))
        for answer in self.stages.ask(verify, self.view, trials) if trials else ():
            for inquiry, matches in zip(inquiries, answer, strict=True):
                inquiry.matches += matches

    def _settle(self, inquiry: Inquiry, last: bool) -> bool:
        """Name the best match if it has earned it, and tell whether it had."""
        if not inquiry.open:
            return False
        lengths = self.scene.lengths[self.scene.span(inquiry.blob)]
        verdict = decide(inquiry.matches, lengths, float(self.scene.sizes[inquiry.blob]))
        if verdict.doubt or not (verdict.decisive or last):
            inquiry.verdict = verdict
            return False
        self._accept(inquiry, verdict)
        return True

    def _accept(self, inquiry: Inquiry, verdict: Verdict) -> None:
        best, scene = verdict.ranked[0], self.scene
        scene.lengths[scene.span(inquiry.blob)][best.seen] = 0
        # What is left of the outline starts afresh, but for matches that never claimed the same.
        inquiry.matches = [m for m in inquiry.matches if (m.seen & best.seen).sum() < 0.1 * m.seen.sum()]
        inquiry.stage, inquiry.votes, inquiry.verdict = 1, [], Verdict()
        if best.visible > 0.97 and verdict.explained > 0.97:
            inquiry.open = False
        else:
            self._clear(inquiry, best)
        self.named.append(Finding(inquiry.blob, verdict))

    def _clear(self, owner: Inquiry, match: Match) -> None:
        """Outline within a named part is the edge of what hides it, or a piece of it: no object."""
        scene = self.scene
        rings = [mapped(match.pose, ring) for ring in match.model.rings()]
        low, extent = rings[0].min(axis=0), float(np.ptp(rings[0], axis=0).max())
        scale = 120 / extent
        mask = np.zeros((128, 128), np.uint8)
        drawn = [np.rint((ring - low) * scale + 4).astype(np.int32) for ring in rings]
        cv2.polylines(cv2.fillPoly(mask, drawn, 1), drawn, True, 1, 2)
        x, y = ((scene.points[:, :2] - low) * scale + 4.5).clip(0, 127).astype(np.intp).T
        within = mask[y, x] > 0
        scene.lengths[within] = 0
        for inquiry in self.unsettled():
            span = scene.span(inquiry.blob)
            if inquiry is owner or within[span].any():
                left = scene.lengths[span].sum()
                inquiry.open = left > _WORTH_A_SEARCH * min(extent, 2 * scene.sizes[inquiry.blob])
        self.named = [
            finding
            for finding in self.named
            if finding.blob == owner.blob or within[scene.span(finding.blob)].mean() < 0.8
        ]
