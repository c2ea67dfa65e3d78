"""The deformable shape: a mean outline around a spine, its warps, and their refinement.

An outline point (u, v) lies v to the side of the place u along the spine. Stretch lengthens the
spine and narrows the body at constant area. Every other parameter turns the spine, or moves the
points, in proportion to its value. So a worm can curl right round and keep its length and width.
"""

import math
from typing import NamedTuple

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.kernel import kernel

NAMED_WARPS = ("stretch", "shear", "bend", "taper")
POINTS, LINKS = 64, 16
DEFORM_WEIGHT = 0.002
"""Beta while fitting: the cost is E_area + beta * E_deform."""
_POSE = 4  # unknowns: scale, turn, x, y
_SAMPLES = 64  # boundary points matched in one round of refinement


class ShapeModel(NamedTuple):
    """A mean shape of unit area, and a normal prior over its P deformation parameters."""

    outline: Array
    """(POINTS, 2) as u, v, with positive area."""
    turns: Array
    """(P, LINKS): the angle that a unit of each parameter gives each link of the spine."""
    moves: Array
    """(P, POINTS, 2): how far a unit of each parameter moves each point."""
    center: Array
    spread: Array

    @property
    def names(self) -> tuple[str, ...]:
        modes = range(1, len(self.center) - len(NAMED_WARPS) + 1)
        return (*NAMED_WARPS, *(f"mode{number}" for number in modes))

    def energy(self, parameters: Array) -> Array:
        """E_deform: the prior's negative log, less its least value."""
        return 0.5 * (((parameters - self.center) / self.spread) ** 2).sum(axis=-1)

    def outlines(self, parameters: Array, poses: Array | None = None) -> Array:
        """(n, POINTS, 2) for (n, P) parameters and (n, 2, 3) poses."""
        points = np.empty((len(parameters), POINTS, 2))
        _warp_each(self.outline, self.turns, self.moves, parameters, points)
        return points if poses is None else points @ poses[:, :, :2].mT + poses[:, None, :, 2]


class Boundaries(NamedTuple):
    """The boundaries of a batch of regions. Region i has the rows starts[i] : starts[i + 1]."""

    segments: Array
    """(m, 4): x0, y0, x1, y1, in any order, directed so that the area is positive."""
    shifts: Array
    """How far outside each segment the true edge lies."""
    contacts: Array
    """Whether another region or the picture's border lies beyond, and may hide the object."""
    starts: Array


def refine(
    model: ShapeModel,
    boundaries: Boundaries,
    parameters: Array,
    poses: Array,
    rounds: int,
    contact_weight: float = 1.0,
) -> Array:
    """Lower each fit's cost by Gauss-Newton steps, changing `parameters` and `poses` in place.

    With a small `contact_weight`, outlines pass under their neighbors. Returns (n, POINTS): how far
    outside each outline point the region's edge lay before the last step.
    """
    misses = np.empty((len(poses), POINTS))
    _refine_each(*model, *boundaries, parameters, poses, rounds, contact_weight, misses)
    return misses


def normals(outlines: Array) -> Array:
    """Unit normals of (..., n, 2) outlines, which point outward where the area is positive."""
    along = np.roll(outlines, -1, axis=-2) - np.roll(outlines, 1, axis=-2)
    return along[..., ::-1] * (1, -1) / (np.linalg.norm(along, axis=-1, keepdims=True) + 1e-12)


