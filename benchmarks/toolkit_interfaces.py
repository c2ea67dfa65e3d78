"""Wall time of `similar`, 2D and 3D fits, and 3D recognition through each interface.

    python benchmarks/toolkit_interfaces.py MPEG7 MESHES

The catalog holds both folders, and then also nine bent copies of each outline. The queries are made
from a random picture and the first mesh.
"""

import secrets
import sys
from functools import partial
from pathlib import Path

from interfaces import interfaces

# isort: split
import cv2
import numpy as np
import trimesh

from shapestream.client import Shape
from shapestream.common.formats import pictures_in
from shapestream.engine.implicit.samples import evenly

DEGREE = 8


def bent_copies(shapes, copies, rng):
    for shape in shapes:
        ring = evenly(shape.outline, 256)
        ring = (ring - ring.mean(axis=0)) / ring.std(axis=0).max()
        for copy in range(copies):
            waves = np.sin(ring @ rng.normal(0, 0.8, (2, 2)) + rng.uniform(0, 7, 2))
            yield Shape(f"{shape.id}~{copy}", ring + 0.15 * waves)


def time_similar(each, outline, side):
    ring = outline - outline.min(axis=0)
    ring = np.int32(side * (0.1 + 0.8 * ring / ring.max()))
    picture, sketch = np.full((2, side, side), 255, np.uint8)
    cv2.fillPoly(picture, [ring], 0, cv2.LINE_AA)
    cv2.polylines(sketch, [ring[: -len(ring) // 20]], False, 0, side // 150, cv2.LINE_AA)
    for kind, pixels in (("picture", picture), ("sketch", sketch)):
        file = each.folder / f"{kind}.png"
        cv2.imwrite(str(file), pixels)
        each.time(
            f"similar, by {kind}",
            f"{side}x{side}, among {each.local.describe().shapes:,}",
            lambda r, file=file: r.similar(file),
            ("similar", file, "--json"),
            partial(each.post, "similar", file, name=file.name),
        )


def time_fits(each, outline, mesh, size):
    curve, scan = each.folder / "curve.csv", each.folder / "scan.ply"
    np.savetxt(curve, evenly(outline, size), "%.4f", ",")
    trimesh.PointCloud(trimesh.load_mesh(mesh).sample(10 * size)).export(scan)
    for kind, file, count in (("2D", curve, size), ("3D", scan, 10 * size)):
        each.time(
            f"{kind} fit, degree {DEGREE}",
            f"{count:,} points, {file.suffix}",
            lambda r, file=file: r.fit(file, DEGREE),
            ("fit", file, "--degree", DEGREE),
        )
    given = f"{10 * size:,} points, .ply"
    each.time("3D recognition", given, lambda r: r.recognize_solid(scan), ("recognize", scan))


def main(pictures, meshes):
    seed = secrets.randbelow(10**6)
    print(f"seed {seed}")
    rng, mesh = np.random.default_rng(seed), min(meshes.iterdir())
    with interfaces() as each:
        each.local.enroll(pictures, meshes)
        shapes = [each.local.get(file.stem) for file in pictures_in(pictures)]
        outline = shapes[rng.integers(len(shapes))].outline
        for size in (1000, 10_000):
            time_fits(each, outline, mesh, size)
        time_similar(each, outline, 500)
        each.local.enroll(*bent_copies(shapes, 9, rng))
        time_similar(each, outline, 1580)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
