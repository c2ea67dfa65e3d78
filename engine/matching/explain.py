"""The evidence behind one object of a picture: its patches' votes, and how its candidates fit."""

from collections import ChainMap, defaultdict
from collections.abc import Sequence
from operator import itemgetter

import numpy as np
import shapely

from shapestream.common.arrays import Array
from shapestream.common.errors import NotFound
from shapestream.common.explanations import Explanation, Fit, Stretch
from shapestream.common.inputs import Picture, RecognizeOptions
from shapestream.engine.index.shard import Shard
from shapestream.engine.matching import report
from shapestream.engine.matching.decide import TIED, Verdict
from shapestream.engine.matching.finding import Finding
from shapestream.engine.matching.rounds import ROUNDS, fit_patches, try_out, vote
from shapestream.engine.matching.verify import Match, Trial
from shapestream.engine.matching.votes import Votes, hypotheses
from shapestream.engine.outlines.scene import Scene
from shapestream.engine.outlines.view import View, mapped
from shapestream.engine.patches.describe import Patches
from shapestream.engine.patches.keys import Kind
from shapestream.engine.stages import Stages
from shapestream.engine.stream import Stream

_REACH = 0.25  # how far outside an object a point may lie, as a share of the object's length
_BORDER = 1.0  # scene units, which are about pixels
_TRIED = 64
_TILTED = 0.93  # the cosine of the tilt beyond which only affine patches match


def explain(stages: Stages, picture: Picture, point: tuple[float, float]) -> Explanation:
    """Search a picture as recognition does, and explain the object at a point.

    Raises BadInput for an unusable picture, and NotFound if no object is near the point.
    """
    findings = Stream(RecognizeOptions()).findings(picture, stages)
    finding = _pointed_at(findings, shapely.Point(point))
    seen = [mapped(finding.view.to_frame, ring) for ring in finding.view.scene.rings(finding.blob)]
    scene = _own_outline(finding)
    patches, votes = _poll(stages, finding, scene)
    ranked = finding.verdict.ranked[:2]
    if votes and len(ranked) < 2:
        ranked += _also_ran(
            stages, finding, scene, votes._replace(middles=patches.middles[votes.middles])
        )
    scored = report.verified_candidates(finding._replace(verdict=Verdict(ranked)))
    return Explanation(
        report.detection(finding, None),
        tuple(seen),
        _stretches(stages, finding.view, patches, votes) if votes else (),
        tuple(_fit(finding, m, c.score, seen) for m, c in zip(ranked, scored, strict=True)),
        _unteachable(finding, findings),
    )


def _pointed_at(findings: Sequence[Finding], point: shapely.Point) -> Finding:
    """By convex hulls, since a clip's center lies outside it. Among equals, by their centers."""
    near = []
    for finding in findings:
        outline = finding.rings()[0]
        gap = shapely.multipoints(outline).convex_hull.distance(point)
        if gap <= _REACH * np.ptp(outline, axis=0).max():
            center = shapely.Point(report.detection(finding, None).center)
            near.append((gap, center.distance(point), finding))
    if not near:
        raise NotFound("there is no object at that point")
    return min(near, key=lambda each: each[:2])[2]


def _fit(finding: Finding, match: Match, score: float, seen: Sequence[Array]) -> Fit:
    edges = shapely.MultiLineString([shapely.LinearRing(ring) for ring in seen])
    to_frame = finding.view.to_frame
    posed = (mapped(to_frame @ match.pose, ring) for ring in match.model.rings())
    rings = [np.column_stack([r, shapely.distance(shapely.points(r), edges)]) for r in posed]
    pixels_a_unit = float(np.sqrt(abs(np.linalg.det(to_frame[:2, :2]))))
    return Fit(match.model.id, score, tuple(rings), match.visible, match.error * pixels_a_unit)


def _unteachable(finding: Finding, findings: Sequence[Finding]) -> str | None:
    view, verdict = finding.view, finding.verdict
    if not verdict.doubt:
        return f"it is already recognized as {verdict.ranked[0].model.id}"
    outline = view.scene.rings(finding.blob)[0]
    margins = np.concatenate([outline - view.bounds[:2], view.bounds[2:] - outline])
    if margins.min() < _BORDER:
        return "the picture's edge cuts it; move it into full view"
    blob = shapely.Polygon(mapped(view.to_frame, outline))
    for other in findings:
        # A part that another reading of the picture has named may lie in this blob too.
        inside = shapely.contains_xy(blob.buffer(2), *other.rings()[0].T).mean() > 0.5
        shared = other.blob == finding.blob if other.view is view else inside
        if other is not finding and shared:
            return "it touches another object, and the two make one outline; move them apart"
    return None


