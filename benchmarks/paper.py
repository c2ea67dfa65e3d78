"""Repeat the experiments of Lei, Tasdizen and Cooper, "PIMs and Invariant Parts" (1998).

    python benchmarks/paper.py MPEG7 [--poses 1000] [--seed 2]

The paper's shapes are not available. These are the first shape of every sixth MPEG-7 class, 300 px
long. A pose is any turn and shift of 400 points, from a new start, with 0.5 px of Gaussian noise.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from shapestream.common.catalog import Upload
from shapestream.common.inputs import Contour, ContourBatch
from shapestream.common.shapes import Shape
from shapestream.engine.implicit.files import read_data
from shapestream.engine.implicit.fitting import fit
from shapestream.engine.implicit.invariants import euclidean_invariants
from shapestream.engine.implicit.patches import maximal_patches
from shapestream.engine.implicit.pim import compare
from shapestream.engine.implicit.samples import evenly
from shapestream.engine.local import Local

POINTS = 400
NOISE = 0.5
STORED_PATCHES = 200
QUERY_PATCHES = 10
PAPER = {32: (83.1, 87.7, 90.8), 16: (93.6, 95.3, 97.0), 8: (97.1, 97.3, 98.8)}


def twelve_outlines(folder):
    """Each at ten times the points of a pose, so that poses can start between one another's."""
    outlines = {}
    for path in sorted(folder.iterdir())[::120]:
        ring = read_data(Upload(path.name, path.read_bytes())).outline
        ring = (ring - ring.mean(axis=0)) * 300 / np.ptp(ring, axis=0).max()
        outlines[path.stem] = evenly(ring, 10 * POINTS)
    return outlines


def turned(points, angle):
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def moved(rng, points):
    return turned(points, rng.uniform(0, 2 * np.pi)) + rng.uniform(250, 450, 2)


def noisy_pose(rng, outline):
    points = np.roll(outline, rng.integers(len(outline)), axis=0)[::10]
    return moved(rng, points) + rng.normal(0, NOISE, points.shape)


def invariants(points, starts):
    """The three Euclidean invariants of each patch's leading form, as logarithms."""
    patches = maximal_patches(Contour(points), 4, starts)
    return np.log([euclidean_invariants(patch.fit.polynomial)[:3] for patch in patches])


def pim_cases(rng):
    angles = np.linspace(0, 4.4, 300)
    whole = 100 * np.column_stack(
        [np.cos(angles) + 0.25 * np.cos(2 * angles), 0.7 * np.sin(angles)]
    )
    part, full = Contour(whole[:130], closed=False), fit(Contour(whole, closed=False), 4)
    for case, degree, paper in ((1, 3, "3.8, 2947"), (3, 4, "3.5, 3995")):
        small, large = (
            compare(fit(part, degree), full, over).distance for over in ("first", "second")
        )
        print(
            f"Case {case}, degrees {degree} and 4: {small:.2f} on the part, "
            f"{large:.0f} on the whole (paper: {paper})"
        )
    noisy = [fit(Contour(whole + rng.normal(0, sd, whole.shape), False), 4) for sd in (1, 2.5)]
    less, more = (compare(full, each).distance for each in noisy)
    print(f"Case 2, noise of 1 and 2.5 px: {less:.2f}, {more:.2f} (paper: 0.84, 4.76)")
    slight, far = (
        compare(full, fit(Contour(turned(whole, np.radians(a)), False), 4)) for a in (5, 90)
    )
    print(f"Case 4, turned 5 degrees: {slight.distance:.0f} (paper: 467); 90: {far.distance:.0f}")


def survival(rng, outlines):
    """A patch survives if all three invariants stay within 5%."""
    for name, step, other_step, shift in (
        ("the same points", 10, 10, 0),
        ("2,000 points to 4,000, from the same starts", 2, 1, 0),
        ("400 points to 500, from the same starts", 10, 8, 0),
        ("the same 2,000 points, from starts 1/1000 of the outline later", 2, 2, 4),
        ("400 points to those halfway between", 10, 10, 5),
    ):
        changes = [
            invariants(ring[::step], 50)
            - invariants(moved(rng, np.roll(ring, -shift, axis=0)[::other_step]), 50)
            for ring in outlines.values()
        ]
        worst = np.exp(np.abs(np.concatenate(changes)).max(axis=1)) - 1
        print(f"Patches that survive a Euclidean transform of {name} (paper: 96%):")
        print(f"  {np.mean(worst < 0.05):.1%}; within 25%, {np.mean(worst < 0.25):.1%}")


def class_chances(stored, classes, queries, most):
    """P(c | r) for each query, where regions are halved until none holds more than `most`."""
    if len(stored) <= most:
        return np.tile(classes.mean(axis=0), (len(queries), 1))
    axis = stored.std(axis=0).argmax()
    order = np.argsort(stored[:, axis])
    below = queries[:, axis] < np.median(stored[:, axis])
    chances = np.empty((len(queries), classes.shape[1]))
    for half, side in zip(np.array_split(order, 2), (below, ~below), strict=True):
        chances[side] = class_chances(stored[half], classes[half], queries[side], most)
    return chances


def table_1(rng, outlines, poses):
    stored = np.concatenate([invariants(ring[::10], STORED_PATCHES) for ring in outlines.values()])
    classes = np.eye(len(outlines)).repeat(STORED_PATCHES, axis=0)
    queries = np.concatenate([invariants(points, QUERY_PATCHES) for _, points in poses])
    truth = np.array([list(outlines).index(name) for name, _ in poses])
    for most, paper in PAPER.items():
        chances = class_chances(stored, classes, queries, most)
        votes = chances.reshape(len(poses), QUERY_PATCHES, -1).mean(axis=1)
        votes += rng.uniform(0, 1e-9, votes.shape)  # ties fall at random
        ranks = (votes > votes[np.arange(len(poses)), truth][:, None]).sum(axis=1)
        shares = ", ".join(f"{100 * np.mean(ranks < top):.1f}" for top in (1, 2, 3))
        print(f"N = {most}: in the top 1, 2, 3 picks {shares} (paper: {paper})")


def our_default(outlines, poses):
    with tempfile.TemporaryDirectory() as folder, Local(folder) as local:
        local.enroll(*(Shape(name, ring) for name, ring in outlines.items()))
        results = local.stream(ContourBatch([Contour(points)]) for _, points in poses)
        named = [[each.id for each in result.objects] for result in results if result.final]
    errors = sum(ids != [name] for ids, (name, _) in zip(named, poses, strict=True))
    print(f"Our default: {errors} errors, unknowns included, in {len(poses):,} poses")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mpeg7", type=Path)
    parser.add_argument("--poses", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    rng, outlines = np.random.default_rng(args.seed), twelve_outlines(args.mpeg7)

    print("Shapes:", *outlines)
    pim_cases(rng)
    survival(rng, outlines)
    poses = [
        (name, noisy_pose(rng, ring)) for name, ring in outlines.items() for _ in range(args.poses)
    ]
    our_default(outlines, poses)
    table_1(rng, outlines, poses)


if __name__ == "__main__":
    main()
