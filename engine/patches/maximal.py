"""Maximum-length patches: from a start, as far as one quartic fits. They need no corners."""

import math

import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.cholesky import factor, solve
from shapestream.engine.kernel import kernel
from shapestream.engine.patches.frames import patch_frames
from shapestream.engine.patches.keys import unfolded_keys
from shapestream.engine.patches.polynomial import OFFSET, POWERS, RIDGE, TERMS

_WELL_FIT = 0.02
"""The largest mean squared error of a fit, as a share of its offset squared."""

_MOST_TURN = 2.6
"""Radians. One quartic fits a whole ellipse, and half hidden it would be a different patch."""

_NEARBY = np.array([0.92, 0.96, 1.0, 1.04, 1.08])


def maximal_spans(points: Array, lengths: Array, starts: Array, origins: Array) -> Array:
    """Spans from those rows of (ring, start) from which a patch reaches its full length."""
    spans = _grow(points, lengths, starts, origins)
    # The stability step: of the lengths nearby, take the one at which the key changes least.
    ends = spans[:, 1:2] + (spans[:, 2:] - spans[:, 1:2]) * _NEARBY
    trials = np.column_stack([np.repeat(spans[:, :2], len(_NEARBY), axis=0), ends.ravel()])
    keys = unfolded_keys(patch_frames(points, starts, trials, False)[0])
    keys = keys.reshape(-1, len(_NEARBY), TERMS)
    change = np.square(keys[:, 2:] - keys[:, :-2]).sum(axis=2)
    spans[:, 2] = ends[np.arange(len(ends)), 1 + change.argmin(axis=1)]
    return spans


@kernel
def _grow(points: Array, lengths: Array, starts: Array, origins: Array) -> Array:
    """Add points to each fit's normal equations one by one, and solve now and then.

    For a small offset c, 3L minimizes the sum of 3 f² + 2 c² (∂f/∂n - 1)². The two sums are kept
    apart, so that c can grow with the patch and the error does not depend on its scale.
    """
    spans, found = np.empty((len(origins), 3)), 0
    value, slope, solution = np.empty(TERMS), np.empty(TERMS), np.empty(TERMS)
    xs, ys, normal = np.ones(5), np.ones(5), np.empty((TERMS, TERMS))
    for origin in range(len(origins)):
        place, start = int(origins[origin, 0]), origins[origin, 1]
        ring, count = points[starts[place] : starts[place + 1]], starts[place + 1] - starts[place]
        stride = max(count // 100, 1)
        values, slopes, target = np.zeros((TERMS, TERMS)), np.zeros((TERMS, TERMS)), np.zeros(TERMS)
        first = int(start)
        heading = turn = last_error = 0.0
        last_check = 0
        for taken in range(1, int(0.8 * count / stride)):
            i = (first + (taken - 1) * stride) % count
            if lengths[starts[place] + i] == 0:
                break
            dx = ring[(i + 1) % count, 0] - ring[i - 1, 0]
            dy = ring[(i + 1) % count, 1] - ring[i - 1, 1]
            angle = math.atan2(dy, dx)
            turn += (angle - heading + math.pi) % (2 * math.pi) - math.pi if taken > 1 else 0
            heading, nx, ny = angle, math.sin(angle), -math.cos(angle)
            for power in range(4):
                xs[power + 1] = xs[power] * (ring[i, 0] - ring[first, 0])
                ys[power + 1] = ys[power] * (ring[i, 1] - ring[first, 1])
            for term in range(TERMS):
                p, q = POWERS[term, 0], POWERS[term, 1]
                value[term] = xs[p] * ys[q]
                slope[term] = p * xs[p - 1] * ys[q] * nx + q * xs[p] * ys[q - 1] * ny
                target[term] += slope[term]
            for row in range(TERMS):
                for column in range(row + 1):
                    values[row, column] += value[row] * value[column]
                    slopes[row, column] += slope[row] * slope[column]

            length = float(taken) if abs(turn) > _MOST_TURN else 0.0
            if not length and taken >= max(10, 1.25 * last_check):
                mean_squares = (values[1, 1] + values[2, 2]) / taken
                spread = (mean_squares - (values[1, 0] ** 2 + values[2, 0] ** 2) / taken**2) / 2
                for row in range(TERMS):
                    for column in range(row + 1):
                        level = 1.5 * values[row, column] / (OFFSET**2 * spread)
                        normal[row, column] = level + slopes[row, column]
                    degree = POWERS[row, 0] + POWERS[row, 1]
                    normal[row, row] += taken * RIDGE[row] * spread ** (degree - 1)
                    solution[row] = target[row]
                factor(normal, TERMS)
                solve(normal, solution, TERMS)
                error = 1.0
                for term in range(TERMS):
                    error -= solution[term] * target[term] / taken
                if error > _WELL_FIT:
                    share = (_WELL_FIT - last_error) / (error - last_error)
                    length = last_check + share * (taken - last_check)
                last_check, last_error = taken, error
            if length:
                if length >= 10:
                    spans[found, 0], spans[found, 1] = place, start
                    spans[found, 2] = start + length * stride
                    found += 1
                break
    return spans[:found]
