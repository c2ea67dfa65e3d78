"""3D recognition, on lumpy balls that differ only in their lumps."""

import pickle

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from shapestream.common.errors import BadInput
from shapestream.common.solids import Cloud, Mesh
from shapestream.engine.index.shard import Part, Shard
from shapestream.engine.solids.search import recognize_solid
from shapestream.engine.solids.segment import SolidSegment
from shapestream.engine.solids.surface import solid_of
from shapestream.engine.stages import LocalStages


def lumpy(seed):
    ball, rng = trimesh.creation.icosphere(4), np.random.default_rng(seed)
    radii = 1 + 0.1 * np.sin(ball.vertices @ rng.normal(0, 2.5, (3, 6)) + rng.uniform(0, 6, 6)).sum(
        axis=1
    )
    return Mesh(ball.vertices * radii[:, None] * (30, 20, 14) + (500, 0, -40), ball.faces)


def scan(mesh, seed, cut=0.0, count=5000):
    rng = np.random.default_rng(seed)
    points = trimesh.sample.sample_surface(
        trimesh.Trimesh(mesh.vertices, mesh.faces), count, seed=seed
    )[0]
    depth = points @ rng.normal(size=3)
    points = points[depth <= np.quantile(depth, 1 - cut)]
    linear = rng.uniform(0.01, 50) * Rotation.random(random_state=seed).as_matrix()
    pose = np.column_stack([linear, rng.normal(0, 100, 3)])
    return Cloud((points + rng.normal(0, 0.3, points.shape)) @ linear.T + pose[:, 3]), pose


def shards(*segments, removed=()):
    return LocalStages(*(Shard([Part(each, ~np.isin(each.numbers, removed))]) for each in segments))


@pytest.fixture(scope="module")
def segment():
    return SolidSegment.build([(10 + n, solid_of(f"lump-{n}", lumpy(n))) for n in range(8)])


@pytest.mark.parametrize(("seed", "cut"), [(0, 0), (1, 0.3), (2, 0.3), (3, 0.4)])
def test_a_noisy_scan_is_named_with_its_pose(segment, seed, cut):
    cloud, pose = scan(lumpy(seed), seed, cut)
    match = pickle.loads(pickle.dumps(recognize_solid(shards(segment), cloud)))
    assert match.id == match.candidates[0].id == f"lump-{seed}"
    assert match.scale == pytest.approx(np.linalg.norm(pose[:, 0]), rel=0.01)
    assert match.visible == pytest.approx(1 - cut, abs=0.1)
    off = np.c_[lumpy(seed).vertices, np.ones(2562)] @ (match.matrix - pose).T
    assert np.abs(off).max() < 0.3 * match.scale


def test_an_uneven_scan_with_stray_points_is_named(segment):
    points = scan(lumpy(4), 4, count=60_000)[0].points
    dense = points[:, 0] < np.median(points[:, 0])
    strays = points[:40] + np.random.default_rng(0).normal(0, 5 * points.std(axis=0).max(), (40, 3))
    cloud = Cloud(np.concatenate([points[dense], points[~dense][::4], strays]))
    assert recognize_solid(shards(segment), cloud).id == "lump-4"


def test_strangers_mirror_images_and_removed_solids_are_unknown(segment):
    cloud = scan(lumpy(0), 0)[0]
    for stages, data in [
        (shards(segment), lumpy(99)),
        (shards(segment), Cloud(-cloud.points)),
        (shards(segment, removed=[10]), cloud),
        (shards(segment, removed=segment.numbers), cloud),
        (shards(), cloud),
    ]:
        match = recognize_solid(stages, data)
        assert match.id is None and match.matrix is None and match.reason


def test_twins_are_not_guessed_between():
    twins = SolidSegment.build([(n, solid_of(name, lumpy(0))) for n, name in enumerate("ab")])
    match = recognize_solid(shards(twins), scan(lumpy(0), 0)[0])
    assert match.id is None and "both" in match.reason


def test_splitting_saving_and_merging_keep_the_answer(segment, tmp_path):
    halves = [SolidSegment.merge([segment], [segment.numbers % 2 == odd]) for odd in (0, 1)]
    np.savez(tmp_path / "merged.npz", **SolidSegment.merge(halves).arrays())
    loaded = SolidSegment.from_arrays(np.load(tmp_path / "merged.npz"))
    cloud = scan(lumpy(5), 5, 0.3)[0]
    matches = [recognize_solid(each, cloud) for each in (shards(*halves), shards(loaded))]
    assert [match.id for match in matches] == ["lump-5"] * 2
    assert matches[0].scale == pytest.approx(matches[1].scale, rel=1e-3)


def test_the_same_file_gives_the_same_solid():
    assert np.array_equal(solid_of("a", lumpy(0)).points, solid_of("a", lumpy(0)).points)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.tile(lumpy(0).vertices[:100], (20, 1)), "too few points: 100"),
        (lumpy(0).vertices * (1, 1, 0), "flat"),
        (lumpy(0).vertices[:, :2], "3 coordinates"),
    ],
)
def test_a_degenerate_scan_is_refused(segment, points, cause):
    with pytest.raises(BadInput, match=cause):
        recognize_solid(shards(segment), Cloud(points))
