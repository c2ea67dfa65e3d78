"""Objects over time."""

from collections import Counter

import numpy as np
import pytest
from harness import PARTS
from studio import Studio, blot, disc, polygon, shot

from shapestream.cli.demo.scene import placement
from shapestream.common.inputs import RecognizeOptions
from shapestream.engine.index.segment import Segment
from shapestream.engine.index.shard import Shard
from shapestream.engine.stream import Stream

SQUARE = polygon("square", [(-60, -60), (60, -60), (60, 60), (-60, 60)])
WASHER = polygon("washer", disc(70) - disc(30))


@pytest.fixture
def studio():
    return Studio([*PARTS.values(), SQUARE, WASHER])


def tracked(studio, frames):
    return [answer.objects for answer in studio.answers(frames, track=True)]


@pytest.mark.parametrize("speed", [14, 45])
def test_each_part_on_a_belt_is_counted_once(studio, speed):
    cargo = [
        PARTS["key"],
        PARTS["key"],
        blot(1),
        PARTS["gear"],
        WASHER,
        PARTS["hook"],
        PARTS["key"],
    ]

    def frame(travel):
        spots = ((travel - 130 * n, 75 + 90 * (n % 2), 50 * n, 0.6) for n in range(len(cargo)))
        placed = [(shape, placement(*spot)) for shape, spot in zip(cargo, spots, strict=True)]
        return shot(*placed, size=(400, 240), seed=travel + 80)

    found = [
        each for objects in tracked(studio, map(frame, range(-80, 1280, speed))) for each in objects
    ]
    assert Counter(each.id for each in found if each.counted) == {
        "key": 3,
        "gear": 1,
        "washer": 1,
        "hook": 1,
    }
    inside = [each for each in found if 70 < each.center[0] < 330]
    assert len({(each.track, each.id) for each in inside}) == len(cargo)


def test_a_track_outlasts_a_gap_and_a_different_part_gets_a_new_one(studio):
    key, hook = (shot((PARTS[name], placement(240, 200))) for name in ("key", "hook"))
    found = [
        each
        for objects in tracked(studio, [key, key, shot(), shot(), key, hook])
        for each in objects
    ]
    assert [(each.track, each.counted) for each in found] == [
        (1, True),
        (1, False),
        (1, False),
        (2, True),
    ]


@pytest.mark.parametrize("shape", [SQUARE, PARTS["gear"], PARTS["lever"]], ids=lambda s: s.id)
def test_a_turning_parts_angle_does_not_jump(studio, shape):
    frames = (shot((shape, placement(160, 160, 4 * n)), size=(320, 320), seed=n) for n in range(35))
    angles = [found.pose.angle for [found] in tracked(studio, frames)]
    np.testing.assert_allclose((np.diff(angles) + 180) % 360 - 180, 4, atol=0.5)


def test_a_settled_track_needs_no_look_up(studio, monkeypatch):
    stream, lookups, lookup = Stream(RecognizeOptions(track=True)), [], Shard.lookup
    monkeypatch.setattr(Shard, "lookup", lambda *args: lookups.append(n) or lookup(*args))
    for n in range(8):
        *_, answer = stream.recognize(
            shot((PARTS["cam"], placement(200 + 7 * n, 200))), studio.stages
        )
        assert [found.id for found in answer.objects] == ["cam"]
    assert lookups == [0]


def test_earlier_frames_name_what_one_frame_alone_cannot():
    head = blot(0)
    tail = np.outer((head.outline[:, 0] - 40).clip(0), (1, 0))
    studio = Studio([head, polygon("longer", head.outline + tail)])
    frames = [shot((head, placement(x, 200)))[:, :300] for x in range(160, 270, 8)]
    assert studio.names(frames[-1]) == ["?"]
    assert [[found.id for found in objects] for objects in tracked(studio, frames)] == [
        [head.id]
    ] * len(frames)


def test_a_tracked_stream_sees_the_catalog_change_in_the_next_frame(studio):
    stream, frame = Stream(RecognizeOptions(track=True)), shot((blot(1), placement(240, 200)))
    [shard] = before = studio.stages.shards

    def name():
        *_, answer = stream.recognize(frame, studio.stages)
        return answer.objects[0].id

    assert {name() for _ in range(10)} == {None}
    studio.stages.shards = (Shard.of(shard.parts[0].segment, Segment.build([(99, blot(1))])),)
    assert [name(), name()] == ["blot-1", "blot-1"]
    studio.stages.shards = before
    assert name() is None
