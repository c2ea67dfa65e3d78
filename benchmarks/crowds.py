"""Catalogs that are hard on the tree: many copies of one part, and many near-rectangles."""

import numpy as np
import shapely
import support
from harness import PARTS, png
from support import answered, claims, scored, show, timed

from shapestream.cli.demo.scene import moved, photograph, placement
from shapestream.common.shapes import Shape
from shapestream.engine.local import Local

KINDS = ("plain", "occluded")


def copies(count, _):
    key = PARTS["key"]
    return [Shape(f"copy-{number}", key.outline, key.holes) for number in range(count)]


def near_rectangles(count, random):
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    return [
        Shape(
            f"plate-{number}", corners * (90, random.uniform(30, 90)) + random.normal(0, 2, (4, 2))
        )
        for number in range(count)
    ]


def own_figures(local, crowd, random):
    """Members are too alike to tell apart, so the reported outline is what is judged."""
    members = [crowd[place] for place in random.integers(len(crowd), size=30)]
    poses = [placement(200, 200, random.uniform(0, 360), 1.3) for _ in members]
    frames = [png(photograph([pair], (400, 400))) for pair in zip(members, poses, strict=True)]
    results, times = answered(local, frames)
    gaps = [
        shapely.hausdorff_distance(
            shapely.LinearRing(moved(member.outline, pose)), shapely.LinearRing(found.outline)
        )
        for member, pose, result in zip(members, poses, results, strict=True)
        for found in result.objects
        if found.id
    ]
    return {"members named, of 30": len(gaps), "worst gap px": max(gaps), "their ms": times.mean()}


def main():
    args = support.arguments(__doc__, count=10_000, objects=200)
    catalog, random, rows = args.shared / "data/mpeg7", np.random.default_rng(args.seed), []
    with support.scratch() as folder:
        frames = {k: support.scenes(args, catalog, folder / k, k, args.objects) for k in KINDS}
        for make in (None, copies, near_rectangles):
            name, crowd = (make.__name__, make(args.count, random)) if make else ("none", [])
            with Local(folder / name) as local:
                local.enroll(catalog)
                row = {"crowd": name, "enroll s": timed(local.enroll, *crowd)[1] / 1000}
            with Local(folder / name) as local:
                for kind, files in frames.items():
                    results, times = answered(local, files)
                    row[f"{kind} %"] = 100 * scored(args, catalog, files, claims(results))["found"]
                    row[f"{kind} ms"] = times.mean()
                rows.append(row | (own_figures(local, crowd, random) if crowd else {}))
    show(f"MPEG-7 beside {args.count:,} more", [dict.fromkeys(rows[-1], "") | row for row in rows])


if __name__ == "__main__":
    main()
