"""Sends small jobs from many threads in one call, since a call costs more than such a job."""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Batcher(Generic[T, U]):
    """No job waits for company: a batch is whatever has come while all calls were under way."""

    def __init__(self, run: Callable[[Sequence[T]], Sequence[U]], calls_at_once: int) -> None:
        self._run, self._callers = run, ThreadPoolExecutor(calls_at_once, "batches")
        self._waiting: queue.SimpleQueue[tuple[T, Future[Sequence[U]]]] = queue.SimpleQueue()

    def answer(self, job: T) -> U:
        answered: Future[Sequence[U]] = Future()
        self._waiting.put((job, answered))
        self._callers.submit(self._send)
        # If its batch has failed, it goes again alone, so that only the job at fault fails.
        (answer,) = answered.result() or self._run([job])
        return answer

    def _send(self) -> None:
        batch = []
        with suppress(queue.Empty):
            while True:
                batch.append(self._waiting.get_nowait())
        try:
            answers = self._run([job for job, _ in batch]) if batch else ()
        except Exception as error:
            if len(batch) == 1:
                return batch[0][1].set_exception(error)
            answers = ()
        for place, (_, answered) in enumerate(batch):
            answered.set_result(answers[place : place + 1])
