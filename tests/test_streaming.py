"""Frames in and results out, in process and through a server alike."""

import struct
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from harness import PARTS, POSE, names, overlapping, picture_of, png, pose_error

from shapestream.cli.demo.scene import moved, photograph, placement
from shapestream.client import BadInput, Contour, ContourBatch, Plane
from shapestream.client.sources import Capture


def contours_of(name):
    shape = PARTS[name]
    return [Contour(moved(ring, POSE)) for ring in (shape.outline, *shape.holes)]


def png_that_claims(width, height):
    data = png(np.zeros((1, 1), np.uint8))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def test_every_form_of_a_frame_gives_the_part_and_its_pose(stocked, tmp_path):
    encoded = picture_of("spanner")
    (tmp_path / "frame.png").write_bytes(encoded)
    pixels = cv2.imread(str(tmp_path / "frame.png"))
    gray = pixels[..., 1]  # not contiguous
    frames = [
        encoded,
        tmp_path / "frame.png",
        pixels,
        gray,
        (gray.astype(np.uint16) * 257).astype(">u2"),
        gray / 255,
        gray > 120,
        ContourBatch(contours_of("spanner")),
    ]
    for result in [*stocked.stream(frames), *map(stocked.recognize, frames)]:
        (found,) = result.objects
        assert (found.id, found.candidates[0].id) == ("spanner", "spanner")
        assert pose_error(found.pose.matrix, "spanner") < 1


def test_results_keep_the_order_of_their_frames(stocked):
    order = [*PARTS] * 3
    results = list(stocked.stream(map(picture_of, order)))
    assert [(each.frame, names(each)) for each in results] == [
        (number, [name]) for number, name in enumerate(order)
    ]


def test_rankings_come_before_the_one_final_result(stocked):
    *rankings, final = stocked.stream([overlapping()], provisional=True)
    assert final.final and names(final) == ["hook", "key"]
    assert rankings and not any(each.final for each in rankings)
    assert {"hook", "key"} & {c.id for r in rankings for o in r.objects for c in o.candidates}


def test_a_bad_frame_spoils_no_other(stocked, tmp_path):
    bad = {
        "empty": b"",
        "known format": b"not a picture",
        "cut short": picture_of("key")[:500],
        "64,000,000 pixels": png_that_claims(60_000, 60_000),
        "pixels hold NaN": np.full((9, 9), np.nan),
        "gray, BGR or BGRA": np.zeros((9, 9, 2)),
        "picture is empty": np.zeros((0, 9), np.uint8),
        "NoneType": None,  # what cv2.imread gives for a missing file
        "No such file": tmp_path / "gone.png",
        "NaN": ContourBatch([Contour(np.array([[0, 0], [9, 0], [9, np.nan], [0, 9]]))]),
        "points": ContourBatch([Contour(np.array([[0, 0], [9, 9]]))]),
        "pairs of numbers": ContourBatch([Contour(np.ones((4, 3)))]),
        "unplugged": Capture("camera", 0, b"", error="unplugged"),
    }
    results = list(stocked.stream(f for frame in bad.values() for f in (frame, picture_of("cam"))))
    assert [each.frame for each in results] == list(range(2 * len(bad)))
    for cause, refused, following in zip(bad, results[::2], results[1::2], strict=True):
        assert cause in refused.error and not refused.objects
        assert names(following) == ["cam"] and following.error is None
    with pytest.raises(BadInput, match="known format"):
        stocked.recognize(b"not a picture")


def test_a_blank_frame_holds_nothing(stocked):
    assert stocked.recognize(np.full((90, 120), 77, np.uint8)).objects == ()
    assert stocked.recognize(ContourBatch([])).objects == ()


def test_contours_may_come_in_several_batches(stocked):
    outline, *holes = contours_of("bracket")
    batches = [ContourBatch([outline], more=True), ContourBatch(holes)]
    left_open = ContourBatch(contours_of("cam"), more=True)
    results = list(stocked.stream([*batches, picture_of("key"), left_open], provisional=True))
    assert (results[0].frame, results[0].final) == (0, False)
    finals = [(each.frame, names(each)) for each in results if each.final]
    assert finals == [(0, ["bracket"]), (1, ["key"]), (2, ["cam"])]


