"""What the drawing readers share: curves as polylines, and the limits on a drawing's size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput

FLATNESS = 2e-5
"""How far a polyline may stray from its curve, as a share of the curve's size."""
MAX_NESTING = 32
MAX_ELEMENTS = 200_000
MAX_POINTS = 5_000_000

_ARC_STEP = 4 * math.sqrt(FLATNESS)  # the sagitta is r step² / 8, and the size 2 r


@dataclass(frozen=True)
class Linework:
    """All that a drawing shows, as (n, 2) polylines in its own coordinates."""

    strokes: list[Array]
    mm_per_unit: float | None
    layers: list[str]
    """The layers that the strokes came from."""


class Budget:
    """Counts what a drawing expands to, and refuses it as soon as that passes a limit."""

    def __init__(self) -> None:
        self._elements = self._points = 0

    def spend(self, elements: int = 0, points: int = 0) -> None:
        self._elements += elements
        self._points += points
        if self._elements > MAX_ELEMENTS:
            raise BadInput(f"the drawing expands to more than {MAX_ELEMENTS:,} elements")
        if self._points > MAX_POINTS:
            raise BadInput(f"the drawing expands to more than {MAX_POINTS:,} points")


def check_layers(wanted: Iterable[str], present: Iterable[str]) -> None:
    """Refuse a layer that the drawing lacks. Case does not matter."""
    names = sorted(set(present))
    known = {name.casefold() for name in names}
    for layer in wanted:
        if layer.casefold() not in known:
            raise BadInput(f"the drawing has no layer {layer!r}; its layers: {listed(names)}")


def listed(names: list[str]) -> str:
    """Names from a file, fit for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:20])
    return f"{shown}, ..." if len(names) > 20 else shown or "none"


def arc_steps(sweep: float) -> Array:
    """Fractions from 0 to 1 at which to sample an arc of `sweep` radians."""
    return np.linspace(0, 1, max(2, math.ceil(min(abs(sweep), math.tau) / _ARC_STEP)) + 1)


def ellipse(center: Array, major: Array, minor: Array, start: float, sweep: float) -> Array:
    """Points of center + major cos t + minor sin t, in any dimension."""
    angles = (start + sweep * arc_steps(sweep))[:, None]
    points = center + major * np.cos(angles) + minor * np.sin(angles)
    if sweep == math.tau:
        points[-1] = points[0]
    return points


def bezier(controls: Array) -> Array:
    """Points of a Bézier curve, as many as Wang's bound on the flattening error asks for."""
    degree = len(controls) - 1
    bend = np.linalg.norm(np.diff(controls, 2, axis=0), axis=1).max()
    size = np.linalg.norm(np.ptp(controls, axis=0)) or 1
    count = max(1, math.ceil(math.sqrt(degree * (degree - 1) * bend / (8 * FLATNESS * size))))
    t, k = np.linspace(0, 1, count + 1)[:, None], np.arange(degree + 1)
    return [math.comb(degree, i) for i in k] * t**k * (1 - t) ** (degree - k) @ controls
