"""Load every kernel before the first frame needs it, compiling those that are not yet cached."""

import logging
from functools import cache

import cv2
import numpy as np
from numba.core import event

from shapestream.common.inputs import ReadOptions, RecognizeOptions
from shapestream.engine.index.segment import Segment
from shapestream.engine.index.shard import Shard
from shapestream.engine.readers.photos import read_photo
from shapestream.engine.stages import LocalStages
from shapestream.engine.stream import Stream


class _SaysSo(event.Listener):
    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            self.said = True
            logging.getLogger("shapestream").warning(
                "Compiling the engine for this machine. It takes about a minute, this once."
            )

    def on_end(self, _: object) -> None:
        pass


@cache
def announce_compiling() -> None:
    """From now on, say so if a kernel has to be compiled."""
    event.register("numba:compile", _SaysSo())


def warm_up() -> None:
    """Enroll a drawn part, and look for it in a photo that takes every round of the search."""
    announce_compiling()
    part = np.zeros((160, 160), np.uint8)
    cv2.fillPoly(part, [np.array([[20, 20], [140, 30], [120, 90], [70, 80], [40, 140]])], 255)
    cv2.circle(part, (50, 50), 12, 0, -1)
    [shape] = read_photo("part", part, ReadOptions())
    shard = Shard.of(Segment.build([(1, shape), (2, shape)]))
    frame = np.hstack([part, part[::-1]])
    frame[:50] //= 2
    cv2.circle(frame, (120, 135), 20, 255, -1)
    list(Stream(RecognizeOptions()).recognize(frame, LocalStages(shard)))
