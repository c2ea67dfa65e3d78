"""Each stage of a plain frame beside its floor, a patch beside a naive loop, and start-up times."""

import os
import time

import cv2
import numba
import numpy as np
import support
from harness import run
from studio import blot
from support import show, timed

from shapestream.engine.local import Local
from shapestream.engine.matching import report
from shapestream.engine.matching.rounds import ROUNDS, fit_patches
from shapestream.engine.matching.search import Search
from shapestream.engine.outlines.readings import PLAIN, Readings
from shapestream.engine.outlines.scene import scene_of
from shapestream.engine.patches.frames import patch_frames
from shapestream.engine.patches.keys import keys_of
from shapestream.engine.patches.polynomial import OFFSET, POWERS, RIDGE, fit_3l
from shapestream.engine.readers.pictures import load


def least(call, *arguments):
    """The result, and the best of five CPU times in milliseconds."""
    runs = [timed(call, *arguments, clock=time.thread_time) for _ in range(5)]
    return runs[0][0], min(ms for _, ms in runs)


def stage_times(data, stages):
    def search(view, wholes):
        found = Search(view, wholes, stages)
        list(found.run())
        return found.settled

    _, gray = least(cv2.imdecode, np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
    pixels, decoding = least(load, data)
    _, reading = least(pixels.copy)
    view, outlining = least(lambda: Readings(pixels, None).view(PLAIN))
    wholes, fitting = least(fit_patches, view.scene, range(len(view.scene.sizes)), ROUNDS[0])
    findings, searching = least(search, view, wholes)
    _, reporting = least(lambda: [report.detection(finding, None) for finding in findings])
    return {
        "floor: decode in gray": gray,
        "decode": decoding,
        "floor: copy the pixels": reading,
        "outlines": outlining,
        "patches": fitting,
        "look up, verify, decide": searching,
        "report": reporting,
    }


@numba.njit
def naive_fits(curves):
    """A design matrix and a general solver for each patch, with no framing or keying."""
    fits = np.empty((len(curves), len(POWERS)))
    for c, curve in enumerate(curves):
        count = curve.shape[1]
        terms, levels = np.empty((3 * count, len(POWERS))), np.empty(3 * count)
        for row in range(3 * count):
            k, levels[row] = row % count, (row // count - 1) * OFFSET
            x, y = curve[0, k] + levels[row] * curve[2, k], curve[1, k] + levels[row] * curve[3, k]
            for term in range(len(POWERS)):
                terms[row, term] = x ** POWERS[term, 0] * y ** POWERS[term, 1]
        fits[c] = np.linalg.solve(terms.T @ terms + count * np.diag(RIDGE), terms.T @ levels)
    return fits


def patch_times(seed, count=2000):
    scene = scene_of([[blot(seed).outline]])
    points, starts = scene.points[:, :2].copy(), np.random.default_rng(seed).uniform(0, 400, count)
    spans = np.column_stack([np.zeros(count), starts, starts + 150])

    def ours(affine):
        curves, frames, middles = patch_frames(points, scene.starts, spans, affine)
        keys_of(curves, frames, np.zeros(count, np.int8), middles, query=False)
        return curves

    curves, rigid = least(ours, False)
    fresh = numba.jit(**fit_3l.targetoptions)(fit_3l.py_func)  # cached code cannot be inspected
    fresh(curves)
    code = fresh.inspect_llvm(fresh.signatures[0])
    return {
        "rigid µs": 1000 * rigid / count,
        "affine µs": 1000 * least(ours, True)[1] / count,
        "naive fit µs": 1000 * least(naive_fits, curves)[1] / count,
        "vectorized": "x float>" in code and "x double>" in code,
    }


def main():
    args = support.arguments(__doc__)
    catalog = args.shared / "data/mpeg7"
    with support.scratch() as folder:
        frames = support.scenes(args, catalog, folder / "plain", "plain", 60)
        with Local(folder / "data") as local:
            local.enroll(catalog)
            rows = [stage_times(frame.read_bytes(), local._service.workers) for frame in frames]
        show("A plain frame, ms", [{key: np.median([row[key] for row in rows]) for key in rows[0]}])
        show("A patch, framed, fitted and keyed", [patch_times(args.seed)])

        def seconds(*command, **options):
            return timed(lambda: run(*command, **options).check_returncode())[1] / 1000

        recognize = ("recognize", frames[0], "--data", folder / "data")
        cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
        row = {
            "--help": min(seconds("--help") for _ in range(3)),
            "list": min(seconds("list", "--data", folder / "data") for _ in range(3)),
            "recognize": min(seconds(*recognize) for _ in range(3)),
            "first recognize": seconds(*recognize, env=cold),
        }
        show("Commands, s", [row])


if __name__ == "__main__":
    main()
