"""Recognize noisy scans of meshes among smoothly warped copies of themselves.

    python benchmarks/solids.py MESHES [--copies 200] [--trials 25] [--seed 2]

Each mesh gets that many copies, and all are in one catalog. A scan is 5,000 fresh points with no
normals, Gaussian noise of 0.5% of the mesh's diagonal on each axis, and any turn and scale. A cut
scan then loses the 30% of its points beyond a random plane. Times are CPU time.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from shapestream.common.solids import Cloud, Mesh
from shapestream.engine.implicit.meshes import read_surface
from shapestream.engine.index.shard import Part, Shard
from shapestream.engine.solids.search import recognize_solid
from shapestream.engine.solids.segment import SolidSegment
from shapestream.engine.solids.surface import solid_of
from shapestream.engine.stages import LocalStages


def diagonal(mesh):
    return np.linalg.norm(np.ptp(mesh.vertices, axis=0))


def warped(rng, mesh):
    """Sheared by eight smooth waves, which no turn or scale undoes."""
    points = mesh.vertices / np.ptp(mesh.vertices, axis=0).max()
    for _ in range(8):
        across, along, _ = Rotation.random(rng=rng).as_matrix()
        rate, phase = rng.uniform(4, 10), rng.uniform(0, 2 * np.pi)
        points = points + np.outer(0.1 / rate * np.sin(rate * (points @ across) + phase), along)
    return Mesh(points * np.ptp(mesh.vertices, axis=0).max(), mesh.faces)


def scan(rng, mesh, cut):
    """A cloud, and the (3, 4) pose that it was given."""
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    points = trimesh.sample.sample_surface(surface, 5000, seed=rng.integers(2**31))[0]
    points = points + rng.normal(0, 0.005 * diagonal(mesh), points.shape)
    depth = points @ rng.normal(size=3)
    points = points[depth <= np.quantile(depth, 1 - cut)]
    linear = 10 ** rng.uniform(-2, 2) * Rotation.random(rng=rng).as_matrix()
    shift = rng.normal(0, 100, 3)
    return Cloud(points @ linear.T + shift), np.column_stack([linear, shift])


def stages_of(segment, without=()):
    return LocalStages(Shard([Part(segment, ~np.isin(segment.ids, without))]))


def score(rng, stages, meshes, trials, cut):
    first, named, wrong, errors, times = [], [], [], [], []
    for name, mesh in meshes.items():
        for _ in range(trials):
            cloud, pose = scan(rng, mesh, cut)
            start = time.process_time()
            match = recognize_solid(stages, cloud)
            times.append(time.process_time() - start)
            first.append(bool(match.candidates) and match.candidates[0].id == name)
            named.append(match.id == name)
            wrong.append(match.id not in (name, None))
            if match.id == name:
                off = mesh.vertices @ (match.matrix - pose)[:, :3].T + (match.matrix - pose)[:, 3]
                size = np.linalg.norm(pose[:, 0]) * diagonal(mesh)
                errors.append(np.linalg.norm(off, axis=1).mean() / size)
    worst = np.reshape(first, (len(meshes), trials)).mean(axis=1).min()
    print(
        f"{cut:.0%} cut: first {np.mean(first):.1%} (worst mesh {worst:.0%}), named "
        f"{np.mean(named):.1%}, wrongly named {np.mean(wrong):.1%}, "
        f"{1000 * np.median(times):.0f} ms"
    )
    if errors:
        print(
            f"  pose error: median {np.median(errors):.2%}, most {max(errors):.2%} of the diagonal"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", type=Path)
    parser.add_argument("--copies", type=int, default=200)
    parser.add_argument("--trials", type=int, default=25)
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)

    meshes = {p.stem: read_surface(p.name, p.read_bytes()) for p in sorted(args.meshes.iterdir())}
    solids, moves = [solid_of(name, mesh) for name, mesh in meshes.items()], []
    for name, mesh in meshes.items():
        for number in range(args.copies):
            copy = warped(rng, mesh)
            moves.append(
                np.linalg.norm(copy.vertices - mesh.vertices, axis=1).mean() / diagonal(mesh)
            )
            solids.append(solid_of(f"{name}-{number}", copy))
    start = time.process_time()
    segment = SolidSegment.build(list(enumerate(solids)))
    size = sum(array.nbytes for array in segment.arrays().values())
    print(
        f"{len(solids)} solids, {1000 * (time.process_time() - start) / len(solids):.0f} ms and "
        f"{size / len(solids) / 1000:.0f} kB each; warps move {np.mean(moves):.1%} of the diagonal"
    )
    for cut in (0, 0.3):
        score(rng, stages_of(segment), meshes, args.trials, cut)
    print("With only the copies enrolled:")
    for cut in (0, 0.3):
        score(rng, stages_of(segment, list(meshes)), meshes, max(args.trials // 3, 1), cut)


if __name__ == "__main__":
    main()
