"""A frame's outlines in the form that every later stage reads: flat arrays, evenly sampled."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import f32, i64, kernel
from shapestream.engine.ranking import largest

MAX_BLOBS = 256
MAX_HOLES = 256
STEPS_PER_SIZE = 200
PINHOLE = 14
"""A hole of fewer points than this is too small to be seen reliably."""

_MAX_BLOB_POINTS = 6000
_SMALLEST_HOLE = 2e-4  # of the area of its blob's size squared


class Scene(NamedTuple):
    """Blobs, largest first. A blob is a run of closed rings: its outer ring, then its holes.

    The solid is on the same hand of every ring, and normals point away from it.
    """

    points: Array
    """(n, 4) float32: x, y and the unit normal."""
    lengths: Array
    """(n,) the length of outline that a point stands for; 0 if it is no evidence of an edge."""
    starts: Array
    """(rings + 1,) each ring's first point."""
    blobs: Array
    """(blobs + 1,) each blob's first ring."""
    sizes: Array
    """(blobs,) three times the root mean square radius: about the length of a long part."""
    fragments: int = -1
    """The blob, if any, made of open contours. Each of its rings runs out along one and back."""

    def span(self, blob: int) -> slice:
        """Where a blob's points are."""
        return slice(self.starts.item(self.blobs[blob]), self.starts.item(self.blobs[blob + 1]))

    def rings(self, blob: int) -> list[Array]:
        """A blob's rings, each (n, 2)."""
        starts = self.starts[self.blobs[blob] : self.blobs[blob + 1] + 1].tolist()
        return [self.points[start:end, :2] for start, end in pairwise(starts)]


def traced_scene(points: Array, starts: Array, smallest_area: float) -> Scene:
    """Group rings from `trace_rings` into blobs, leaving out specks."""
    order, blobs = _nest(points, starts, smallest_area)
    return Scene(*_resample(points, starts, order, blobs, 0.7))


def nested_rings(points: Array, starts: Array, smallest_area: float) -> list[list[Array]]:
    """The same blobs as `traced_scene` finds, as lists of their rings, point for point."""
    order, blobs = _nest(points, starts, smallest_area)
    rings = [points[starts[ring] : starts[ring + 1]] for ring in order]
    return [rings[first:end] for first, end in pairwise(blobs)]


def scene_of(blobs: Sequence[Sequence[Array]], fragments: int = -1) -> Scene:
    """A scene from (n, 2) rings that are already grouped and oriented."""
    rings = [ring for blob in blobs for ring in blob]
    starts = np.cumsum([0, *map(len, rings)], dtype=np.int32)
    points = np.ones((starts[-1], 3), np.float32)
    points[:, :2] = np.concatenate([points[:0, :2], *rings])
    return resampled(points, starts, np.cumsum([0, *map(len, blobs)], dtype=np.int32), fragments)


def resampled(points: Array, starts: Array, blobs: Array, fragments: int = -1) -> Scene:
    """As `scene_of`, from flat arrays."""
    order = np.arange(len(starts) - 1, dtype=np.int32)
    return Scene(*_resample(points, starts, order, blobs, 0.0), fragments)


