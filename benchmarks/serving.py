"""What serving costs: latency, throughput and each stage, beside the same work in process.

    python benchmarks/serving.py [--catalog DIR] [PART...]

It measures wall time, so run it on a machine that is otherwise idle.
"""

import argparse
import asyncio
import itertools
import queue
import re
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import cv2
import load  # noqa: F401  (puts the tests' harness on the path)
import numpy as np
import psutil

from shapestream.cli.demo.scene import photograph, placement
from shapestream.client import AsyncClient, Client, Contour, ContourBatch
from shapestream.engine.local import Local

# isort: split
from harness import PARTS, Server, names, overlapping, picture_of, random_part, run, wait_until


def table():
    placed = [
        (part, placement(240 + 400 * (k % 3), 190 + 340 * (k // 3), 50 * k, 1.3))
        for k, part in enumerate(PARTS.values())
    ]
    return cv2.imencode(".jpg", photograph(placed, (1280, 720)))[1].tobytes()


FRAMES = {
    "contours": ContourBatch([Contour(PARTS["hook"].outline + 200)]),
    "one part": picture_of("key"),
    "table, 720p": table(),
    "overlapping": overlapping(),
}


def live(recognizer, frame, pause=0.0):
    """Milliseconds a frame, for a stream that sends each when the last is answered."""
    turn = queue.SimpleQueue()
    results = recognizer.stream(iter(turn.get, None))
    try:
        while True:
            time.sleep(pause)
            began = time.perf_counter()
            turn.put(frame)
            assert names(next(results))
            yield 1000 * (time.perf_counter() - began)
    finally:
        turn.put(None)


def take(values, count):
    return list(itertools.islice(values, count))


def cpu_seconds(server):
    total = 0
    for process in server.family():
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total


def stage_sums(server):
    text = build_opener(ProxyHandler({})).open(server.metrics).read().decode()
    return {k: float(v) for k, v in re.findall(r'_sum\{stage="(\w+)"\} (\S+)', text)}


def latency(server, client, local):
    for kind, frame in FRAMES.items():
        here, there = live(local, frame), live(client, frame)
        take(here, 5), take(there, 20)
        before = stage_sums(server)
        rounds = [(take(here, 20), take(there, 20)) for _ in range(5)]
        stages = {k: round(10 * (v - before[k]), 2) for k, v in stage_sums(server).items()}
        own, served = np.median(rounds, axis=(0, 2))
        print(f"{kind}: {own:.1f} ms in process, {served:.1f} served; mean ms by stage: {stages}")


def throughput(server, client, local):
    for kind, frame in FRAMES.items():
        rates = []
        for recognizer in (local, client):
            began, cpu = time.perf_counter(), cpu_seconds(server)
            results = recognizer.stream(itertools.repeat(frame, 200))
            rates.append(sum(1 for _ in results) / (time.perf_counter() - began))
        cost = (cpu_seconds(server) - cpu) / 0.2
        print(f"{kind}: {rates[0]:.0f}/s in process, {rates[1]:.0f} served at {cost:.1f} CPU ms")


def enrollment(server, client, _):
    ones = []
    for shape in map(random_part, range(25)):
        time.sleep(0.1)
        began = time.perf_counter()
        client.enroll(shape)
        ones.append(1000 * (time.perf_counter() - began))
    print(f"enrolling one shape: median {np.median(ones):.0f} ms, worst {max(ones):.0f}")
    stream, source = live(client, FRAMES["table, 720p"], 0.02), server.data.with_name("bulk.jsonl")
    with source.open("w") as file:
        for part in map(random_part, range(100, 10_100)):
            print(f'{{"id": "{part.id}", "outline": {part.outline.round(2).tolist()}}}', file=file)
    quiet, busy, began = take(stream, 300), [], time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        bulk = thread.submit(run, "enroll", source, "--server", server.address)
        while not bulk.done():
            busy.append(next(stream))
    assert not bulk.result().returncode, bulk.result().stderr
    print(f"bulk enrollment: {10_000 / (time.perf_counter() - began):.0f} shapes/s")
    for state, times in (("quiet", quiet), ("in bulk", busy)):
        print(f"  a live stream, {state}: p50, p99 = {np.percentile(times, [50, 99]).round(1)} ms")


def fairness(server, *_):
    """A quarter of the streams send costly frames; all send as fast as they are let."""

    async def count(frame):
        answers = 0
        async with AsyncClient(server.address) as client:

            async def frames():
                while True:
                    yield frame

            with suppress(TimeoutError):
                async with asyncio.timeout(10):
                    async for _ in client.stream(frames()):
                        answers += 1
        return answers

    async def all_at_once():
        kinds = ["one part"] * 48 + ["overlapping"] * 16
        return await asyncio.gather(*(count(FRAMES[kind]) for kind in kinds))

    counts = asyncio.run(all_at_once())
    for kind, each in (("cheap", counts[:48]), ("costly", counts[48:])):
        print(f"{len(each)} streams of {kind} frames: {min(each)} to {max(each)} answers each")


def recovery(server, client, _):
    """From the death of a shard's only replica until it is filled again."""
    for _ in range(2):
        began = time.perf_counter()
        server.actors("IndexShard")[0].kill()
        wait_until(lambda: not client.status().serving)
        while not client.status().serving:
            time.sleep(0.2)
        print(f"a shard is back after {time.perf_counter() - began:.1f} s")


PARTS_OF_IT = {f.__name__: f for f in (latency, throughput, fairness, recovery, enrollment)}


def main(parts, catalog):
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        if catalog:
            shutil.copytree(catalog, data)
        with Local(data) as local:
            local.enroll(*PARTS.values(), replace=True)
            began = time.perf_counter()
            with (
                Server(data, "--metrics", "127.0.0.1:0") as server,
                Client(server.address) as client,
            ):
                print(
                    f"ready in {time.perf_counter() - began:.1f} s, {cpu_seconds(server):.1f} CPU s"
                )
                wait_until(lambda: all(actor.ready for actor in client.status().actors))
                for part in parts or PARTS_OF_IT:
                    PARTS_OF_IT[part](server, client, local)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS_OF_IT))
    parser.add_argument("--catalog", type=Path, help="a data folder to start from a copy of")
    main(**vars(parser.parse_args()))
