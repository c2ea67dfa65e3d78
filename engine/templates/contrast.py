"""Objects by contrast alone, for when no appearance has been learned."""

from itertools import product

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.engine.templates.appearance import Maps, network_inputs, rescale

_TRIAL_SIDE = 800  # pixels; the kind of background is chosen at this size
_BACKGROUND_SIDE = 160
_WINDOWS = (1 / 8, 1 / 3, 2)  # of the picture's side; objects are narrower than the right one
_HALF_WIDTH = 12.0  # working pixels


def standing_out(pixels: Array) -> Array:
    """How far each pixel stands out from the background: above 1 is an object.

    Tries dark and bright objects on several estimates of the background, and takes the one whose
    outlines run along the picture's edges.
    """
    trial = rescale(pixels, min(1, _TRIAL_SIDE / max(pixels.shape)))
    smooth = [_smooth(plane) for plane in cv2.split(trial)]
    slopes = [cv2.magnitude(*(cv2.Sobel(p, cv2.CV_32F, d, 1 - d) for d in (0, 1))) for p in smooth]
    channel = int(np.argmax([np.square(slope).mean() for slope in slopes]))
    on_edge = slopes[channel] - 0.7 * _otsu(slopes[channel])

    def support(choice: tuple[int, float]) -> float:
        mask = (_lift(smooth[channel], *choice) > 1).view(np.uint8)
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        points = np.vstack([np.zeros((0, 1, 2), int), *outlines])[:, 0]
        return float(on_edge[points[:, 1], points[:, 0]].sum())

    choice = max(product((1, -1), _WINDOWS), key=support)
    lifted = _lift(_smooth(pixels[..., channel]), *choice)
    _fill_pale_centers(lifted)
    return lifted


def contrast_maps(pixels: Array) -> Maps:
    """The maps that a network would give, with distance from the background as depth."""
    lifted = standing_out(pixels)
    distance = cv2.distanceTransform((lifted > 1).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    half_width = float(np.percentile(distance[distance > 0], 95)) if distance.any() else 1.0
    half_width = min(half_width, max(pixels.shape))  # infinite if there is no background
    scale = min(1.0, _HALF_WIDTH / half_width)
    depth = cv2.GaussianBlur(rescale(distance, scale) / (1.3 * half_width), (0, 0), 1)
    color = network_inputs(rescale(pixels, scale), colored=True, least_range=8)[..., :3]
    foreground = 8 * (rescale(lifted, scale) - 1)
    return Maps(foreground, np.tanh(depth), np.zeros_like(depth), color)


def _smooth(plane: Array) -> Array:
    return cv2.GaussianBlur(plane.astype(np.float32), (5, 5), 1)


def _lift(plane: Array, sign: int, window: float) -> Array:
    """A top-hat transform, in units of its threshold."""
    plane = sign * plane
    small = rescale(plane, min(1, _BACKGROUND_SIDE / max(plane.shape)))
    side = int(window * max(small.shape)) | 1
    floor = cv2.morphologyEx(small, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    lifted = plane - cv2.resize(floor, plane.shape[::-1])
    step = 1 + max(plane.shape) // _TRIAL_SIDE
    sample = lifted[::step, ::step]
    threshold = _otsu(sample)
    below = sample[sample <= threshold]
    base = float(np.median(below))
    # Otsu splits even pure noise in two, so the threshold must also clear the background's grain.
    grain = float(np.median(np.abs(below - base))) * 1.48
    return (lifted - base) / max(threshold - base, 4 * grain, 2.0)


def _otsu(values: Array) -> float:
    """Otsu's threshold, with the brightest few clipped so that dirt cannot claim a class."""
    low, high = float(values.min()), float(np.percentile(values[::2, ::2], 99.5))
    if high - low < 0.1 * (float(values.max()) - low):  # the few are all that there is
        high = float(values.max())
    unit = max(high - low, 1e-6) / 255
    steps = cv2.convertScaleAbs(values, alpha=1 / unit, beta=-low / unit)
    level = cv2.threshold(steps, 0, 1, cv2.THRESH_OTSU)[0]
    # Otsu gives the first of equally good levels; halfway between the classes is the middle one.
    classes = [part.mean() for part in (steps[steps <= level], steps[steps > level]) if part.size]
    return low + unit * (float(np.mean(classes)) + 0.5)


def _fill_pale_centers(lifted: Array) -> None:
    """Fill holes that are convex. A gap enclosed by touching objects has hollow sides."""
    rings, links = cv2.findContours(
        (lifted > 1).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    for ring, link in zip(rings, links[0] if rings else (), strict=True):
        if link[3] >= 0 and cv2.contourArea(ring) > 0.82 * cv2.contourArea(cv2.convexHull(ring)):
            cv2.drawContours(lifted, [ring], 0, 2.0, cv2.FILLED)
