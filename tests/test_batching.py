"""Small requests from many streams travel together, and still get their own answers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import PARTS, names, wait_until

from shapestream.actors.batching import Batcher
from shapestream.client import Contour, ContourBatch


@pytest.mark.parametrize("divisors", [[2, 4, 5, 8], [2, 0, 5, 8]])
def test_jobs_that_wait_go_in_one_call_and_a_bad_one_fails_alone(divisors):
    calls, go = [], threading.Event()

    def run(jobs):
        calls.append(sorted(jobs))
        go.wait()
        return [40 / job for job in jobs]

    batcher = Batcher(run, calls_at_once=1)
    with ThreadPoolExecutor(5) as streams:
        first = streams.submit(batcher.answer, 1)
        wait_until(lambda: calls)
        others = {job: streams.submit(batcher.answer, job) for job in divisors}
        wait_until(lambda: batcher._waiting.qsize() == len(divisors))
        go.set()
    assert calls[:2] == [[1], sorted(divisors)] and first.result() == 40
    if bad := others.pop(0, None):
        assert isinstance(bad.exception(), ZeroDivisionError)
    assert all(answered.result() == 40 / job for job, answered in others.items())
    assert len(calls) == (6 if bad else 2)


def test_many_streams_of_contours_each_get_their_own_answers(client):
    client.enroll(*PARTS.values())
    broken = ContourBatch([Contour(np.zeros((5, 2)))])

    def stream(part):
        frame = ContourBatch([Contour(ring + 200) for ring in (part.outline, *part.holes)])
        return [r.error is None and names(r) for r in client.stream([frame, broken] * 5)]

    with ThreadPoolExecutor(len(PARTS)) as streams:
        assert list(streams.map(stream, PARTS.values())) == [[[name], False] * 5 for name in PARTS]
