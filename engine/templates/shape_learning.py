"""Learns a mean shape, its modes and its prior from example outlines."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.polynomial import legendre
from scipy import ndimage

from shapestream.common.arrays import Array
from shapestream.engine.implicit.samples import evenly
from shapestream.engine.outlines.scene import signed_area
from shapestream.engine.templates import silhouettes, warps
from shapestream.engine.templates.instances import instantiate, sample_parameters
from shapestream.engine.templates.tree import cheapest
from shapestream.engine.templates.warps import LINKS, POINTS, Boundaries, ShapeModel

_EXAMPLES, _ROUNDS = 400, 8
_SLENDER = 3.5  # length over width, from which a spine may wave as well as bend
_WAVES, _OUTLINE_MODES = 3, 4
_LEAST_MODE = 0.02  # how much of the area a mode must typically move to be kept
_DEFAULT_EXAMPLES = 6  # the default prior counts for this many


def learn_shape(outlines: Sequence[Array], rng: np.random.Generator) -> ShapeModel:
    """Fit the examples and move the model to their mean, in turn, from the better of two starts."""
    picked = rng.permutation(len(outlines))[:_EXAMPLES]
    examples = np.array([resample(outlines[i], 2 * POINTS) for i in picked])
    # A plain oval suits what bends, and a typical example suits what has corners or lobes.
    starts = [_oval(examples), _typical(examples)]
    (oval, oval_cost), (typical, cost) = (_settle(start, examples, rng) for start in starts)
    model = oval if oval_cost < cost + 0.03 else typical
    return _with_outline_modes(model, examples, rng)


def misfits(outlines: Sequence[Array], rng: np.random.Generator) -> Array:
    """Log E_area of each outline, under the warps alone of the shape that they have in common."""
    model = learn_shape(outlines, rng)
    plain = np.flatnonzero(np.abs(model.turns).any(axis=1) | (np.arange(len(model.turns)) < 4))
    model = ShapeModel(model.outline, *(part[plain] for part in model[1:]))
    return _fit(model, np.array([resample(outline, 2 * POINTS) for outline in outlines]), rng)[2]


def resample(outline: Array, count: int) -> Array:
    """Evenly spaced points round an outline, running so that its area is positive."""
    return evenly(np.asarray(outline, float)[:: 1 if signed_area(outline) > 0 else -1], count)


def mask_outline(mask: Array) -> Array:
    """The smoothed outline of a mask's largest piece, along the outer edges of its pixels."""
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    pieces, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    points = max(pieces, key=len)[::-1, 0] / 2 - 0.25
    points = ndimage.gaussian_filter1d(points, min(2, len(points) / 24), axis=0, mode="wrap")
    return points + 0.25 * warps.normals(points)


def polygon_boundaries(polygons: Array) -> Boundaries:
    count, corners, _ = polygons.shape
    return Boundaries(
        silhouettes.sides(polygons).reshape(-1, 4),
        np.zeros(count * corners),
        np.zeros(count * corners, bool),
        np.arange(count + 1) * corners,
    )


def _oval(examples: Array) -> Array:
    """The ellipse whose perimeter is as long for its area as the examples'. Bending keeps both."""
    angles = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    ovals = [circle * (ratio, 1) for ratio in np.geomspace(1.1, 60, 80)]

    def thinness(outline: Array) -> float:
        return cv2.arcLength(outline.astype(np.float32), True) ** 2 / signed_area(outline)

    wanted = np.median([thinness(example[::4]) for example in examples])
    return min(ovals, key=lambda oval: abs(thinness(oval) - wanted))


def _typical(examples: Array) -> Array:
    """The example most like the others, in its own frame."""
    shapes = silhouettes.describe_polygons(examples)
    some = shapes.bitmaps[:100]
    best = np.bitwise_count(some[:, None] ^ some).sum(axis=(1, 2)).argmin()
    return (examples[best] - shapes.frames[best, :, 2]) @ shapes.frames[best, :, :2]


