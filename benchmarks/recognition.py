"""Accuracy and speed on rendered scenes beside the Fourier peer, in process and served."""

import time

import numpy as np
import support
from harness import Server, run
from support import KINDS, answered, claims, scored, show, timed, truth

from shapestream.client import Client
from shapestream.engine.local import Local


def in_process(args, catalog, folder):
    """Prints the figures, and returns each kind's frames, results and times."""
    command, enrolling = timed(run, "enroll", catalog, "--data", folder / "data")
    command.check_returncode()
    runs, rows = {}, []
    with Local(folder / "data") as local:
        for kind in KINDS:
            frames = support.scenes(args, catalog, folder / kind, kind, args.objects)
            peer = support.fourier_peer(args, catalog, folder / kind)
            results, times = answered(local, frames)
            runs[kind], ours = (
                (frames, results, times),
                scored(args, catalog, frames, claims(results)),
            )
            rows.append(
                {
                    "frames": kind,
                    "found %": 100 * ours["found"],
                    "wrong %": 100 * ours["wrong"],
                    "error px": ours["error_px"],
                    "CPU ms": times.mean(),
                    "peer found %": 100 * peer["found"],
                    "peer error px": peer["error_px"],
                    "peer ms": peer["ms"],
                    "time / peer": times.mean() / peer["ms"],
                }
            )
    show(f"{catalog.name}, enrolled by the command in {enrolling / 1000:.1f} s", rows)
    return runs


def agreement(these, those):
    """The share of objects with the same id, and an outline within half a pixel."""
    same = total = 0
    for ours, theirs in zip(these, those, strict=True):
        total += max(len(ours.objects), len(theirs.objects))
        for found in ours.objects:
            same += any(
                other.id == found.id and np.hypot(*np.subtract(other.center, found.center)) < 0.5
                for other in theirs.objects
            )
    return same / total


def through_a_server(data, runs, shards):
    server, starting = timed(Server, data, "--shards", str(shards))
    rows = []
    with server, Client(server.address) as client:
        for kind, (frames, local_results, local_times) in runs.items():
            results, times = answered(client, frames, time.perf_counter)
            again, streaming = timed(list, client.stream(frames))
            exact = [[(id, m.tolist()) for id, m in each] for each in claims([*results, *again])]
            rows.append(
                {
                    "frames": kind,
                    "as in process %": 100 * agreement(results, local_results),
                    "repeats exactly": exact[: len(frames)] == exact[len(frames) :],
                    "median ms": np.median(times),
                    "added ms": np.median(times) - np.median(local_times),
                    "streamed ms a frame": streaming / len(frames),
                }
            )
    show(f"{shards} shard(s), ready in {starting / 1000:.1f} s", rows)


def jigsaw(folder, data):
    queries = truth(folder / "query")
    with Local(data) as local:
        local.enroll(folder / "enroll")
        named = [[o.id for o in local.recognize(q).objects] == ids for q, ids in queries.items()]
        local.remove(*{id for ids in queries.values() for id in ids})
        guessed = [any(o.id for o in local.recognize(query).objects) for query in queries]
    show(
        "jigsaw",
        [{"named %": 100 * np.mean(named), "left out but named %": 100 * np.mean(guessed)}],
    )


def main():
    args = support.arguments(__doc__, objects=600, parts="served,cut-parts,jigsaw")
    with support.scratch() as folder:
        runs = in_process(args, args.shared / "data/mpeg7", folder / "mpeg7")
        for shards in (1, 3) if "served" in args.parts else ():
            through_a_server(folder / "mpeg7/data", runs, shards)
        if "cut-parts" in args.parts:
            in_process(args, args.shared / "data/cut-parts", folder / "cut-parts")
        if "jigsaw" in args.parts:
            jigsaw(args.shared / "data/jigsaw", folder / "jigsaw")


if __name__ == "__main__":
    main()