@pytest.mark.parametrize(
    ("points", "cause"), [(np.full((4, 2), np.nan), "NaN"), (np.ones((4, 3)), "pairs")]
)
def test_one_bad_batch_fails_its_whole_frame_and_no_more(stocked, points, cause):
    batches = [
        ContourBatch(contours_of("key"), more=True),
        ContourBatch([Contour(points)], more=True),
        ContourBatch(contours_of("hook")),
        ContourBatch(contours_of("hook"), more=True),
        picture_of("hook"),
        ContourBatch(contours_of("cam")),
    ]
    failed, mixed, good = stocked.stream(batches)
    assert cause in failed.error and "picture cannot go on" in mixed.error
    assert (good.frame, len(good.objects), names(good)) == (2, 1, ["cam"])


def test_a_tracked_part_keeps_its_track_and_is_counted_once(stocked):
    frames = [
        photograph([(PARTS["lever"], placement(130 + 9 * n, 110))], (380, 240), seed=n)
        for n in range(12)
    ]
    found = [each for result in stocked.stream(frames, track=True) for each in result.objects]
    assert len(found) == 12
    assert len({each.track for each in found}) == 1 and found[0].track is not None
    assert Counter(each.id for each in found if each.counted) == {"lever": 1}


def test_a_plane_gives_millimeters_and_rejects_the_wrong_size(recognizer):
    recognizer.enroll(replace(PARTS["key"], mm_per_unit=0.5))
    frame = photograph([(PARTS["key"], placement(200, 100))], (400, 200))
    (found,) = recognizer.recognize(frame, plane=Plane.from_scale(0.5)).objects
    assert found.id == "key" and found.size_mm == pytest.approx((107.6, 44), abs=0.5)
    (result,) = recognizer.stream([frame], plane=Plane.from_scale(0.8))
    assert names(result) == []


def test_a_live_frame_is_taken_only_once_the_last_is_answered(recognizer):
    class Camera:
        live = True

        def __iter__(self):
            for number in range(6):
                # Each frame is answered under the catalog as it was when the frame was taken.
                recognizer.remove(*PARTS)
                recognizer.enroll(*[PARTS["key"]][: number % 2])
                yield Capture("camera", number, picture_of("key"), dropped=3 * number)

    results = [(each.dropped, names(each)) for each in recognizer.stream(Camera())]
    assert results == [(3 * number, ["key"][: number % 2]) for number in range(6)]


def test_an_error_in_the_callers_iterator_comes_after_the_results_before_it(stocked):
    def frames():
        yield picture_of("key")
        raise ZeroDivisionError

    results = stocked.stream(frames())
    assert names(next(results)) == ["key"]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_streams_run_side_by_side_while_the_catalog_changes(stocked):
    def watch(name):
        return {tuple(names(each)) for each in stocked.stream([picture_of(name)] * 15)}

    with ThreadPoolExecutor() as pool:
        watching = {name: pool.submit(watch, name) for name in ("key", "hook", "cam", "clip")}
        for scale in range(1, 8):
            stocked.enroll(replace(PARTS["gear"], mm_per_unit=scale), replace=True)
    assert all(seen.result() == {(name,)} for name, seen in watching.items())


def test_the_server_answers_as_the_engine_does_in_process(client, local):
    frames = [*map(picture_of, PARTS), overlapping()]
    for each in (client, local):
        each.enroll(*list(PARTS.values())[1:])  # so that one is unknown
    for remote, here, again in zip(
        *(r.stream(frames) for r in (client, local, client)), strict=True
    ):
        for far, near, repeated in zip(remote.objects, here.objects, again.objects, strict=True):
            assert (far.id, far.reason, far.alike) == (near.id, near.reason, near.alike)
            np.testing.assert_allclose(far.outline, near.outline, atol=0.1)
            assert far.candidates == repeated.candidates
            np.testing.assert_array_equal(far.outline, repeated.outline)
