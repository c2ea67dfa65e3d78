"""Broken connections, disks and actors. benchmarks/faults.py does the same under load."""

import asyncio
import os
import queue
import sys
import threading
import time
from collections import Counter
from concurrent.futures import wait

import numpy as np
import pytest
from harness import PARTS, front_end, names, picture_of, random_part, size_limit, wait_until
from nodes import Balancer, kill

from shapestream.client import (
    AsyncClient,
    CatalogError,
    Client,
    Contour,
    ContourBatch,
    Unavailable,
)
from shapestream.server.scheduler import Lane, Scheduler


@pytest.fixture
def balancer(tmp_path):
    with front_end(tmp_path) as address, Balancer(address) as balancer:
        with Client(address) as client:
            client.enroll(*PARTS.values())
        yield balancer


def contours(name, x, y=200):
    return [Contour(np.add(ring, (x, y))) for ring in (PARTS[name].outline, *PARTS[name].holes)]


def belt():
    """The key, joined by the hook at frame 5. The cam replaces it at frame 9. Two batches each."""
    for number in range(14):
        first = contours("key", 200 + 9 * number) if number < 9 else contours("cam", 200, 1200)
        yield ContourBatch(first, more=True)
        yield ContourBatch(contours("hook", 200 + 9 * number, 700) if number >= 5 else [])


def summary(results):
    return [
        (each.frame, sorted((found.id, found.track, found.counted) for found in each.objects))
        for each in results
    ]


def same_but_for_ids(first, second):
    def renumbered(frames):
        ids = {}
        return [
            (frame, [(id, ids.setdefault(track, len(ids)), counted) for id, track, counted in seen])
            for frame, seen in frames
        ]

    return renumbered(first) == renumbered(second)


def test_a_broken_stream_resumes_with_its_numbers_tracks_and_counts(balancer):
    def breaking():
        for place, batch in enumerate(belt()):
            if place in (5, 13, 14, 21):
                time.sleep(0.1)
                balancer.cut()
            yield batch

    async def resumed():
        async with AsyncClient(balancer.address) as client:
            return [each async for each in client.stream(breaking(), track=True)]

    with Client(balancer.address) as client:
        unbroken = summary(client.stream(belt(), track=True))
        counts = Counter(id for _, seen in unbroken for id, _, counted in seen if counted)
        assert counts == {"key": 1, "hook": 1, "cam": 1}
        assert same_but_for_ids(summary(client.stream(breaking(), track=True)), unbroken)
    assert same_but_for_ids(summary(asyncio.run(resumed())), unbroken)


def test_a_broken_enrollment_resumes(balancer):
    shapes = [random_part(seed) for seed in range(700)]
    with Client(balancer.address) as client:
        enrollments = client.enroll_stream(shapes)
        first = next(enrollments)
        balancer.cut()
        assert [each.id for each in (first, *enrollments)] == [shape.id for shape in shapes]
        balancer.cut()
        assert client.describe().shapes == len(shapes) + len(PARTS)


def test_a_client_gives_up_on_a_server_that_stays_away(tmp_path):
    frames = queue.SimpleQueue()
    frames.put(picture_of("key"))
    with front_end(tmp_path) as address:
        client = Client(address, patience=0.3)
        results = client.stream(iter(frames.get, None))
        next(results)
    with client, pytest.raises(Unavailable):
        next(results)
    frames.put(None)


def test_without_a_shard_no_frame_is_answered_from_the_others(server, client):
    client.enroll(*PARTS.values())
    everything = [c for k, name in enumerate(PARTS) for c in contours(name, 400 * k + 200)]
    kill(server.actors("IndexShard")[:1])
    wait_until(lambda: not client.status().serving)
    assert client.remove("key") == ["key"]
    assert names(client.recognize(ContourBatch(everything))) == sorted(PARTS.keys() - {"key"})
    assert client.status().serving


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_truncated_index_file_is_built_again(server, client, kept):
    client.enroll(*PARTS.values())
    pids = [actor.pid for actor in server.actors("IndexShard")]
    for file in (server.data / "index").iterdir():
        os.truncate(file, int(kept * file.stat().st_size))
    assert [names(each) for each in client.stream(map(picture_of, PARTS))] == [[n] for n in PARTS]
    assert [actor.pid for actor in server.actors("IndexShard")] == pids


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
def test_a_full_disk_refuses_changes_and_spoils_nothing(server, client):
    client.enroll(PARTS["key"])
    with size_limit(server.process):
        with pytest.raises(CatalogError):
            client.enroll(PARTS["hook"])
        assert names(client.recognize(picture_of("key"))) == ["key"]
        assert [entry.id for entry in client.list_shapes()] == ["key"]
    client.enroll(PARTS["hook"])
    assert names(client.recognize(picture_of("hook"))) == ["hook"]


def test_streams_get_equal_time_whatever_their_frames_cost():
    begin, order, clock = threading.Event(), [], [0.0]
    scheduler = Scheduler(1, lambda: clock[0])

    def job(stream):
        def run():
            order.append(stream)
            clock[0] += 1 + stream % 4

        return run

    scheduler.submit(Lane(), begin.wait)
    lanes = [Lane() for _ in range(64)]
    futures = [scheduler.submit(lane, job(k)) for k, lane in enumerate(lanes) for _ in range(24)]
    begin.set()
    wait(futures)
    scheduler.close()
    turns = Counter(order[: 16 * (12 + 6 + 4 + 3)])
    assert [turns[stream] * (1 + stream % 4) for stream in range(64)] == [12] * 64
