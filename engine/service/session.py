"""One stream of frames."""

import copy
from collections.abc import Iterator
from dataclasses import replace

from shapestream.common.errors import BadInput, CatalogError, Unavailable
from shapestream.common.frames import continues
from shapestream.common.inputs import ContourBatch, Frame, RecognizeOptions
from shapestream.common.results import Result
from shapestream.engine.service.faults import explain
from shapestream.engine.service.service import Service
from shapestream.engine.stream import Stream
from shapestream.engine.workers import Step


class Session:
    """Numbers the frames, holds the state between them, and gives each one final result."""

    def __init__(self, service: Service, options: RecognizeOptions, provisional: bool) -> None:
        self._service, self._options, self._provisional = service, options, provisional
        self._stream = Stream(options)
        self._before_frame = self._stream  # to go back to, if one batch of a frame fails
        self._failure: str | None = None  # of an earlier batch of the open frame
        self._number = 0
        self.open = False
        """Whether the last batch announced more."""

    def stands_alone(self, more: bool) -> bool:
        """Whether the next frame may run beside others. If not, exhaust it before the one after."""
        return not (self._options.track or self.open or more)

    def recognize(self, frame: Frame) -> Iterator[Result]:
        """Takes the frame's place in the stream at once, and does the work as it is iterated."""
        if self.open and not isinstance(frame, ContourBatch):
            return self.refuse(BadInput("a picture cannot go on with a frame of contours"), False)
        return self._take(frame, continues(frame))

    def refuse(self, error: BadInput, more: bool) -> Iterator[Result]:
        """Answer a message that holds no usable frame."""
        return self._take(error, more)

    def _take(self, frame: Frame | BadInput, more: bool) -> Iterator[Result]:
        results: Iterator[Result]
        if self.stands_alone(more):
            results = (step.result for step in self._steps(Stream(self._options), frame))
        else:
            if not self.open:
                self._before_frame = copy.deepcopy(self._stream) if more else self._stream
            results = self._in_sequence(frame, more)
        number = self._number
        self._number, self.open = number + (not more), more
        return (replace(result, frame=number) for result in results)

    def _in_sequence(self, frame: Frame | BadInput, more: bool) -> Iterator[Result]:
        # An answer from only some of a frame's batches must not pass for a whole one.
        usable = BadInput(self._failure) if self._failure else frame
        for result, stream in self._steps(self._stream, usable):
            if result.error:
                self._stream, self._failure = self._before_frame, result.error if more else None
                yield replace(result, final=not more)
            else:
                self._stream = stream or self._stream
                yield result

    def _steps(self, stream: Stream, frame: Frame | BadInput) -> Iterator[Step]:
        try:
            if isinstance(frame, BadInput):
                raise frame
            advance = self._service.workers.advance
            yield from self._service.patiently(lambda: advance(stream, frame, self._provisional))
        except (CatalogError, Unavailable):  # no fault of this frame's
            raise
        except Exception as error:
            yield Step(Result(error=explain(error)), None)
