"""Objects from frame to frame: ids that last, evidence that adds up, and each one counted once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.plane import Plane
from shapestream.common.results import Detection
from shapestream.engine.matching.finding import Finding
from shapestream.engine.matching.report import detection
from shapestream.engine.matching.search import Search
from shapestream.engine.matching.votes import Hypotheses
from shapestream.engine.outlines.contours import ring_facts
from shapestream.engine.outlines.view import View, mapped

_PATIENCE = 20  # frames for which a track outlives its object
_SETTLED = 3  # frames' worth of evidence; a decisive full view is worth as many
_AUDIT = 30  # frames after which a settled track is searched for afresh
_AT_THE_BORDER = 0.2  # a frame's worth while the border hides some of a part
_LONGEST_REST = 64  # frames between full searches of an unknown that does not change


def _reaches_border(view: View, box: Array) -> bool:
    if math.isinf(view.bounds[0]):
        return False
    (x0, y0), (x1, y1) = mapped(view.to_frame, view.bounds.reshape(2, 2)).tolist()
    left, top, right, bottom = box.tolist()
    gaps = left - min(x0, x1), top - min(y0, y1), max(x0, x1) - right, max(y0, y1) - bottom
    return min(gaps) < 0.02 * max(right - left, bottom - top) + 1.5


@dataclass(eq=False)
class _Sighting:
    """A finding, without the scene that it came from."""

    center: Array
    box: Array
    """Left, top, right and bottom."""
    cut: bool
    """Whether it reaches the frame's border."""
    name: str | None = None
    number: int = 0
    pose: Array = field(default_factory=lambda: np.eye(3))
    """Model to frame."""
    error: float = 0.0
    whole: bool = False

    @classmethod
    def of(cls, finding: Finding) -> "_Sighting":
        box = np.array(ring_facts(finding.rings()[0])[3:])
        cut = _reaches_border(finding.view, box)
        if finding.verdict.doubt:
            return cls((box[:2] + box[2:]) / 2, box, cut)
        match = finding.verdict.ranked[0]
        pose, whole = finding.view.to_frame @ match.pose, finding.verdict.whole(0.9)
        return cls(
            pose[:2, 2] / pose[2, 2],
            box,
            cut,
            match.model.id,
            match.number,
            pose,
            match.error,
            whole,
        )

    @cached_property
    def size(self) -> float:
        return math.dist(self.box[:2], self.box[2:])


