"""Steady traffic whose every answer is known, and is checked. For faults.py and soak.py."""

import itertools
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np

from shapestream.client import CatalogError, Client, Contour, ContourBatch, Shape

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from harness import PARTS, PATIENCE, names, overlapping, picture_of, random_part


class Load:
    """Two streams of the demo's parts, and a writer that enrolls and removes shapes."""

    def __init__(self, address, pause=0.15):
        self.address, self._pause = address, pause
        self.violations, self.checked = [], Counter()
        self.enrolled, self.removed = set(PARTS), set()
        self.disk_full = False
        self.writing = threading.Lock()  # hold it to pause the writer
        self._ended = threading.Event()
        self._last_answer, self._longest_wait = {}, 0.0
        with Client(address) as client:
            client.enroll(*PARTS.values(), replace=True)
        jobs = {"pictures": self._pictures, "contours": self._contours, "changes": self._changes}
        self._threads = [threading.Thread(target=self._run, args=job) for job in jobs.items()]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        for thread in self._threads:
            thread.join()

    def expect(self, holds, violation):
        if not holds:
            self.violations.append(violation)
            print("VIOLATION:", violation, flush=True)

    def goes_on(self, seconds=90):
        """Waits until each kind of traffic has been answered twice more."""
        before, deadline = self.checked.copy(), time.monotonic() + seconds
        while any(self.checked[k] < before[k] + 2 for k in ("pictures", "contours", "changes")):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def longest_wait(self):
        """The longest that a stream has gone without an answer, since the last call."""
        longest, self._longest_wait = self._longest_wait, 0.0
        return longest

    def audit(self):
        with self.writing, Client(self.address, patience=PATIENCE) as client:
            there = {entry.id for entry in client.list_shapes()}
            self.expect(self.enrolled <= there, f"lost: {sorted(self.enrolled - there)[:5]}")
            self.expect(not self.removed & there, f"back: {sorted(self.removed & there)[:5]}")

    def _run(self, kind, job):
        while not self._ended.is_set():
            try:
                with Client(self.address, patience=PATIENCE) as client:
                    job(client)
            except Exception as error:
                self.expect(False, f"{kind} ended with {error!r}")
                time.sleep(1)

    def _paced(self, items):
        return itertools.takewhile(lambda _: not self._ended.wait(self._pause), items)

    def _pictures(self, client):
        truths = [(picture_of(name), [name]) for name in PARTS] + [(overlapping(), ["hook", "key"])]
        frames = self._paced(picture for picture, _ in itertools.cycle(truths))
        self._check("pictures", client.stream(frames), [truth for _, truth in truths])

    def _contours(self, client):
        """Each frame comes in two batches, with a part on a different shard in each."""
        pairs = list(itertools.pairwise(PARTS))
        batches = (
            ContourBatch(_contours(PARTS[name], 200 + 400 * place), more=not place)
            for pair in self._paced(itertools.cycle(pairs))
            for place, name in enumerate(pair)
        )
        self._check("contours", client.stream(batches), [sorted(pair) for pair in pairs])

    def _check(self, kind, results, truths):
        for number, (result, truth) in enumerate(zip(results, itertools.cycle(truths))):
            got = result.frame, result.error, names(result)
            self.expect(got == (number, None, truth), f"{kind}: {got}, not {number} {truth}")
            now = time.monotonic()
            self._longest_wait = max(self._longest_wait, now - self._last_answer.get(kind, now))
            self._last_answer[kind] = now
            self.checked[kind] += 1

    def _changes(self, writer):
        """The reader has a connection of its own, which may reach another front end."""
        kept = []
        with Client(self.address, patience=PATIENCE) as reader:
            for seed in self._paced(itertools.count(len(self.enrolled) + len(self.removed))):
                with self.writing:
                    kept.append(shape := random_part(seed))
                    self._acknowledged(writer.enroll, shape)
                    self.enrolled.add(shape.id)
                    self._look(reader, shape, True)
                    if len(kept) > 20:
                        self._look(reader, old := kept.pop(0), True)
                        self._acknowledged(writer.remove, old.id)
                        self.enrolled.remove(old.id)
                        self.removed.add(old.id)
                        self._look(reader, old, False)
                self.checked["changes"] += 1

    def _acknowledged(self, call, argument):
        while True:
            full = self.disk_full
            try:
                return call(argument)
            except CatalogError:
                if not (full or self.disk_full):
                    raise
                time.sleep(self._pause)

    def _look(self, client, shape, enrolled):
        result = client.recognize(ContourBatch(_contours(shape, 200)))
        if enrolled:
            self.expect(names(result) == [shape.id], f"{shape.id} is seen as {names(result)}")
        else:
            named = {each.id for found in result.objects for each in found.candidates}
            self.expect(shape.id not in named, f"{shape.id} was removed, and is still returned")
        self.checked["looks"] += 1


def _contours(shape: Shape, x):
    return [Contour(ring + np.array([x, 200])) for ring in (shape.outline, *shape.holes)]
