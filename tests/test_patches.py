"""The kernels of tracing, fitting and indexing, against plain statements of their formulas."""

import numpy as np
import pytest
from studio import blot, coverage, disc, polygon

from shapestream.cli.demo.scene import placement
from shapestream.engine.index.segment import Segment
from shapestream.engine.index.tree import build_tree, search_tree
from shapestream.engine.matching.votes import cast_votes, tally
from shapestream.engine.outlines.readings import PLAIN, Readings
from shapestream.engine.outlines.scene import scene_of, signed_area
from shapestream.engine.patches.corners import smooth
from shapestream.engine.patches.describe import query_patches
from shapestream.engine.patches.frames import patch_frames
from shapestream.engine.patches.keys import Kind, keys_of, unfolded_keys
from shapestream.engine.patches.maximal import maximal_spans
from shapestream.engine.patches.polynomial import OFFSET, POWERS, RIDGE, fit_3l

SEEDS = pytest.mark.parametrize("seed", range(5))


def monomials(points):
    return (points[..., None, :] ** POWERS).prod(axis=-1)


def ring_of(seed):
    return smooth(
        (scene := scene_of([[blot(seed).outline]])).points, scene.starts, np.zeros(1, np.int32), 2
    )


def random_spans(ring, rng, count=30):
    starts = rng.uniform(0, len(ring), count)
    return np.column_stack([starts, starts + rng.uniform(0.2, 0.45, count) * len(ring)])


def starts_of(ring):
    return np.array([0, len(ring)], np.int32)


def framed(ring, spans, affine):
    spans = np.column_stack([np.zeros(len(spans)), spans])
    return patch_frames(ring, starts_of(ring), spans, affine)[:2]


def keyed(ring, spans):
    kinds, labels = np.full(len(spans), Kind.PATCH, np.int8), np.zeros(len(spans), np.int32)
    return keys_of(*framed(ring, spans, False), kinds, labels, query=False)


def ribbon(curve):
    points, normals = curve[:2].T.astype(float), curve[2:].T
    return np.concatenate([points + level * normals for level in (-OFFSET, 0, OFFSET)])


@SEEDS
def test_a_traced_ring_lies_within_a_tenth_of_a_pixel(seed):
    x, y = np.random.default_rng(seed).uniform(190, 200, 2)
    washer = polygon("washer", disc(90) - disc(35))
    pixels = (40 + 170 * coverage((washer, placement(x, y)))).astype(np.uint8)
    outer, hole = Readings(pixels, None).view(PLAIN).scene.rings(0)
    assert signed_area(outer) > 0 > signed_area(hole)
    for ring in (outer, hole):
        assert np.abs(ring.mean(axis=0) - (x, y)).max() < 0.05
        assert np.hypot(*(ring - (x, y)).T).std() < 0.1


@SEEDS
def test_the_3l_fit_is_the_ridge_solution(seed):
    ring = ring_of(seed)
    curves, _ = framed(ring, random_spans(ring, np.random.default_rng(seed)), True)
    for curve, fitted in zip(curves, fit_3l(curves), strict=True):
        terms, count = monomials(ribbon(curve)), curve.shape[1]
        levels = np.repeat([-OFFSET, 0, OFFSET], count)
        expected = np.linalg.solve(terms.T @ terms + count * np.diag(RIDGE), terms.T @ levels)
        np.testing.assert_allclose(terms @ fitted, terms @ expected, atol=2e-3)


@SEEDS
@pytest.mark.parametrize(("affine", "tilt"), [(False, 0), (True, 50)])
def test_a_patchs_key_does_not_depend_on_the_pose(seed, affine, tilt):
    rng, ring = np.random.default_rng(seed), ring_of(seed)
    pose = placement(*rng.uniform(-500, 500, 2), rng.uniform(0, 360), rng.uniform(0.3, 3), tilt)
    posed = (ring @ pose[:, :2].T + pose[:, 2]).astype(np.float32)
    spans = random_spans(ring, rng)
    (here, frames), (there, posed_frames) = (framed(r, spans, affine) for r in (ring, posed))
    keys = unfolded_keys(here)
    drift = np.linalg.norm(unfolded_keys(there) - keys, axis=1)
    assert np.median(drift) < 0.03 * np.median(np.linalg.norm(keys - keys[::-1], axis=1))
    centers = frames[:, :, 2] @ pose[:, :2].T + pose[:, 2]
    assert np.median(np.abs(posed_frames[:, :, 2] - centers)) < 0.3


