"""Plain frames of 1 and of 70 shapes, beside the matchers of OpenCV."""

import json
import shutil
import subprocess
import venv
from pathlib import Path

import numpy as np
import support
from support import answered, show

from shapestream.engine.local import Local

FRAMES = {"match_shapes": 30, "linemod": 30, "shape_context": 10, "hough": 3}  # the slow get few


def contrib_python(folder):
    """opencv-contrib has linemod and shape context, and clashes with the OpenCV that we use."""
    venv.create(folder, with_pip=True)
    python = folder / "bin/python"
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "opencv-contrib-python-headless<5"], check=True
    )
    return python


def compare(args, python, files, folder):
    catalog, scenes = folder / "catalog", folder / "scenes"
    catalog.mkdir(parents=True)
    for file in files:
        shutil.copy(file, catalog)
    frames = support.scenes(args, catalog, scenes, "plain", max(FRAMES.values()))
    lines = (scenes / "truth.jsonl").read_text().splitlines()
    truth = [json.loads(line)["objects"][0]["id"] for line in lines]
    with Local(folder / "data") as local:
        local.enroll(catalog)
        results, times = answered(local, frames)
    runs = {"Shapestream": ([result.objects[0].id for result in results], times.mean())}
    for method, count in FRAMES.items():
        script = Path(__file__).with_name("opencv_peers.py")
        command = [python, script, method, args.shared / "tools", catalog, scenes, str(count)]
        run = subprocess.run(command, capture_output=True, text=True, check=True)
        ids = [json.loads(line)["objects"][0]["id"] for line in run.stdout.splitlines()]
        runs[method] = ids, float(run.stderr.splitlines()[-1])
    rows = [
        {
            "matcher": name,
            "named": f"{np.sum(np.equal(ids, truth[: len(ids)], dtype=object))} of {len(ids)}",
            "CPU ms": f"{ms:.1f}",
            "time / ours": f"{ms / times.mean():.1f}",
        }
        for name, (ids, ms) in runs.items()
    ]
    show(f"{len(files)} shape(s)", rows)


def main():
    args = support.arguments(__doc__)
    files = sorted(path for path in (args.shared / "data/mpeg7").rglob("*") if path.is_file())
    one_a_class = list({path.stem.rsplit("-", 1)[0]: path for path in files}.values())
    with support.scratch() as folder:
        python = contrib_python(folder / "venv")
        for chosen in ([one_a_class[args.seed % len(one_a_class)]], one_a_class):
            compare(args, python, chosen, folder / str(len(chosen)))


if __name__ == "__main__":
    main()
