"""Retrieval scores and speed of `similar`.

    python benchmarks/likeness.py MPEG7 KIMIA99 [--every 1] [--size 100000] [--sheet FILE]

A file's class is its stem up to the last hyphen in MPEG7, and up to the first in KIMIA99. Every
query is ranked alone, and counts itself, as in the literature. Times are CPU time.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from shapestream.common.catalog import Upload
from shapestream.common.inputs import ReadOptions
from shapestream.common.shapes import Shape
from shapestream.engine.implicit.samples import evenly
from shapestream.engine.index.segment import Segment
from shapestream.engine.index.shard import Shard
from shapestream.engine.likeness.duplicates import near_duplicates
from shapestream.engine.likeness.index import Index
from shapestream.engine.likeness.search import similar
from shapestream.engine.likeness.sheet import contact_sheet
from shapestream.engine.readers.shapes import read_item
from shapestream.engine.stages import LocalStages


def read_shapes(folder):
    uploads = (Upload(path.name, path.read_bytes()) for path in sorted(folder.iterdir()))
    return [read_item(upload, ReadOptions())[0] for upload in uploads]


def stocked(shapes):
    numbered = list(enumerate(shapes))
    batches = (numbered[start : start + 500] for start in range(0, len(numbered), 500))
    shard = Shard.of(Segment.merge([*map(Segment.build, batches)]))
    return LocalStages(shard)


def rank(stages, queries, top):
    """The ids found for each query, and the median milliseconds."""
    found, times = [], []
    for query in queries:
        start = time.process_time()
        found.append([each.id for each in similar(stages, query, top).candidates])
        times.append(time.process_time() - start)
    return found, 1000 * np.median(times)


def mpeg7_class(id):
    return id.rsplit("-", 1)[0]


def bent(rng, ring, waves):
    """Sheared by smooth waves, each of which moves it by about 2% of its length."""
    ring = (ring - ring.mean(axis=0)) / np.ptp(ring, axis=0).max()
    for angle, phase, rate in rng.uniform((0, 0, 6), (2 * np.pi, 2 * np.pi, 16), (waves, 3)):
        x, y = np.cos(angle), np.sin(angle)
        ring = ring + np.outer(0.25 / rate * np.sin(rate * (ring @ (x, y)) + phase), (-y, x))
    return ring


def sketch(rng, shape):
    """A simulated sketch: a bent outline in 4 to 8 offset strokes that fall short or overshoot."""
    ring = np.roll(bent(rng, evenly(shape.outline, 400), 2), rng.integers(400), axis=0)
    paper = np.full((480, 480), 235, np.uint8)
    cuts = np.linspace(0, 400, rng.integers(5, 10)).astype(int)
    for start, end in zip(cuts, cuts[1:] + rng.integers(-8, 4, len(cuts) - 1), strict=False):
        stroke = (ring - (ring.min(axis=0) + ring.max(axis=0)) / 2)[np.arange(start, end) % 400]
        stroke = stroke * 380 + 240 + rng.normal(0, 3, 2)
        cv2.polylines(paper, [np.rint(stroke).astype(np.int32)], False, 60, 2, cv2.LINE_AA)
    return Upload("sketch", (paper + rng.normal(0, 4, paper.shape)).clip(0, 255).astype(np.uint8))


def score_mpeg7(stages, shapes, every):
    queries = shapes[::every]
    found, ms = rank(stages, queries, 40)
    classes = sorted({mpeg7_class(shape.id) for shape in shapes})
    tuned = np.array([classes.index(mpeg7_class(query.id)) % 2 == 0 for query in queries])
    bullseye, nearest = np.zeros((2, len(queries)))
    for place, (query, ids) in enumerate(zip(queries, found, strict=True)):
        same = [mpeg7_class(id) == mpeg7_class(query.id) for id in ids if id != query.id]
        bullseye[place], nearest[place] = (sum(same) + (query.id in ids)) / 20, same[0]
    for name, part in (("all", tuned | ~tuned), ("tuned half", tuned), ("other half", ~tuned)):
        print(
            f"MPEG-7, {name}: bullseye {bullseye[part].mean():.2%}, "
            f"nearest neighbor {nearest[part].mean():.2%}"
        )
    print(f"{ms:.1f} ms an outline among {len(shapes):,}")


def score_kimia(shapes):
    found, _ = rank(stocked(shapes), shapes, 11)
    hits = [
        [id.split("-")[0] == query.id.split("-")[0] for id in ids if id != query.id][:10]
        for query, ids in zip(shapes, found, strict=True)
    ]
    print(f"Kimia 99: {np.sum(hits)} of {np.size(hits)}; by rank", *np.sum(hits, axis=0))


def score_sketches(rng, stages, shapes):
    queries = [sketch(rng, shape) for shape in shapes]
    found, ms = rank(stages, queries, 1)
    right = [mpeg7_class(ids[0]) == mpeg7_class(s.id) for s, ids in zip(shapes, found, strict=True)]
    print(f"{len(shapes)} sketches: right class first {np.mean(right):.1%}, {ms:.1f} ms each")
    return queries


def time_large(rng, shapes, size):
    rings = [evenly(shape.outline, 256) for shape in shapes]
    extra = [
        Shape(f"bent-{n}", bent(rng, rings[n % len(rings)], 8)) for n in range(size - len(shapes))
    ]
    stages = stocked(shapes + extra)
    start = time.process_time()
    Index(stages.shards[0])
    print(f"Deriving the index of {size:,} shapes: {time.process_time() - start:.1f} s")
    queries = shapes[::14]
    found, ms = rank(stages, queries, 10)
    own = np.mean([query.id in ids for query, ids in zip(queries, found, strict=True)])
    print(f"{ms:.1f} ms an outline among {size:,}; finds itself {own:.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mpeg7", type=Path)
    parser.add_argument("kimia99", type=Path)
    parser.add_argument("--every", type=int, default=1, help="use every nth query")
    parser.add_argument("--size", type=int, default=0, help="also time a catalog this large")
    parser.add_argument("--sheet", help="save a contact sheet of some sketches")
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)

    score_kimia(read_shapes(args.kimia99))
    shapes = read_shapes(args.mpeg7)
    stages = stocked(shapes)
    score_mpeg7(stages, shapes, args.every)
    files = sorted(args.mpeg7.iterdir())[::14]
    print(
        f"{rank(stages, [Upload(f.name, f.read_bytes()) for f in files], 10)[1]:.1f} ms a picture"
    )
    sketches = score_sketches(rng, stages, shapes[::7])
    if args.sheet:
        rankings = [(each.name, similar(stages, each, outlines=True)) for each in sketches[::20]]
        cv2.imwrite(args.sheet, contact_sheet(rankings))
    start = time.process_time()
    pairs = near_duplicates(stages)
    across = sum(mpeg7_class(pair.first) != mpeg7_class(pair.second) for pair in pairs)
    seconds = time.process_time() - start
    print(f"{len(pairs)} near-duplicate pairs, {across} across classes, in {seconds:.1f} s")
    if args.size:
        time_large(rng, shapes, args.size)


if __name__ == "__main__":
    main()