def _default_model(outline: Array) -> ShapeModel:
    outline = resample(outline, POINTS)
    outline /= np.sqrt(signed_area(outline))
    u, v = outline.T
    along = 2 * (u - u.min()) / np.ptp(u) - 1
    links = (np.arange(LINKS) + 0.5) / LINKS * 2 - 1
    slenderness = np.ptp(u) ** 2
    waves = _WAVES if slenderness > _SLENDER else 0
    turns, moves = np.zeros((4 + waves, LINKS)), np.zeros((4 + waves, POINTS, 2))
    moves[1, :, 0], turns[2], moves[3, :, 1] = v, links / 2, along * v
    turns[4:] = legendre.legvander(links, 1 + waves).T[2:]
    suppleness = min(0.2 * slenderness, 2.0)
    spread = np.array([0.2, 0.1, suppleness, 0.15, *(suppleness / np.arange(3, 3 + waves))])
    return ShapeModel(outline, turns, moves, np.zeros(len(spread)), spread)


def _fit(
    model: ShapeModel, examples: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The parameters and misses of the examples that fit well, and the log E_area of all."""
    instances, _ = instantiate(model, sample_parameters(model, 1000, rng))
    shapes = silhouettes.describe_polygons(examples)
    chosen = cheapest(instances, shapes).instances
    parameters, poses = instances.parameters[chosen], instances.poses(chosen, shapes)
    misses = warps.refine(model, polygon_boundaries(examples), parameters, poses, 10)
    costs = silhouettes.area_costs(shapes, model.outlines(parameters, poses))
    # The worst fits are more often clumps or slips of the pen than shapes to learn.
    good = costs <= np.percentile(costs, 95, method="higher")
    smooth = ndimage.gaussian_filter1d(misses[good], 0.7, axis=1, mode="wrap")
    return parameters[good], smooth, np.log(costs)


def _settle(start: Array, examples: Array, rng: np.random.Generator) -> tuple[ShapeModel, float]:
    model = _default_model(start)
    # A slight lean decides which way round, and which side up, the examples are taken.
    model.center[2:4] = 0.5 * model.spread[2:4]
    for _ in range(_ROUNDS):
        parameters, misses, costs = _fit(model, examples, rng)
        center = parameters.mean(axis=0)
        outline = model.outline + misses.mean(axis=0)[:, None] * warps.normals(model.outline)
        model = _default_model(outline * np.exp(np.array([0.5, -0.5]) * center[0]))
        known = min(len(center), len(model.center))
        model.center[1:known] = center[1:known]
        squares = ((parameters - center) ** 2).sum(axis=0)[:known]
        default = model.spread[:known]
        squares += _DEFAULT_EXAMPLES * default**2
        # Fits shrink toward the prior, so without a floor each round would tighten it further.
        scatter = np.sqrt(squares / (len(parameters) + _DEFAULT_EXAMPLES))
        model.spread[:known] = np.maximum(1.15 * scatter, 0.6 * default)
    return model, float(costs.mean())


def _with_outline_modes(model: ShapeModel, examples: Array, rng: np.random.Generator) -> ShapeModel:
    """Add the principal components of what the warps leave unexplained, where that is much."""
    _, misses, _ = _fit(model, examples, rng)
    _, strengths, modes = np.linalg.svd(misses - misses.mean(axis=0), full_matrices=False)
    modes = modes * (strengths / np.sqrt(len(misses)))[:, None]
    moved = np.abs(modes).mean(axis=1) * cv2.arcLength(model.outline.astype(np.float32), True)
    modes = modes[moved > _LEAST_MODE][:_OUTLINE_MODES]
    return ShapeModel(
        model.outline,
        np.vstack([model.turns, np.zeros((len(modes), LINKS))]),
        np.vstack([model.moves, modes[..., None] * warps.normals(model.outline)]),
        np.append(model.center, np.zeros(len(modes))),
        np.append(model.spread, np.ones(len(modes))),
    )
