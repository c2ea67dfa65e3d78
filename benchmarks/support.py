"""What the recognition benchmarks share. SHARED is a folder with data/ and the scoring tools/."""

import argparse
import csv
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for its harness and studio

import cv2
import numpy as np
from rich.console import Console
from rich.table import Table, box

KINDS = ("plain", "tilted", "table", "occluded", "touching")


def arguments(description, **defaults):
    """SHARED, --seed, and an option for each default. Makes the tools importable."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    for name, value in defaults.items():
        parser.add_argument(f"--{name}", type=type(value), default=value)
    args = parser.parse_args()
    args.shared = args.shared.absolute()
    sys.path.append(str(args.shared / "tools"))
    cv2.setNumThreads(1)
    print(f"seed {args.seed}")
    return args


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def show(title, rows):
    """Rows are dictionaries with the same keys."""
    table = Table(*rows[0], title=title, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(f"{v:.4g}" if isinstance(v, float) else str(v) for v in row.values()))
    Console(width=200, markup=False).print(table)


def timed(call, *arguments, clock=time.perf_counter):
    """The result, and the milliseconds that it took."""
    start = clock()
    return call(*arguments), 1000 * (clock() - start)


def tool(args, name, *arguments):
    command = [sys.executable, args.shared / "tools" / f"{name}.py", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True)


def scenes(args, catalog, folder, kind, objects):
    """Render frames with about so many objects in all, and list them."""
    count = objects // {"table": 6, "touching": 2}.get(kind, 1)
    tool(
        args, "make_scenes", catalog, folder, "--kind", kind, "--count", count, "--seed", args.seed
    )
    return sorted(folder.glob("*.jpg"))


def answered(recognizer, frames, clock=time.thread_time):
    """Each frame's result and time, from file to result."""
    recognizer.recognize(frames[0])
    results, times = zip(
        *(timed(recognizer.recognize, f, clock=clock) for f in frames), strict=True
    )
    return results, np.array(times)


def scored(args, catalog, frames, answers):
    """`answers` holds each frame's pairs of id and matrix."""
    file = frames[0].with_name("results.jsonl")
    with file.open("w") as lines:
        for frame, pairs in zip(frames, answers, strict=True):
            objects = [{"id": id, "matrix": None if m is None else m.tolist()} for id, m in pairs]
            print(json.dumps({"source": frame.name, "objects": objects}), file=lines)
    return json.loads(tool(args, "score_scenes", catalog, file.parent, file).stdout)


def claims(results):
    return [[(o.id, o.pose.matrix) for o in result.objects if o.id] for result in results]


def fourier_peer(args, catalog, folder, distractors=0):
    """Its scores, with its CPU time a frame as "ms"."""
    run = tool(args, "fourier_peer", catalog, folder, "--distractors", distractors)
    (folder / "peer.jsonl").write_text(run.stdout)
    scores = tool(args, "score_scenes", catalog, folder, folder / "peer.jsonl").stdout
    return json.loads(scores) | json.loads(run.stderr)


def truth(folder):
    """The ids in each of a folder's pictures."""
    with (folder / "truth.csv").open() as file:
        return {folder / row["file"]: row["ids"].split() for row in csv.DictReader(file)}
