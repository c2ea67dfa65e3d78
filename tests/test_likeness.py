"""Search by likeness, on families of simple outlines."""

import pickle
import threading
from concurrent.futures import CancelledError

import cv2
import numpy as np
import pytest

from shapestream.common.catalog import Upload
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour, ContourBatch
from shapestream.common.shapes import Shape
from shapestream.engine.implicit.samples import evenly
from shapestream.engine.index.segment import Segment
from shapestream.engine.index.shard import Shard
from shapestream.engine.likeness.duplicates import near_duplicates
from shapestream.engine.likeness.search import similar
from shapestream.engine.likeness.sheet import contact_sheet
from shapestream.engine.likeness.sketches import outline_of_picture
from shapestream.engine.stages import LocalStages


def polar(lobes=0, depth=0.0, radius=50, middle=(0, 0)):
    angles = np.arange(200) * np.pi / 100
    radii = radius * (1 + depth * np.cos(lobes * angles))
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]) + middle


FAMILIES = {
    "ell": np.array([(0, 0), (30, 0), (30, 70), (70, 70), (70, 100), (0, 100)]),
    "tee": np.array([(0, 0), (99, 0), (99, 25), (62, 25), (62, 99), (37, 99), (37, 25), (0, 25)]),
    "arrow": np.array([(0, 40), (60, 40), (60, 15), (100, 50), (60, 85), (60, 60), (0, 60)]),
    "clover": polar(3, 0.4),
    "star": polar(5, 0.35),
}
SQUARE = np.array([(-50, -50), (50, -50), (50, 50), (-50, 50)])


def turned(points, angle):
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def variant(family, seed):
    rng, ring = np.random.default_rng(seed), evenly(FAMILIES[family], 240)
    ring = ring + 4 * np.sin(ring[:, ::-1] / 25 + rng.uniform(0, 6, 2))
    return turned(ring - ring.mean(axis=0), rng.uniform(0, 6))


def stocked(shapes, shard_count=1):
    """The last shapes of each shard are added apart, so that it has several segments."""
    shares = (list(enumerate(shapes))[place::shard_count] for place in range(shard_count))
    return LocalStages(*(Shard.of(*map(Segment.build, (own[:-1], own[-1:]))) for own in shares))


SHAPES = [Shape(f"{family}-{n}", variant(family, n)) for family in FAMILIES for n in range(4)]


@pytest.fixture(scope="module")
def stages():
    return stocked(SHAPES)


def families(ranking):
    return {each.id.split("-")[0] for each in ranking.candidates}