def signed_area(ring: Array) -> float:
    """Positive for a ring that runs the way outer rings do."""
    x, y = (ring[:, :2] - ring[0, :2]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def oriented(outline: Array, holes: Sequence[Array]) -> list[Array]:
    """A blob's rings, each running the way that a scene needs."""
    return [
        ring if (signed_area(ring) > 0) == (place == 0) else ring[::-1]
        for place, ring in enumerate([outline, *holes])
    ]


@kernel
def _nest(points: Array, starts: Array, smallest_area: float) -> tuple[Array, Array]:
    """The rings in blob order, and each blob's first place in that order."""
    areas, hollows = np.zeros(len(starts) - 1), np.zeros(len(starts) - 1)
    for ring in range(len(areas)):
        last = starts[ring + 1] - 1
        for i in range(starts[ring], starts[ring + 1]):
            areas[ring] += (points[last, 0] + points[i, 0]) * (points[i, 1] - points[last, 1]) / 2
            last = i
        hollows[ring] = -areas[ring]
    outers = largest(areas, smallest_area, i64(MAX_BLOBS))
    holes = largest(hollows, 6.0, i64(4 * MAX_HOLES))

    parents = np.full(len(holes), -1, np.int32)
    for place in range(len(holes)):
        x, y = points[starts[holes[place]], 0], points[starts[holes[place]], 1]
        for outer in outers[::-1]:
            if areas[outer] <= hollows[holes[place]]:
                continue
            inside, last = False, starts[outer + 1] - 1
            for i in range(starts[outer], starts[outer + 1]):
                if (points[i, 1] > y) != (points[last, 1] > y):
                    share = (y - points[i, 1]) / (points[last, 1] - points[i, 1])
                    inside ^= x < points[i, 0] + share * (points[last, 0] - points[i, 0])
                last = i
            if inside:
                if hollows[holes[place]] >= _SMALLEST_HOLE * areas[outer]:
                    parents[place] = outer
                break

    order, blobs = np.empty(len(outers) + len(holes), np.int32), np.zeros(len(outers) + 1, np.int32)
    count = 0
    for blob in range(len(outers)):
        order[count] = outers[blob]
        count += 1
        for place in range(len(holes)):
            if parents[place] == outers[blob] and count - blobs[blob] <= MAX_HOLES:
                order[count] = holes[place]
                count += 1
        blobs[blob + 1] = count
    return order[:count], blobs


@kernel
def _resample(
    raw: Array, raw_starts: Array, order: Array, blobs: Array, shortest_step: float
) -> tuple[Array, Array, Array, Array, Array]:
    """Space each blob's points evenly, at a step set by its size, and smooth them a little."""
    sides = np.empty(len(raw))  # from each raw point to the next
    perimeters, sizes = np.zeros(len(order)), np.empty(len(blobs) - 1, np.float32)
    starts = np.zeros(len(order) + 1, np.int32)
    for blob in range(len(sizes)):
        total = sum_x = sum_y = sum_squares = 0.0
        for ring in range(blobs[blob], blobs[blob + 1]):
            first, end = raw_starts[order[ring]], raw_starts[order[ring] + 1]
            for i in range(first, end):
                after = i + 1 if i + 1 < end else first
                dx, dy = float(raw[after, 0] - raw[i, 0]), float(raw[after, 1] - raw[i, 1])
                x, y, side = raw[i, 0] + dx / 2, raw[i, 1] + dy / 2, math.sqrt(dx * dx + dy * dy)
                sides[i] = side
                perimeters[ring] += side
                sum_x += side * x
                sum_y += side * y
                sum_squares += side * (x * x + y * y + side * side / 12)
            total += perimeters[ring]
        sizes[blob] = 3 * math.sqrt(sum_squares / total - (sum_x**2 + sum_y**2) / total**2)
        step = max(sizes[blob] / STEPS_PER_SIZE, total / _MAX_BLOB_POINTS, shortest_step)
        for ring in range(blobs[blob], blobs[blob + 1]):
            starts[ring + 1] = starts[ring] + max(int(perimeters[ring] / step + 0.5), 8)

    points, lengths = np.empty((starts[-1], 4), np.float32), np.empty(starts[-1], np.float32)
    for ring in range(len(order)):
        first, end = raw_starts[order[ring]], raw_starts[order[ring] + 1]
        base, count = starts[ring], starts[ring + 1] - starts[ring]
        # Three samples to a point, averaged, so that a mask's staircase does not alias.
        fine = np.empty((3 * count + 3, 3), np.float32)
        i, along = first, 0.0
        for sample in range(3 * count):
            while along > sides[i] and i + 1 < end:
                along -= sides[i]
                i += 1
            after, share = i + 1 if i + 1 < end else first, along / max(sides[i], 1e-30)
            for axis in range(3):
                fine[sample, axis] = raw[i, axis] + share * (raw[after, axis] - raw[i, axis])
            along += perimeters[ring] / (3 * count)
        for k in range(count):
            for axis in range(2):
                mean = fine[3 * k, axis] + fine[3 * k + 1, axis] + fine[3 * k + 2, axis]
                points[base + k, axis] = mean / 3
            lengths[base + k] = perimeters[ring] / count if fine[3 * k + 1, 2] > 0.5 else 0
        for k in range(count):
            dx = dy = f32(0)
            for reach in (1, 2):
                ahead = base + (k + reach if k + reach < count else k + reach - count)
                behind = base + (k - reach if k >= reach else k - reach + count)
                dx += points[ahead, 0] - points[behind, 0]
                dy += points[ahead, 1] - points[behind, 1]
            norm = max(math.sqrt(dx * dx + dy * dy), 1e-20)
            points[base + k, 2], points[base + k, 3] = dy / norm, -dx / norm
    return points, lengths, starts, blobs, sizes