@SEEDS
def test_a_patch_and_its_mirror_image_share_a_key(seed):
    ring = ring_of(seed)
    spans = random_spans(ring, np.random.default_rng(seed))
    flipped, flipped_spans = (
        ring[::-1] * np.float32([-1, 1]),
        (len(ring) - 1 - spans)[:, ::-1].copy(),
    )
    keys, frames, _ = keyed(ring, spans)
    twins, twin_frames, _ = keyed(flipped, flipped_spans)
    assert np.abs(keys.astype(int) - twins).max() <= 1
    assert (np.linalg.det(frames[:, :, :2]) * np.linalg.det(twin_frames[:, :, :2]) < 0).all()


def test_distance_between_keys_follows_pim_over_typical_patches():
    rng = np.random.default_rng(0)
    curves = np.concatenate(
        [framed(ring, random_spans(ring, rng), True)[0] for ring in map(ring_of, range(6))]
    )
    fits, keys = fit_3l(curves), unfolded_keys(curves)
    first, second = rng.permutation(len(curves)).reshape(2, -1)
    points = np.concatenate([ribbon(curve) for curve in curves])[::11]
    pims = np.square(monomials(points) @ (fits[first] - fits[second]).T).mean(axis=0)
    distances = np.square(keys[first] - keys[second]).sum(axis=1)
    assert np.corrcoef(np.log(pims), np.log(distances))[0, 1] > 0.7


@SEEDS
def test_maximum_length_patches_survive_turning_and_scaling(seed):
    ring, pose = ring_of(seed), placement(300, -70, angle=77 * seed + 20, scale=0.4 + seed)
    lengths, starts = np.ones(len(ring), np.float32), np.linspace(0, len(ring), 24, endpoint=False)
    posed = (ring @ pose[:, :2].T + pose[:, 2]).astype(np.float32)
    origins = np.column_stack([np.zeros(len(starts)), starts])
    here, there = (maximal_spans(r, lengths, starts_of(r), origins)[:, 1:] for r in (ring, posed))
    assert len(here) == len(there) > 20
    assert np.mean(np.isclose(np.diff(here), np.diff(there), rtol=0.05)) > 0.9


@pytest.mark.parametrize("spread", [0, 2, 60])
def test_the_tree_finds_what_brute_force_does_however_many_keys_are_equal(spread):
    rng = np.random.default_rng(spread)
    keys = rng.integers(-spread, spread + 1, (3040, 16)).astype(np.int8)
    keys[:, -1] = 0
    queries, given, roots = keys[:40], keys[40:], np.array([0, 3000])
    keys, alive = given.copy(), rng.random(3000) < 0.8
    order, splits = build_tree(keys, roots)
    assert (keys == given[order]).all() and len(set(order)) == 3000
    owners = np.arange(3000, dtype=np.int32)
    found, distances = search_tree(keys, splits, roots, owners, alive, queries, 5, 1000)
    squares = np.square(queries[:, None].astype(int) - keys).sum(axis=2)
    assert alive[found].all() and (np.take_along_axis(squares, found, axis=1) == distances).all()
    assert np.mean(distances == np.sort(squares[:, alive], axis=1)[:, :5]) > 0.97


def test_each_patch_casts_at_most_one_vote_and_most_go_to_its_shape():
    segment = Segment.build([(seed, blot(seed)) for seed in range(20)])
    scene = scene_of([[blot(7).outline @ placement(0, 0, 50, 1.7)[:, :2].T]])
    [patches] = query_patches(scene, [0], Kind.PATCH, 120)
    hits = segment.lookup(np.ones(20, bool), patches.keys, 8, 10)
    votes = tally(cast_votes(patches, hits, 8), scene.lengths)
    assert 0.3 * len(patches.keys) < votes.total() < len(patches.keys)
    (best, most), (_, next_most) = votes.most_common(2)
    assert best == 7 and most > 3 * next_most


def test_merged_segments_hold_what_one_built_at_once_does():
    shapes = [(3 * seed, blot(seed)) for seed in range(12)]
    parts = [Segment.build(shapes[start::3]) for start in range(3)]
    merged = Segment.merge(parts, [part.numbers % 5 != 0 for part in parts])
    built = Segment.build([pair for pair in shapes if pair[0] % 5])
    for name in ("numbers", "facts", "names", "name_starts", "points", "point_starts", "roots"):
        np.testing.assert_array_equal(getattr(merged, name), getattr(built, name))
    ours, theirs = (
        np.unique(np.column_stack([s.keys, s.frames.reshape(-1, 6), s.owners]), axis=0)
        for s in (merged, built)
    )
    np.testing.assert_array_equal(ours, theirs)