def strokes(family):
    """Five strokes with gaps between them, out of order, and a doodle inside."""
    ring = 3 * variant(family, 8) + 250
    lines = [ring[start : start + 43][:: (-1) ** (start // 48)] for start in (96, 0, 192, 48, 144)]
    return [*lines, ring[:30] * 0.1 + 225] if family == "star" else lines


@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_member_finds_its_family_at_any_pose(stages, family):
    outline = np.roll(variant(family, 9), 77, axis=0)[::-1] * (-1e-3, 1e-3) + 5
    assert families(similar(stages, Shape("query", outline), 4)) == {family}


def test_a_shape_finds_itself_first_and_scores_fall(stages):
    candidates = similar(stages, SHAPES[5], 1000).candidates
    scores = [each.score for each in candidates]
    assert candidates[0].id == SHAPES[5].id and scores[0] > 0.99
    assert len(scores) == len(SHAPES) and scores == sorted(scores, reverse=True)


def test_shards_do_not_change_the_ranking(stages):
    query = Shape("query", variant("tee", 9))
    expected = similar(stages, query).candidates
    found = pickle.loads(pickle.dumps(similar(stocked(SHAPES, 3), query))).candidates
    assert [(each.id, each.score) for each in found] == [
        (each.id, pytest.approx(each.score)) for each in expected
    ]


def test_removed_shapes_are_not_found():
    stages = stocked(SHAPES)
    similar(stages, SHAPES[0])
    stages.shards[0].parts[0].alive[:2] = False
    assert {each.id for each in similar(stages, SHAPES[0], 2).candidates} == {"ell-2", "ell-3"}
    assert similar(LocalStages(Shard()), SHAPES[0]).candidates == ()


def test_holes_and_slits_count_but_less_than_the_outline():
    slit = np.r_[SQUARE, [(-50, 2), (30, 2), (30, -2), (-50, -2)]]
    plates = [
        Shape("plain", SQUARE),
        Shape("holed", SQUARE, (polar(radius=20),)),
        Shape("slit", slit),
    ]
    stages = stocked([*plates, *SHAPES[::4]])
    for plate in plates:
        ids = [each.id for each in similar(stages, plate, 3).candidates]
        assert ids[0] == plate.id and set(ids) == {"plain", "holed", "slit"}


@pytest.mark.parametrize("family", FAMILIES)
def test_pen_strokes_find_their_family(stages, family):
    batch = ContourBatch([Contour(line, closed=False) for line in strokes(family)])
    assert families(similar(stages, batch, 2)) == {family}


@pytest.mark.parametrize(
    ("family", "paper", "ink", "width"),
    [("star", 230, 40, 2), ("ell", 20, 200, 7), ("tee", 250, 170, 1)],
)
def test_a_sketch_on_unevenly_lit_paper_finds_its_family(stages, family, paper, ink, width):
    pixels = np.full((500, 500), paper, np.uint8)
    cv2.polylines(pixels, [line.astype(np.int32) for line in strokes(family)], False, ink, width)
    data = cv2.imencode(".jpg", (pixels * np.linspace(0.65, 1, 500)).astype(np.uint8))[1].tobytes()
    assert families(similar(stages, Upload("sketch.jpg", data), 2)) == {family}


def test_a_picture_of_a_thin_part_is_also_read_as_one():
    ring = 3 * polar(5, 0.2) + 250
    pixels = cv2.polylines(np.zeros((500, 500), np.uint8), [ring.astype(np.int32)], True, 255, 6)
    gasket = Shape("gasket", 1.02 * (ring - 250), (0.98 * (ring - 250),))
    found = similar(stocked([gasket, Shape("plate", ring), *SHAPES[::4]]), Upload("a", pixels), 2)
    assert {each.id for each in found.candidates if each.score > 0.8} == {"gasket", "plate"}


def test_a_tight_margin_or_a_slender_part_is_no_sketch():
    cropped = np.pad(np.full((200, 300), 255, np.uint8), 4)
    hook = cv2.ellipse(np.zeros((600, 600), np.uint8), (300, 300), (80, 80), 0, 0, 320, 255, 20)
    assert outline_of_picture(cropped[..., None]) is None
    assert outline_of_picture(hook[..., None]) is None


def test_a_contact_sheet_has_a_cell_for_each_result(stages):
    ranking = similar(stages, SHAPES[0], 12, outlines=True)
    sheet = contact_sheet([("größe" * 20, ranking)])
    drawn = (sheet < 128).any(axis=2).reshape(2, 170, 11, 150).mean(axis=(1, 3)) > 0.05
    assert drawn.sum(axis=1).tolist() == [11, 2]
    with pytest.raises(BadInput, match="outlines"):
        contact_sheet([("bare", similar(stages, SHAPES[0]))])


@pytest.mark.parametrize("shard_count", [1, 2])
def test_near_duplicates_must_agree_in_their_holes_too(shard_count):
    def flange(id, *middles):
        return Shape(id, polar(), tuple(polar(radius=6, middle=middle) for middle in middles))

    holes = np.array([(30, 0), (-12, 25)])
    shapes = [
        *SHAPES[4:],
        Shape("left", FAMILIES["ell"]),
        Shape("right", turned(FAMILIES["ell"] * (-3, 3.03), 1)),
        flange("flange", *holes),
        flange("flange-turned", *turned(holes, 2)),
        flange("flange-one-hole", holes[0]),
        flange("flange-moved-hole", (30, 0), (-25, 12)),
    ]
    pairs = near_duplicates(stocked(shapes, shard_count), 0.015)
    assert {(pair.first, pair.second, pair.mirrored) for pair in pairs} == {
        ("flange", "flange-turned", False),
        ("left", "right", True),
    }


def test_an_abandoned_search_for_near_duplicates_stops(stages):
    abandoned = threading.Event()
    abandoned.set()
    with pytest.raises(CancelledError):
        near_duplicates(stages, abandoned=abandoned)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (Upload("blank", np.full((60, 60), 200, np.uint8)), "no object"),
        (Upload("a.png", b"text"), "not a picture"),
        (Upload("a.jsonl", b'{"id": "a", "outline": [[0,0],[1,0],[0,1]]}\n' * 2), "2 shapes"),
        (Shape("line", np.outer(range(9), (1, 2))), "no area"),
        (ContourBatch([]), "no contour"),
        (ContourBatch([Contour(np.outer(range(9), (1, 2)), closed=False)]), "enclose no shape"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(stages, query, cause):
    with pytest.raises(BadInput, match=cause):
        similar(stages, query)
