"""Shares the threads that work on frames fairly among streams."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(eq=False)
class Lane:
    """One stream's place in the queue."""

    jobs: deque[tuple[Future[Any], Callable[[], object]]] = field(default_factory=deque)
    used: float = 0.0
    """Seconds of a thread's time, on the scheduler's clock."""
    usual: float = 0.001
    """What its last job took. The next is charged that in advance."""


class Scheduler:
    """The next job is that of the lane that has had the least time.

    So neither costly frames, nor sending several at once, take more than an equal share.
    """

    def __init__(self, threads: int, now: Callable[[], float] = time.perf_counter) -> None:
        self._now = now
        self._threads = ThreadPoolExecutor(threads, "frames")
        self._lock = threading.Lock()
        self._lanes: dict[Lane, None] = {}  # those with jobs, in order of arrival
        self._clock = 0.0
        self.waiting = 0

    def submit(self, lane: Lane, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            lane.used = max(lane.used, self._clock)  # idling earns no credit
            lane.jobs.append((future, job))
            self._lanes[lane] = None
            self.waiting += 1
        self._threads.submit(self._run_next)
        return future

    def close(self) -> None:
        """Drops the jobs that have not begun, and does not wait for the others."""
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _run_next(self) -> None:
        with self._lock:
            lane = min(self._lanes, key=lambda each: each.used)
            (future, job), advance = lane.jobs.popleft(), lane.usual
            if not lane.jobs:
                del self._lanes[lane]
            self._clock = max(self._clock, lane.used)
            lane.used += advance
            self.waiting -= 1
        began = self._now()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
        with self._lock:
            lane.usual = self._now() - began
            lane.used += lane.usual - advance
