"""What is named, at which pose, and when the answer is "unknown"."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from harness import PARTS
from shapely import affinity, box
from studio import Studio, blot, coverage, disc, outline_error, polygon, shot

from shapestream.cli.demo.scene import moved, placement
from shapestream.common.inputs import Contour, ContourBatch
from shapestream.common.plane import Plane

BLOTS = [blot(seed) for seed in range(60)]
SIMPLE = {
    1: polygon("triangle", [(-90, -60), (100, -40), (-20, 80)]),
    0: polygon("disc", disc(80)),
    2: polygon("rectangle", box(-100, -45, 100, 45)),
    4: polygon("square", box(-70, -70, 70, 70)),
}
RING, ELLIPSE = (
    polygon("ring", disc(80) - disc(45)),
    polygon("oval", affinity.scale(disc(100), 1, 0.6)),
)
MIRROR = np.array([[-1, 0, 0], [0, 1, 0], [0, 0, 1]])
SEEDS = pytest.mark.parametrize("seed", range(6))


@pytest.fixture(scope="module")
def studio():
    return Studio([*BLOTS, *PARTS.values(), *SIMPLE.values(), RING, ELLIPSE])


def random_pose(seed, tilt=0, x=240):
    rng = np.random.default_rng(seed)
    return placement(x, 200, rng.uniform(-180, 180), rng.uniform(0.8, 1.4), tilt)


def test_the_pose_is_reported_in_the_users_terms(studio):
    [found] = studio.objects(shot((PARTS["key"], placement(230, 210, angle=-70, scale=1.25))))
    assert (found.id, found.pose.mirrored, found.pose.symmetry) == ("key", False, 1)
    assert found.pose.angle == pytest.approx(-70, abs=0.1) and found.pose.tilt < 1
    assert found.pose.scale == pytest.approx(1.25, rel=0.003) and found.pose.visible > 0.98


@SEEDS
def test_a_tilted_part(studio, seed):
    pose = random_pose(seed, tilt=20 + 6 * seed)
    [found] = studio.objects(shot((BLOTS[seed], pose)))
    assert found.id == BLOTS[seed].id and outline_error(found, BLOTS[seed], pose) < 0.3
    assert found.pose.tilt == pytest.approx(20 + 6 * seed, abs=1)


@SEEDS
def test_a_hidden_or_cut_off_part_gets_its_whole_outline(studio, seed):
    pose = random_pose(seed)
    frame = shot((BLOTS[seed], pose))
    hidden = frame.copy()
    hidden[:, 275:] = shot()[:, 275:]
    for picture in (hidden, frame[:, :275]):
        [found] = studio.objects(picture)
        assert found.id == BLOTS[seed].id and 0.45 < found.pose.visible < 0.85
        assert outline_error(found, BLOTS[seed], pose) < 0.7 and found.outline[:, 0].max() > 285


@SEEDS
def test_three_parts_in_one_blob(studio, seed):
    shapes = BLOTS[3 * seed : 3 * seed + 3]
    poses = [placement(125 + 135 * k, 200, 67 * (seed + k)) for k in range(3)]
    frame = shot(*zip(shapes, poses, strict=True), size=(520, 400))
    assert studio.names(frame) == sorted(shape.id for shape in shapes)


@SEEDS
def test_a_stranger_is_unknown_and_says_why(studio, seed):
    [found] = studio.objects(shot((blot(100 + seed), random_pose(seed))))
    assert found.id is None and found.pose is None and "enrolled" in found.reason


@pytest.mark.parametrize(("symmetry", "shape"), [*SIMPLE.items(), (0, RING), (2, ELLIPSE)])
def test_shapes_with_few_corners_or_none(studio, symmetry, shape):
    pose = placement(240, 200, angle=200, scale=1.3)
    [found] = studio.objects(shot((shape, pose)))
    assert (found.id, found.pose.symmetry, found.pose.mirrored) == (shape.id, symmetry, False)
    assert outline_error(found, shape, pose) < 0.5
    assert found.pose.angle == pytest.approx({0: 0, 1: -160}.get(symmetry, 20), abs=0.2)


@pytest.mark.parametrize("shape", [RING, ELLIPSE, SIMPLE[0]])
def test_a_smooth_shape_that_is_partly_hidden(studio, shape):
    assert studio.names(shot((shape, placement(240, 200, 30, 1.3)))[:, :300]) == [shape.id]


def test_a_washer_is_not_the_eye_of_a_longer_part():
    rod = polygon("rod", disc(40).union(box(0, -12, 260, 12)).union(disc(25, 260)) - disc(20))
    washer = polygon("washer", disc(40) - disc(20))
    assert Studio([rod]).names(shot((washer, placement(240, 200)))) == ["?"]


def test_a_flipped_part_is_mirrored_unless_its_twin_is_enrolled(studio):
    hook, pose = PARTS["hook"], random_pose(1) @ MIRROR
    [found] = studio.objects(shot((hook, pose)))
    assert found.id == "hook" and found.pose.mirrored and outline_error(found, hook, pose) < 0.4
    twin = replace(
        hook,
        id="twin",
        outline=hook.outline * (-1, 1),
        holes=tuple(h * (-1, 1) for h in hook.holes),
    )
    for shapes in ([hook, twin], [twin, hook]):
        [found] = Studio(shapes).objects(shot((hook, pose)))
        assert (found.id, found.pose.mirrored, found.alike) == ("twin", False, ())


def test_perspective_is_fitted_where_an_affine_pose_is_not_enough(studio):
    warp = np.array([[1, 0, 0], [0, 1, 0], [0.0007, 0.0002, 0.8]])
    pose = placement(220, 180, 40, 1.3)
    frame = cv2.warpPerspective(
        shot((BLOTS[3], pose)), warp, (480, 400), borderMode=cv2.BORDER_REPLICATE
    )
    [found] = studio.objects(frame)
    truth, reported = (
        cv2.perspectiveTransform(BLOTS[3].outline[None], matrix)
        for matrix in (warp @ np.vstack([pose, (0, 0, 1)]), found.pose.homography)
    )
    assert found.id == BLOTS[3].id and np.abs(truth - reported).max() < 0.5


def test_parts_that_differ_only_in_their_holes():
    plate = box(-100, -60, 100, 60).union(box(60, -90, 100, 0))
    drillings = {"none": [], "one": [(6, -50, 0)], "moved": [(6, -30, 10)], "wide": [(10, -50, 0)]}
    drillings["two"] = [(6, -50, 0), (5, 40, 20)]
    shapes = []
    for name, holes in drillings.items():
        drilled = plate
        for hole in holes:
            drilled -= disc(*hole)
        shapes.append(polygon(name, drilled))
    studio = Studio(shapes)
    for seed, shape in enumerate(shapes):
        [found] = studio.objects(shot((shape, random_pose(seed))))
        assert (found.id, found.alike) == (shape.id, ())


def test_shapes_that_the_picture_cannot_separate_are_listed():
    key = PARTS["key"]
    [found] = Studio([key, replace(key, id="copy")]).objects(shot((key, random_pose(0))))
    assert (found.id, found.alike) == ("key", ("copy",))

    head = polygon("", BLOTS[0].outline)
    tails = [
        replace(
            head,
            id=f"tail-{n}",
            outline=head.outline + np.outer(n * (head.outline[:, 0] - 40).clip(0), (1, 0)),
        )
        for n in (0, 1)
    ]
    [found] = Studio(tails).objects(shot((head, placement(240, 200)))[:, :275])
    assert found.id is None and {found.candidates[0].id, *found.alike} == {"tail-0", "tail-1"}


def test_parts_that_differ_only_in_size():
    key = PARTS["key"]
    studio = Studio([replace(key, id=f"{mm}", mm_per_unit=mm) for mm in (0.2, 0.22, 0.25)])
    frame = shot((key, placement(240, 200, 30, 1.1)))
    for mm in (0.2, 0.22, 0.25):
        [found] = studio.objects(frame, plane=Plane.from_scale(mm / 1.1))
        assert (found.id, found.alike) == (f"{mm}", ())
    [found] = studio.objects(frame, plane=Plane.from_scale(0.3))
    assert found.id is None and "not the size" in found.reason
    [refused] = studio.answers([frame], plane=Plane(np.eye(3), (640, 480)))
    assert "for frames of 640x480" in refused.error


@SEEDS
@pytest.mark.parametrize("direction", [1, -1])
def test_an_open_fragment(studio, seed, direction):
    pose = random_pose(seed)
    fragment = moved(BLOTS[seed].outline, pose)[20:140][::direction]
    [found] = studio.objects(ContourBatch([Contour(fragment, closed=False)]))
    assert found.id == BLOTS[seed].id and outline_error(found, BLOTS[seed], pose) < 1


def test_votes_accumulate_over_the_messages_of_one_object(studio):
    pieces = np.split(moved(BLOTS[9].outline, random_pose(9))[:180], 3)
    batches = [ContourBatch([Contour(piece, closed=False)], more=True) for piece in pieces]
    *results, final = studio.results([*batches, ContourBatch([])])
    rankings = [result.objects[0] for result in results[:3]]
    assert not any(result.final for result in results) and not any(r.id for r in rankings)
    assert rankings[-1].candidates[0].id == "blot-9"
    assert sum(candidate.score for candidate in rankings[-1].candidates) <= 1
    [alone] = studio.results([batches[-1]])
    assert alone.objects[0].candidates != rankings[-1].candidates
    assert [found.id for found in final.objects] == ["blot-9"]


def test_an_easy_frame_stops_early_and_a_hard_one_ranks_before_its_last_fit(studio):
    assert len(studio.results([shot((BLOTS[0], random_pose(0)))])) == 1
    frame = shot((BLOTS[0], placement(170, 200)), (blot(100), placement(300, 200)))
    *rankings, final = studio.results([frame])
    assert len(rankings) >= 3 and sorted(o.id or "?" for o in final.objects) == ["?", "blot-0"]


def test_the_number_of_shards_does_not_change_the_answer(studio):
    sharded = Studio([*BLOTS, *PARTS.values(), *SIMPLE.values(), RING, ELLIPSE], shards=3)
    for seed in range(6):
        frame = shot(
            (BLOTS[seed], random_pose(seed, x=170)), (BLOTS[seed + 9], random_pose(seed, x=300))
        )
        assert sharded.names(frame) == studio.names(frame) != []


def test_parts_that_fill_most_of_the_border_are_not_taken_for_the_background(studio):
    spots = [(x, y) for x in range(0, 601, 150) for y in range(0, 451, 150)]
    plate = polygon("", box(-65, -65, 65, 65))
    placed = [(plate, placement(x, y)) for x, y in spots if x % 600 == 0 or y % 450 == 0]
    frame = 30 + 200 * coverage(*placed, (BLOTS[1], placement(300, 225)), size=(600, 450))
    assert "blot-1" in studio.names(frame.astype(np.uint8))


def test_noise_names_nothing(studio):
    noise = np.random.default_rng(0).random((240, 320)).astype(np.float32)
    for frame in (noise, cv2.GaussianBlur(noise, (0, 0), 4) > 0.51):
        assert set(studio.names(frame)) <= {"?"}


def test_a_plain_disc_among_many_washers():
    washers = [polygon(f"{n}", disc(80) - disc(15 + 4 * n, n % 3 * 5)) for n in range(12)]
    studio = Studio([*washers, SIMPLE[0]])
    for shape in (SIMPLE[0], *washers[::5]):
        assert studio.names(shot((shape, random_pose(3)))) == [shape.id]


def test_holes_too_small_to_see_are_not_missed():
    plate = box(-100, -60, 100, 60)
    for x in range(-80, 81, 20):
        plate = plate - disc(1, x, 30) - disc(1, x, -40 + x / 8)
    [found] = Studio([polygon("plate", plate)]).objects(shot((polygon("", plate), random_pose(0))))
    assert found.id == "plate" and found.pose.visible > 0.97


def test_too_many_objects_are_refused_rather_than_miscounted(studio):
    cell = np.pad(np.full((20, 20), 255, np.uint8), 6)
    [answer] = studio.answers([np.tile(cell, (17, 17))])
    assert "more than 255 objects" in answer.error


def test_more_outline_than_is_traced_is_refused_rather_than_half_read(studio):
    comb = np.pad(np.tile(np.repeat(np.uint8([255, 0]), 8), (1900, 118)), 64)
    [answer] = studio.answers([comb])
    assert "400,000 pixels of outline" in answer.error


def test_a_plate_is_not_taken_for_a_tilted_one_among_thousands_of_near_rectangles():
    rng, corners = np.random.default_rng(1), np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    plates = [
        polygon(f"{n}", corners * (90, rng.uniform(30, 90)) + rng.normal(0, 2, (4, 2)))
        for n in range(4000)
    ]
    studio = Studio(plates)
    for n, plate in enumerate(plates[:60]):
        [found] = studio.objects(shot((plate, placement(240, 200, 37 * n, 1.3))))
        assert plate.id in (found.id, *found.alike)