def _poll(stages: Stages, finding: Finding, scene: Scene) -> tuple[Patches, Votes | None]:
    """The object's patches, and their votes, whose `middles` are places among those patches."""
    ranked = finding.verdict.ranked
    kind = Kind.PATCH_AFFINE if ranked and ranked[0].squeeze < _TILTED else Kind.PATCH
    round_ = next(each for each in ROUNDS if each.kind == kind)
    (patches,) = stages.fit(fit_patches, scene, [finding.blob], round_)
    numbered = patches._replace(middles=np.arange(len(patches.keys), dtype=np.int32))
    found = vote(stages, [numbered], round_) if len(patches.keys) else []
    return patches, found[0] if found else None


def _also_ran(stages: Stages, finding: Finding, scene: Scene, votes: Votes) -> tuple[Match, ...]:
    """The best of the shapes that the search had no need to try, if any fits at all."""
    untried = ~np.isin(votes.numbers, [match.number for match in finding.verdict.ranked])
    others = Votes(*(column[untried] for column in votes))
    leaders = hypotheses(others, scene.lengths, float(scene.sizes[finding.blob]), _TRIED)
    (matches,) = try_out(
        stages, finding.view._replace(scene=scene), [Trial(finding.blob, leaders, True)]
    )
    return (max(matches, key=lambda match: match.merit),) if matches else ()


def _stretches(stages: Stages, view: View, patches: Patches, votes: Votes) -> tuple[Stretch, ...]:
    """The most decided first."""
    ballots: dict[tuple[float, ...], dict[int, float]] = defaultdict(lambda: defaultdict(float))
    places = {}
    for place, number, weight in zip(votes.middles, votes.numbers, votes.weights, strict=True):
        origin = tuple(patches.frames[place, :, 2])  # the same for a patch and its mirror image
        ballots[origin][int(number)] += float(weight)
        places[origin] = int(place)
    leaders = {origin: max(each.items(), key=itemgetter(1)) for origin, each in ballots.items()}
    numbers = np.array([number for number, _ in leaders.values()], np.int64)
    ids = ChainMap(*stages.ask(Shard.ids, numbers))
    stretches = [
        Stretch(
            mapped(view.to_frame, _points_of(view.scene, patches, places[origin])),
            ids[number],
            weight / sum(ballots[origin].values()),
        )
        for origin, (number, weight) in leaders.items()
        if number in ids
    ]
    return tuple(sorted(stretches, key=lambda stretch: -stretch.weight))


def _own_outline(finding: Finding) -> Scene:
    """The search has zeroed the lengths that a match explains. Here, only those count."""
    scene, verdict = finding.view.scene, finding.verdict
    if verdict.doubt and verdict.doubt != TIED and scene.lengths[scene.span(finding.blob)].any():
        return scene
    lengths = np.zeros_like(scene.lengths)
    step = np.median(np.hypot(*np.diff(scene.rings(finding.blob)[0], axis=0).T))
    lengths[scene.span(finding.blob)] = step * (verdict.ranked[0].seen if verdict.ranked else 1)
    return scene._replace(lengths=lengths)


def _points_of(scene: Scene, patches: Patches, place: int) -> Array:
    """The stretch around a patch's middle that has the center and spread of the patch's frame."""
    middle, frame = patches.middles[place], patches.frames[place]
    ring = scene.starts.searchsorted(middle, "right")
    first, end = scene.starts[ring - 1 : ring + 1]
    points = np.roll(scene.points[first:end, :2], first - middle, axis=0) - frame[:, 2]
    half = len(points) // 2
    ahead, behind, counts = points[:half], points[: -half - 1 : -1], 2 * np.arange(1, half + 1)
    centers = np.cumsum(ahead + behind, axis=0) / counts[:, None]
    spreads = np.sqrt(np.cumsum((ahead**2 + behind**2).sum(axis=1)) / counts)
    misfits = np.hypot(*centers.T) + np.abs(spreads - np.linalg.norm(frame[:, :2]))
    reach = int(misfits.argmin()) + 1
    return np.concatenate([points[-reach:], points[:reach]]) + frame[:, 2]
