"""Recognition and enrollment as the catalog grows, filled with warped copies of its own shapes.

A million takes 16 GB of disk. --data names a folder to fill and keep, or to go on with.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import support
from harness import COMMAND, run
from studio import blot
from support import KINDS, answered, claims, scored, show, timed

from shapestream.engine.local import Local


def measure(args, catalog, data, frames):
    local = Local(data)
    with local:
        _, opening = timed(local.recognize, frames["plain"][0])
        figures = {}
        for kind, files in frames.items():
            results, times = answered(local, files)
            figures[kind] = scored(args, catalog, files, claims(results)) | {"ms": times.mean()}
        one = np.median([timed(local.enroll, blot(seed))[1] for seed in range(20)])
        local.remove(*(blot(seed).id for seed in range(20)))
        row = {"shapes": local.describe().shapes, "open s": opening / 1000, "enroll one, ms": one}
    index = sum(file.stat().st_size for file in (data / "index").iterdir())
    database = (data / "catalog.sqlite").stat().st_size
    show("Catalog", [row | {"index GB": index / 1e9, "database GB": database / 1e9}])
    return figures


def fill(args, catalog, data, file):
    from make_distractors import distractors

    with file.open("w") as lines:
        for id, ring in distractors(catalog, args.count, 1):
            print(json.dumps({"id": id, "outline": ring.round(2).tolist()}), file=lines)
    start = time.perf_counter()
    subprocess.run([*COMMAND, "enroll", file, "--data", data], stdout=sys.stderr, check=True)
    print(
        f"The command enrolled {args.count / (time.perf_counter() - start):.0f} outlines a second"
    )


def main():
    args = support.arguments(__doc__, count=1_000_000, objects=300, data="", peer="yes")
    catalog = args.shared / "data/mpeg7"
    with support.scratch() as folder:
        frames = {k: support.scenes(args, catalog, folder / k, k, args.objects) for k in KINDS}
        data = Path(args.data or folder / "large")
        for each in (folder / "small", data):
            run("enroll", catalog, "--data", each).check_returncode()
        with Local(data) as local:
            filled = local.describe().shapes > args.count
        if not filled:
            fill(args, catalog, data, folder / "distractors.jsonl")
        small, large = (measure(args, catalog, each, frames) for each in (folder / "small", data))
        rows = [
            {
                "frames": kind,
                "found %, small": 100 * small[kind]["found"],
                "large": 100 * large[kind]["found"],
                "wrong %, large": 100 * large[kind]["wrong"],
                "CPU ms, small": small[kind]["ms"],
                "ms, large": large[kind]["ms"],
                "ratio": large[kind]["ms"] / small[kind]["ms"],
            }
            for kind in KINDS
        ]
        show(f"With and without {args.count:,} distractors", rows)
        if args.peer == "yes":  # its own index takes ten minutes to fill
            peer = support.fourier_peer(args, catalog, folder / "plain", args.count)
            print(f"Fourier peer, plain frames: {peer['found']:.1%} found, {peer['ms']} ms")


if __name__ == "__main__":
    main()
