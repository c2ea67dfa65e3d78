"""What the template engine is measured against: a tuned watershed and the downhill simplex."""

import math
from itertools import product

import cv2
import numba
import numpy as np
from skimage.measure import label
from skimage.segmentation import watershed

from shapestream.engine.templates.silhouettes import GRID, draw
from shapestream.engine.templates.tree import shared_area
from shapestream.engine.templates.warps import DEFORM_WEIGHT, POINTS, warp

# The engine's own options, but no cache, which would not notice changes to the engine's kernels.
compiled = numba.njit(nogil=True, fastmath=warp.targetoptions["fastmath"], error_model="numpy")


def matches(true, found):
    """Counts of matched, true and found objects. A match has intersection over union above 0.5."""
    base = int(found.max()) + 1
    codes, shared = np.unique(true.astype(np.int64) * base + found, return_counts=True)
    a, b = np.divmod(codes, base)
    true_areas, found_areas = np.bincount(a, shared), np.bincount(b, shared)
    hits = (a > 0) & (b > 0) & (3 * shared > true_areas[a] + found_areas[b])
    return np.array([hits.sum(), (true_areas[1:] > 0).sum(), (found_areas[1:] > 0).sum()])


def f1(truths, found):
    hits, true_count, found_count = sum(map(matches, truths, found))
    return 2 * hits / (true_count + found_count)


def split_blobs(foreground, spacing, least_area):
    """The usual watershed: one object for each peak of the distance transform."""
    distance = cv2.distanceTransform(foreground.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    distance = cv2.GaussianBlur(distance, (0, 0), 2)
    window = np.ones((2 * spacing + 1, 2 * spacing + 1), np.uint8)
    peaks = (foreground & (distance == cv2.dilate(distance, window))).view(np.uint8)
    labels = watershed(-distance, cv2.connectedComponents(peaks)[1], mask=foreground)
    labels = np.where(labels, labels, foreground * (labels.max() + label(foreground)))
    return labels * (np.bincount(labels.ravel()) >= least_area)[labels]


def tune_watershed(foregrounds, truths):
    """The spacing and least area that do best on these pictures."""
    area = np.median(np.concatenate([np.bincount(true.ravel())[1:] for true in truths]))
    spacings = [max(2, round(share * area**0.5)) for share in (0.12, 0.25, 0.5, 1, 3)]
    return max(
        product(spacings, (0.1 * area, 0.3 * area)),
        key=lambda choice: f1(truths, [split_blobs(each, *choice) for each in foregrounds]),
    )


@compiled
def _cost(model, bitmap, state, points, segments, frame, drawn):
    """The fitting cost, from the engine's kernels. `state` is a pose, then the deformation."""
    outline, turns, moves, center, spread = model
    warp(outline, turns, moves, state[4:], points)
    for i in range(POINTS):
        for axis in range(2):
            segments[i, axis] = segments[i - 1, 2 + axis] = points[i, axis]
    size = math.exp(state[0])
    frame[0, 0] = frame[1, 1] = size * math.cos(state[1])
    frame[1, 0] = size * math.sin(state[1])
    frame[0, 1], frame[0, 2], frame[1, 2] = -frame[1, 0], state[2], state[3]
    draw(segments, frame, drawn)
    energy = 0.0
    for p in range(len(center)):
        energy += 0.5 * ((state[4 + p] - center[p]) / spread[p]) ** 2
    areas = (shared_area(bitmap, bitmap) + 1) * (shared_area(drawn, drawn) + 1)
    return areas / (shared_area(bitmap, drawn) + 1) ** 2 + DEFORM_WEIGHT * energy


@compiled
def simplex(model, bitmap, start, steps, budget):
    """The least cost that Nelder and Mead's method reaches from `start` in `budget` evaluations."""
    size = len(start)
    work = np.empty((POINTS, 2)), np.empty((POINTS, 4)), np.empty((2, 3)), np.empty(GRID, np.uint64)
    corners, costs = np.empty((size + 1, size)), np.empty(size + 1)
    middle, trial, other = np.empty(size), np.empty(size), np.empty(size)
    for c in range(size + 1):
        for d in range(size):
            corners[c, d] = start[d] + (steps[d] if c == d else 0)
        costs[c] = _cost(model, bitmap, corners[c], *work)
    used = size + 1
    while used < budget and costs.max() - costs.min() > 1e-4:
        best, worst, second = costs.argmin(), costs.argmax(), 0.0
        middle[:] = 0
        for c in range(size + 1):
            if c != worst:
                second = max(second, costs[c])
                for d in range(size):
                    middle[d] += corners[c, d] / size
        for d in range(size):
            trial[d] = 2 * middle[d] - corners[worst, d]
        cost = _cost(model, bitmap, trial, *work)
        used += 1
        if not costs[best] <= cost < second:
            reach = 2.0 if cost < costs[best] else 0.5 if cost < costs[worst] else -0.5
            for d in range(size):
                other[d] = middle[d] + reach * (trial[d] - middle[d])
            other_cost = _cost(model, bitmap, other, *work)
            used += 1
            if other_cost < min(cost, costs[worst]):
                trial, other, cost = other, trial, other_cost
            elif reach < 1:
                for c in range(size + 1):
                    for d in range(size):
                        corners[c, d] = (corners[c, d] + corners[best, d]) / 2
                    costs[c] = _cost(model, bitmap, corners[c], *work)
                used += size + 1
                continue
        costs[worst] = cost
        for d in range(size):
            corners[worst, d] = trial[d]
    return costs.min()