@kernel
def warp(outline: Array, turns: Array, moves: Array, parameters: Array, points: Array) -> None:
    """Write the deformed outline to `points`."""
    low = high = outline[0, 0]
    for i in range(POINTS):
        low, high = min(low, outline[i, 0]), max(high, outline[i, 0])
        points[i, 0], points[i, 1] = 0.0, outline[i, 1]
    for p in range(len(parameters)):
        for i in range(POINTS):
            points[i, 0] += parameters[p] * moves[p, i, 0]
            points[i, 1] += parameters[p] * moves[p, i, 1]
    stretch = math.exp(parameters[0] / 2)
    link = (high - low) / LINKS * stretch
    spine = np.empty((LINKS, 4))  # each link's middle and direction
    x = y = 0.0
    for k in range(LINKS):
        angle = 0.0
        for p in range(len(parameters)):
            angle += parameters[p] * turns[p, k]
        cos, sin = math.cos(angle), math.sin(angle)
        spine[k, 0], spine[k, 1] = x + link * cos / 2, y + link * sin / 2
        spine[k, 2], spine[k, 3] = cos, sin
        x, y = x + link * cos, y + link * sin
    x = (spine[LINKS // 2 - 1, 0] + spine[LINKS // 2, 0]) / 2 - (low + high) / 2
    y = (spine[LINKS // 2 - 1, 1] + spine[LINKS // 2, 1]) / 2
    for i in range(POINTS):
        place = (outline[i, 0] - low) / (high - low) * LINKS - 0.5
        k = min(max(int(place), 0), LINKS - 2)
        b = place - k
        a = 1 - b
        cos, sin = a * spine[k, 2] + b * spine[k + 1, 2], a * spine[k, 3] + b * spine[k + 1, 3]
        du, v = points[i, 0], points[i, 1] / stretch
        points[i, 0] = a * spine[k, 0] + b * spine[k + 1, 0] - x + du * cos - v * sin
        points[i, 1] = a * spine[k, 1] + b * spine[k + 1, 1] - y + du * sin + v * cos


@kernel
def _warp_each(outline: Array, turns: Array, moves: Array, parameters: Array, out: Array) -> None:
    for i in range(len(out)):
        warp(outline, turns, moves, parameters[i], out[i])


@kernel
def _refine_each(
    outline: Array,
    turns: Array,
    moves: Array,
    center: Array,
    spread: Array,
    segments: Array,
    shifts: Array,
    contacts: Array,
    starts: Array,
    all_parameters: Array,
    poses: Array,
    rounds: int,
    contact_weight: float,
    misses: Array,
) -> None:
    """Works in the model's coordinates, where E_area - 1 is about perimeter x mean miss."""
    size = _POSE + len(center)
    points, nudged = np.empty((POINTS, 2)), np.empty((POINTS, 2))
    own, seen = np.empty((5, POINTS), np.float32), np.empty((5, _SAMPLES), np.float32)
    weights, slopes = np.empty(POINTS), np.empty((size, POINTS))
    system = np.empty((size, size + 1))
    for n in range(len(poses)):
        parameters, pose, miss = all_parameters[n], poses[n], misses[n]
        for turn in range(rounds):
            warp(outline, turns, moves, parameters, points)
            perimeter = _orient(points, own)
            _sample(segments, shifts, contacts, starts[n], starts[n + 1], turn, pose, seen)
            _match(own, seen, 2 / perimeter, contact_weight, weights, miss)
            for i in range(POINTS):
                weights[i] *= perimeter
                slopes[0, i] = own[2, i] * points[i, 0] + own[3, i] * points[i, 1]
                slopes[1, i] = own[3, i] * points[i, 0] - own[2, i] * points[i, 1]
                slopes[2, i], slopes[3, i] = own[2, i], own[3, i]
            for p in range(len(center) if turn % 2 == 0 else 0):  # slopes change slowly
                parameters[p] += 1e-4
                warp(outline, turns, moves, parameters, nudged)
                parameters[p] -= 1e-4
                for i in range(POINTS):
                    dx, dy = nudged[i, 0] - points[i, 0], nudged[i, 1] - points[i, 1]
                    slopes[_POSE + p, i] = (own[2, i] * dx + own[3, i] * dy) * 1e4
            _normal_equations(slopes, weights, miss, system)
            for p in range(len(center)):
                stiffness = DEFORM_WEIGHT / spread[p] ** 2
                system[_POSE + p, _POSE + p] += 2 * stiffness
                system[_POSE + p, size] += stiffness * (center[p] - parameters[p])
            _solve(system)
            for p in range(len(center)):
                moved = parameters[p] + system[_POSE + p, size]
                parameters[p] = min(
                    max(moved, center[p] - 6 * spread[p]), center[p] + 6 * spread[p]
                )
            a, b = 1 + min(max(system[0, size], -0.3), 0.3), min(max(system[1, size], -0.5), 0.5)
            for row in range(2):
                u, v = pose[row, 0], pose[row, 1]
                pose[row, 2] += u * system[2, size] + v * system[3, size]
                pose[row, 0], pose[row, 1] = u * a + v * b, v * a - u * b


@kernel
def _orient(points: Array, own: Array) -> float:
    """Fill `own` with rows of x, y and the outward normal. Returns the perimeter."""
    perimeter = 0.0
    for i in range(POINTS):
        after, before = (i + 1) % POINTS, (i + POINTS - 1) % POINTS
        dx, dy = points[after, 0] - points[before, 0], points[after, 1] - points[before, 1]
        length = math.sqrt(dx * dx + dy * dy) + 1e-12
        own[0, i], own[1, i] = points[i, 0], points[i, 1]
        own[2, i], own[3, i] = dy / length, -dx / length
        perimeter += length / 2
    return perimeter


@kernel
def _sample(
    segments: Array,
    shifts: Array,
    contacts: Array,
    start: int,
    stop: int,
    turn: int,
    pose: Array,
    seen: Array,
) -> None:
    """Fill `seen` with rows of x, y, the normal and the contact flag, in the model's frame."""
    scale = math.sqrt(pose[0, 0] ** 2 + pose[1, 0] ** 2)
    a, b, c, d = pose[0, 0] / scale, pose[1, 0] / scale, pose[0, 1] / scale, pose[1, 1] / scale
    for j in range(_SAMPLES):
        share = (j + turn * _SAMPLES) * 0.6180339887  # even, and in step with no pattern
        s = start + int((share - math.floor(share)) * (stop - start))
        nx, ny = segments[s, 3] - segments[s, 1], segments[s, 0] - segments[s, 2]
        length = math.sqrt(nx * nx + ny * ny) + 1e-12
        nx, ny = nx / length, ny / length
        x = ((segments[s, 0] + segments[s, 2]) / 2 + shifts[s] * nx - pose[0, 2]) / scale
        y = ((segments[s, 1] + segments[s, 3]) / 2 + shifts[s] * ny - pose[1, 2]) / scale
        seen[0, j], seen[1, j] = a * x + b * y, c * x + d * y
        seen[2, j], seen[3, j] = a * nx + b * ny, c * nx + d * ny
        seen[4, j] = contacts[s]


@kernel
def _match(
    own: Array, seen: Array, width: float, contact_weight: float, weights: Array, miss: Array
) -> None:
    """Pair points both ways, and sum up at each outline point. Weights make the error absolute."""
    # A distance's bits sort as it does, so its lowest ones can carry the index through a minimum.
    gaps = np.empty((_SAMPLES, POINTS), np.float32)
    facing = np.float32(2 * width * width)
    for j in range(_SAMPLES):
        for i in range(POINTS):
            dx, dy = seen[0, j] - own[0, i], seen[1, j] - own[1, i]
            against = np.float32(0.5) - seen[2, j] * own[2, i] - seen[3, j] * own[3, i]
            gaps[j, i] = dx * dx + dy * dy + facing * max(against, np.float32(0))
    bits = gaps.view(np.int32)
    nearest = np.empty(POINTS + _SAMPLES, np.int32)
    for i in range(POINTS):
        weights[i], miss[i], nearest[i] = 1e-9, 0.0, 0x7FFFFFFF
    for j in range(_SAMPLES):
        least = np.int32(0x7FFFFFFF)
        for i in range(POINTS):
            least = min(least, np.int32(bits[j, i] & ~255 | i))
            nearest[i] = min(nearest[i], np.int32(bits[j, i] & ~255 | j))
        nearest[POINTS + j] = least
    for pair in range(POINTS + _SAMPLES):
        i, j = (
            (pair, nearest[pair] & 255) if pair < POINTS else (nearest[pair] & 255, pair - POINTS)
        )
        outside = (seen[0, j] - own[0, i]) * own[2, i] + (seen[1, j] - own[1, i]) * own[3, i]
        weight = 1 / ((abs(outside) + 0.15 * width) * (POINTS + _SAMPLES))
        if seen[4, j] and outside < 0:
            weight *= contact_weight
            outside *= contact_weight
        weights[i] += weight
        miss[i] += weight * outside
    for i in range(POINTS):
        miss[i] /= weights[i]


@kernel
def _normal_equations(slopes: Array, weights: Array, miss: Array, system: Array) -> None:
    size = len(slopes)
    for a in range(size):
        for b in range(a, size + 1):
            other = slopes[b] if b < size else miss
            total = 0.0
            for i in range(POINTS):
                total += weights[i] * slopes[a, i] * other[i]
            system[a, b] = total
        system[a, a] += 0.05 if a < _POSE else 0.0  # a disc's turn is otherwise free


@kernel
def _solve(system: Array) -> None:
    """Solve a positive definite system from its upper triangle, into its last column."""
    size = len(system)
    for a in range(size):
        for b in range(a + 1, size):
            factor = system[a, b] / system[a, a]
            for c in range(b, size + 1):
                system[b, c] -= factor * system[a, c]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            system[a, size] -= system[a, b] * system[b, size]
        system[a, size] /= system[a, a]