@dataclass(eq=False)
class _Track:
    id: int
    last: _Sighting
    searched: _Sighting
    """What the last full search saw."""
    velocity: Array
    missed: int = 0
    steady: bool = False
    """Whether the velocity is its own, rather than borrowed from its neighbors."""
    evidence: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    counted: bool = False
    angle: float = 0.0
    alike: tuple[str, ...] = ()
    since_search: int = 0
    """Frames since the last full search."""
    rest: int = 0
    """How many frames an unknown may go without one, while it keeps the size that it had then."""
    most_visible: float = 0.0

    @property
    def shift(self) -> Array:
        return self.velocity * (self.missed + 1)

    @property
    def name(self) -> str | None:
        name = max(self.evidence, key=self.evidence.__getitem__, default=None)
        return name if name is not None and self.evidence[name] >= _SETTLED else None

    def followable(self) -> bool:
        """It is searched for afresh once it is all in the frame, and then now and again."""
        entered = self.searched.cut and not self.last.cut
        due = self.since_search >= _AUDIT and self.last.whole and not self.last.cut
        return self.last.name is not None and not (entered or due)

    def resting(self, sighting: _Sighting) -> bool:
        if sighting.cut and (self.counted or self.since_search < 3):
            return True
        unchanged = abs(sighting.size - self.searched.size) < 0.08 * sighting.size
        return self.last.name is None and unchanged and self.since_search < self.rest

    def cost(self, sighting: _Sighting, distance: float) -> float:
        """Below 1 if a sighting so far from its expected place could be of this track's object."""
        reach = max(self.last.size, sighting.size) * (0.5 if self.steady else 0.9)
        if (cost := distance / reach) >= 1:
            return cost
        if sighting.name and self.name and sighting.name not in (self.name, *self.alike):
            moved = np.abs(sighting.box - self.last.box - np.tile(self.shift, 2)).max()
            if moved > 0.04 * sighting.size:  # or else it is the same thing, under a twin's name
                return cost + (1 if sighting.whole else 0.4)
        return cost + 0.2 * (sighting.name != self.last.name) + 0.005 * self.missed

    def add_evidence(self, name: str, finding: Finding) -> None:
        """An entering part waits to be counted until no more of it comes into view."""
        visible = finding.verdict.ranked[0].visible
        if self.searched.cut:
            if visible > self.most_visible + 0.02 and not self.counted:
                self.most_visible, self.evidence = visible, defaultdict(float)
            self.evidence[name] += _AT_THE_BORDER
        else:
            sure = finding.searched and finding.verdict.decisive and self.last.whole
            self.evidence[name] += _SETTLED if sure else 1


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._next_id = 1

    def following(self) -> bool:
        return any(track.followable() for track in self._tracks)

    def follow(self, search: Search) -> None:
        """Have a search try each settled track where it should be by now."""
        tracks, scene = [track for track in self._tracks if track.followable()], search.scene
        if not tracks or not len(scene.sizes):
            return
        points, firsts = (
            mapped(search.view.to_frame, scene.points[:, :2]),
            scene.starts[scene.blobs[:-1]],
        )
        lows, highs = np.minimum.reduceat(points, firsts), np.maximum.reduceat(points, firsts)
        to_scene = np.linalg.inv(search.view.to_frame)
        expected: dict[int, list[tuple[int, Array]]] = defaultdict(list)
        errors: dict[int, float] = {}
        for track in tracks:
            low, high = track.last.box.reshape(2, 2) + track.shift
            shared = (np.minimum(highs, high) - np.maximum(lows, low)).clip(0).prod(axis=1)
            blob = int(np.argmax(shared**2 / (highs - lows + 1).prod(axis=1)))
            if not shared[blob]:
                continue
            x, y = track.shift
            if np.abs(highs[blob] - lows[blob] - (high - low)).max() < 0.1 * track.last.size:
                x, y = track.shift + (lows[blob] + highs[blob] - low - high) / 2  # the blob is it
            pose = to_scene @ np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ track.last.pose
            expected[blob].append((track.last.number, pose / pose[2, 2]))
            number = track.last.number
            errors[number] = max(errors.get(number, 0), 1.5 * track.last.error + 0.08)
        hypotheses = {
            blob: Hypotheses(*map(np.array, zip(*pairs, strict=True)))
            for blob, pairs in expected.items()
        }
        search.follow(hypotheses, errors)

    def spare(self, search: Search) -> None:
        """Save a search from going deep again into what it found unknown a moment ago."""
        unknown = search.unknown() if self._tracks else []
        sightings = [_Sighting.of(finding) for finding in unknown]
        for place, track in self._assigned(sightings).items():
            if track.resting(sightings[place]):
                search.give_up(unknown[place].blob)

    def update(self, findings: Sequence[Finding], plane: Plane | None) -> list[Detection]:
        sightings = [_Sighting.of(finding) for finding in findings]
        assigned = self._assigned(sightings)
        for place, track in assigned.items():
            self._move(track, sightings[place])
        for track in set(self._tracks) - set(assigned.values()):
            track.missed += 1
        self._tracks = [track for track in self._tracks if track.missed <= _PATIENCE]
        # On a belt, a newcomer moves as the others do.
        velocities = [track.velocity for track in self._tracks if track.steady]
        flow = np.median(velocities, axis=0) if velocities else np.zeros(2)
        for place, sighting in enumerate(sightings):
            if place not in assigned:
                assigned[place] = _Track(self._next_id, sighting, sighting, flow)
                self._tracks.append(assigned[place])
                self._next_id += 1
        return [_reported(assigned[place], each, plane) for place, each in enumerate(findings)]

    def _assigned(self, sightings: Sequence[_Sighting]) -> dict[int, _Track]:
        """The track of each sighting that has one, closest pairs first."""
        if not sightings or not self._tracks:
            return {}
        expected = np.array([track.last.center + track.shift for track in self._tracks])
        centers = np.array([sighting.center for sighting in sightings])
        distances = np.linalg.norm(centers[:, None] - expected, axis=2)
        nearest = distances.argsort(axis=1)[:, :4]
        pairs = sorted(
            (self._tracks[other].cost(sighting, distances.item(place, other)), place, other)
            for place, sighting in enumerate(sightings)
            for other in nearest[place].tolist()
        )
        assigned: dict[int, _Track] = {}
        taken = set()
        for cost, place, other in pairs:
            if cost < 1 and place not in assigned and other not in taken:
                assigned[place] = self._tracks[other]
                taken.add(other)
        return assigned

    @staticmethod
    def _move(track: _Track, sighting: _Sighting) -> None:
        # The center of what is seen of an object is not the object's own.
        if sighting.name == track.last.name:
            velocity = (sighting.center - track.last.center) / (track.missed + 1)
            track.velocity = (track.velocity + 2 * velocity) / 3 if track.steady else velocity
            track.steady = True
        track.last, track.missed = sighting, 0


def _reported(track: _Track, finding: Finding, plane: Plane | None) -> Detection:
    verdict, sighting = finding.verdict, track.last
    if finding.searched:
        track.since_search, track.searched, track.alike = 0, sighting, verdict.alike
        track.rest = 0 if sighting.name else min(2 * track.rest + 1, _LONGEST_REST)
    else:
        track.since_search += 1
    found = detection(finding, plane, track.angle)
    if not (sighting.name and found.pose):
        return replace(found, track=track.id)
    track.add_evidence(sighting.name, finding)
    track.angle = found.pose.angle
    counted = not track.counted and track.name == sighting.name
    track.counted |= counted
    return replace(found, track=track.id, counted=counted, alike=track.alike)
