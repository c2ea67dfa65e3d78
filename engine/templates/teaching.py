"""Trains the appearance network on crops of labelled pictures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.engine.templates import appearance, network
from shapestream.engine.templates.appearance import Appearance
from shapestream.engine.templates.lessons import UNKNOWN, Lesson, crowd, object_masks, rim_distance

_CROP, _BATCH, _RATE = 64, 4, 0.03
_ZOOM, _GAIN, _TINT, _GRAIN = 0.45, 0.25, 0.12, 0.25  # how much crops vary
_GRAINY = np.array([1, 0, 0, 1.5], np.float32)  # each input's share of the grain


class Teacher:
    """Takes lessons that are already at the working `scale`."""

    def __init__(self, lessons: Sequence[Lesson], scale: float, rng: np.random.Generator) -> None:
        colored = any(np.ptp(each.pixels[::4, ::4], axis=2).mean() > 2 for each in lessons)
        ranges = [appearance.levels(appearance.to_gray(each.pixels))[1] for each in lessons]
        least_range = max(8.0, 0.5 * min(ranges))
        self._sheets, self._rng, reliefs = [], rng, []
        for lesson in lessons:
            for pixels, labels, _ in (lesson, crowd(lesson, rng)):
                inputs = appearance.network_inputs(pixels, colored, least_range)
                self._sheets.append(_Sheet(inputs, labels, rng))
            relief = appearance.relief(self._sheets[-2].inputs)
            reliefs += [np.median(relief[box][mask]) for box, mask in object_masks(lesson.labels)]
        layers = network.initial_layers(appearance.INPUTS, appearance.OUTPUTS, rng)
        least_relief = 0.5 * float(np.percentile(reliefs, 1))
        self.appearance = Appearance(tuple(layers), scale, colored, least_range, least_relief)

    def train(self, steps: int) -> Iterator[float]:
        """Improve the appearance's layers in place, and now and then give the share done."""
        layers, rng = self.appearance.layers, self._rng
        optimizer = network.Muon(layers)
        for step in range(steps):
            if step % 50 == 0:
                yield step / steps
            picked = rng.integers(len(self._sheets), size=_BATCH)
            crops = [self._sheets[i].crop(self.appearance.colored, rng) for i in picked]
            inputs, targets, weights = (np.stack(part) for part in zip(*crops, strict=True))
            tape: list[Array] = []
            slope = (appearance.sigmoid(network.forward(layers, inputs, tape)) - targets) * weights
            rate = _RATE * min(1, (step + 1) / 20, 1.4 * (1 - step / steps))
            optimizer.step(network.backward(layers, tape, slope), rate)


def check_agreement(learned: Appearance, lessons: Sequence[Lesson]) -> None:
    """Refuse a mask that marks other places than the rest have taught: it is another picture's."""
    counts: dict[str, Array] = defaultdict(lambda: np.zeros(2))
    for pixels, labels, name in lessons:
        seen, marked = learned.working_maps(pixels).foreground > 0, labels > 0
        counts[name] += np.count_nonzero(seen & marked), np.count_nonzero(marked)
    found = {name: both / marked for name, (both, marked) in counts.items()}
    worst = min(found, key=found.__getitem__)
    if np.median(list(found.values())) > 0.7 and found[worst] < 0.3:
        raise BadInput(f"{worst}: the mask does not line up with the objects in its picture")


class _Sheet:
    """A picture's inputs and targets, from which crops are cut."""

    def __init__(self, inputs: Array, labels: Array, rng: np.random.Generator) -> None:
        depth, spots = np.zeros(labels.shape, np.float32), []
        weight = (labels != UNKNOWN).astype(np.float32)
        for box, mask in object_masks(labels):
            distance = rim_distance(mask)
            depth[box][mask] = distance[mask] / distance.max()
            spots.append(rng.choice(np.argwhere(mask), 8) + [side.start for side in box])
        near = np.ones((3, 3), np.uint8)
        objects = np.maximum(labels, 0).astype(np.float32)
        highest = cv2.dilate(objects, near)
        rim = highest != cv2.erode(objects, near)
        touching = highest > cv2.erode(np.where(labels > 0, objects, np.float32(np.inf)), near)
        contact = cv2.dilate(
            touching.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        )
        self.inputs = inputs
        self.targets = np.dstack([labels > 0, depth, contact, rim]).astype(np.float32)
        self.weight = weight * (1 + 2 * contact)
        anywhere = rng.integers(labels.shape, size=(64, 2))
        contacts = np.argwhere(contact)
        inside = np.concatenate(spots) if spots else anywhere
        self.spots = anywhere, inside, contacts if len(contacts) else inside

    def crop(self, colored: bool, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Inputs, targets and weights, turned, zoomed and lit at random."""
        spots = self.spots[rng.choice(3, p=(0.15, 0.5, 0.35))]
        center = spots[rng.integers(len(spots))][::-1] + rng.uniform(-12, 12, 2)
        angle = rng.uniform(0, 2 * np.pi)
        zoom = np.exp(rng.uniform(-_ZOOM, _ZOOM) + rng.uniform(-0.1, 0.1, 2))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn *= zoom * (1, rng.choice((-1, 1)))
        matrix = np.column_stack([turn, center - turn.sum(axis=1) * _CROP / 2])

        def cut(image: Array, border: int) -> Array:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(image, matrix, (_CROP, _CROP), flags=flags, borderMode=border)

        used = np.array([1, colored, colored, 1], np.float32)
        gain = np.exp(rng.normal(0, _GAIN) + rng.normal(0, 0.15, 4)).astype(np.float32)
        shift = rng.normal(0, (0.15, _TINT, _TINT, 0)).astype(np.float32)
        inputs = cut(self.inputs, cv2.BORDER_REPLICATE) * gain + shift * used
        if rng.random() < 0.2:
            inputs = cv2.GaussianBlur(inputs, (0, 0), rng.uniform(0.5, 1.2))
        if rng.random() < 0.4:
            noise = rng.standard_normal((_CROP, _CROP, 1), np.float32) * _GRAINY
            grain = cv2.GaussianBlur(noise, (3, 3), rng.uniform(0.2, 0.8))
            inputs += grain * rng.uniform(0, _GRAIN)
        return (
            inputs,
            cut(self.targets, cv2.BORDER_REPLICATE),
            cut(self.weight, cv2.BORDER_CONSTANT)[..., None] * np.array([1, 2, 1, 0.5], np.float32),
        )
