"""Enroll a folder of drawings, render each part at random poses, and count those recognized.

    python benchmarks/drawings.py FOLDER [--frames 5] [--seed N] [--failures DIR]

A part is recognized when a reported shape, drawn at its reported pose, lies on the true outline and
holes within 1 px on average. So identical parts, and a symmetric part's equal poses, are right.
"""

import argparse
import collections
import secrets
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from shapestream.cli.overlay import draw
from shapestream.common.catalog import Upload
from shapestream.engine.local import Local
from shapestream.engine.readers.drawings import SUFFIXES

SIZE = (640, 480)
LENGTH_PX = (160, 400)
TOLERANCE_PX = 1.0
SUPERSAMPLING = 6


def random_pose(rng, shape):
    """A (2, 3) matrix that shows the part face up, at any angle, near the middle of the frame."""
    origin = shape.outline.mean(axis=0)
    middle, radius = cv2.minEnclosingCircle((shape.outline - origin).astype(np.float32))
    turn = rng.uniform(0, 2 * np.pi)
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear *= (1, -1 if shape.y_up else 1)
    linear *= rng.uniform(*LENGTH_PX) / (2 * radius)
    center = np.array(SIZE) / 2 + rng.uniform(-25, 25, 2)
    return np.column_stack([linear, center - linear @ (origin + middle)])


def posed(shape, matrix):
    return [ring @ matrix[:, :2].T + matrix[:, 2] for ring in (shape.outline, *shape.holes)]


def coverage(rings):
    """How much of each pixel the part covers, 0 to 1."""
    fine = np.zeros((SIZE[1] * SUPERSAMPLING, SIZE[0] * SUPERSAMPLING), np.uint8)
    fixed = [np.rint(((ring + 0.5) * SUPERSAMPLING - 0.5) * 16).astype(np.int32) for ring in rings]
    cv2.fillPoly(fine, fixed, 255, shift=4)
    return cv2.resize(fine, SIZE, interpolation=cv2.INTER_AREA) / np.float32(255)


def photograph(rng, cover):
    """A JPEG with blur, noise, uneven light and either polarity."""
    ground, ink = rng.permutation([rng.uniform(20, 80, 3), rng.uniform(160, 230, 3)])
    picture = ground + cv2.GaussianBlur(cover, (0, 0), 0.8)[..., None] * (ink - ground)
    picture *= 1 + rng.uniform(-0.12, 0.12) * np.linspace(-1, 1, SIZE[0])[:, None]
    picture = (picture + rng.normal(0, 4, picture.shape)).clip(0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def outline_error(cover, rings, other):
    """The area in dispute over the length of the true edges."""
    length = sum(cv2.arcLength(ring.astype(np.float32), True) for ring in rings)
    return np.abs(cover - coverage(other)).sum() / length


def enroll(catalog, folder):
    files = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES]
    shapes = {}
    for path in files:
        # The suffix keeps the ids of a DXF and an SVG of the same name apart.
        upload = Upload(path.name + path.suffix, path.read_bytes())
        for enrollment in list(catalog.enroll_stream([upload])):
            if enrollment.error:
                print(f"refused {path.name}: {enrollment.error}")
            else:
                shapes[enrollment.id] = catalog.get(enrollment.id)
    print(f"{len(shapes)} parts enrolled from {len(files)} files")
    return shapes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--frames", type=int, default=5, help="for each part")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--failures", type=Path, help="a folder for the frames that fail")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    rng = np.random.default_rng(args.seed)
    errors, times, wrong, failures = [], [], 0, collections.defaultdict(list)

    with tempfile.TemporaryDirectory() as data, Local(data) as catalog:
        shapes = enroll(catalog, args.folder)
        for number, shape in enumerate(list(shapes.values()) * args.frames):
            rings = posed(shape, random_pose(rng, shape))
            cover = coverage(rings)
            frame = photograph(rng, cover)
            start = time.process_time()
            result = catalog.recognize(frame)
            times.append(time.process_time() - start)
            claims = sorted(
                (outline_error(cover, rings, posed(shapes[found.id], found.pose.matrix)), found.id)
                for found in result.objects
                if found.id is not None
            )
            right = bool(claims) and claims[0][0] <= TOLERANCE_PX
            wrong += len(claims) - right
            if right:
                errors.append(claims[0][0])
                continue
            causes = [f"{id}, {error:.1f} px off" for error, id in claims]
            causes = causes or sorted({f"unknown: {found.reason}" for found in result.objects})
            failures[shape.id].append(f"[{number}] {'; '.join(causes) or 'no object'}")
            if args.failures:
                args.failures.mkdir(parents=True, exist_ok=True)
                (args.failures / f"{number}.jpg").write_bytes(frame)
                cv2.imwrite(str(args.failures / f"{number}-result.png"), draw(frame, result))

    for id, causes in failures.items():
        print(f"{id}: {' | '.join(causes)}")
    print(
        f"seed {args.seed}: recognized {len(errors)} of {len(times)} "
        f"({len(errors) / len(times):.1%}), wrong answers {wrong}, "
        f"median error {np.median(errors):.3f} px, median CPU {np.median(times) * 1000:.1f} ms"
    )


if __name__ == "__main__":
    main()
