"""Accuracy and speed of the deformable templates, on one core. Times are CPU times.

    python benchmarks/templates.py DATA [PART...]

DATA holds touching/, smears/ and sickle-cells/. The parts are the sets in touching/, "smears" and
"sickle-cells"; all run by default.
"""

import argparse
import csv
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from template_references import f1, simplex, split_blobs, tune_watershed

from shapestream.common.lessons import gather_examples
from shapestream.common.populations import Comparison
from shapestream.common.templates import Census, label_image
from shapestream.engine.readers import pictures
from shapestream.engine.templates import lessons, pipeline, populations, silhouettes, tree, weighing
from shapestream.engine.templates.appearance import one_thread, to_gray
from shapestream.engine.templates.contrast import standing_out
from shapestream.engine.templates.fitting import Fits, Fitter
from shapestream.engine.templates.grouping import DEFAULT_WEIGHTS, Weights
from shapestream.engine.templates.instances import instantiate
from shapestream.engine.templates.masks import read_labels
from shapestream.engine.templates.measuring import measure_groups
from shapestream.engine.templates.regions import oversegment
from shapestream.engine.templates.shape_learning import mask_outline, polygon_boundaries, resample

SETS = ("blood", "nuclei", "worms", "leaves")


class Unrefined(Fitter):
    def fit(self, boundaries, thorough=False):
        return super().fit(boundaries, 0, thorough)


class Shapeless(Fitter):
    def fit(self, boundaries, thorough=False):
        fits = super().fit(boundaries, 0, thorough)
        return Fits(*fits[:2], np.ones(len(fits.poses)), np.zeros(len(fits.poses)))


def timed(function, *args, **kwargs):
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def report(label, value):
    print(f"  {label:58}{value}", flush=True)


def files(folder):
    return {path.stem: path.read_bytes() for path in sorted(folder.iterdir())}


def touching(folder):
    train = gather_examples(folder / "train/images", folder / "train/masks")
    test = list(files(folder / "test/images").values())
    truths = [pictures.decode(mask) for mask in files(folder / "test/masks").values()]

    def score(template):
        runs = [timed(pipeline.detect, picture, [template]) for picture in test]
        milliseconds = 1e3 * np.median([seconds for _, seconds in runs])
        return f"F1 {f1(truths, [label_image(c) for c, _ in runs]):.3f}, {milliseconds:.0f} ms"

    pipeline.detect(test[0], [pipeline.learn("compiling", train[:1], steps=1)])
    template, seconds = timed(pipeline.learn, folder.name, train)
    report("learning", f"{seconds:.0f} s, {', '.join(template.parameter_names)}")
    report("learned with masks", score(template))
    unmasked = gather_examples(folder / "train/images", None)
    report("learned from pictures alone", score(pipeline.learn(folder.name, unmasked)))
    labelled = [lessons.Lesson(pictures.load(p.data), read_labels(m.data)) for p, m in train]
    masks = sorted(lessons.whole_masks(labelled), key=np.sum)
    outline = mask_outline(masks[len(masks) // 2])
    report("learned from one outline", score(pipeline.learn_outline(folder.name, outline)))
    test_pixels = [pictures.load(picture) for picture in test]
    contributions(template, labelled, test_pixels, truths)
    fitting(template.fitter, list(map(lessons.Lesson, test_pixels, truths)))
    scaling(template, test_pixels[0])


def contributions(template, labelled, test, truths):
    """F1 with one part taken away. Where costs change, their weights are learned again."""
    appearance, sizes = template.appearance, template.sizes
    all_maps = [appearance.maps(pixels) for pixels in test]

    def without(label, **changes):
        found = []
        for maps, pixels in zip(all_maps, test, strict=True):
            grouping, objects = pipeline.find_objects(maps, replace(template, **changes))
            gray = to_gray(pixels)
            specimens = measure_groups(template, grouping, objects, maps.foreground, gray, None)
            found.append(label_image(Census(tuple(specimens), gray.shape[::-1])))
        report(label, f"F1 {f1(truths, found):.3f}")

    merge, keep = template.weights
    without("no grouping", weights=Weights(0 * merge, keep))
    without("no debris test", weights=Weights(merge, np.eye(len(keep))[0]))
    without("default weights", weights=DEFAULT_WEIGHTS)
    rng = np.random.default_rng(0)
    trials = [
        (oversegment(appearance.working_maps(pixels), sizes.typical), labels)
        for pixels, labels, _ in lessons.variations(
            lessons.shrink(labelled, appearance.scale, rng), rng
        )
    ]
    for label, kind in (("no shape costs", Shapeless), ("no refinement", Unrefined)):
        fitter = kind(*template.fitter)
        without(label, fitter=fitter, weights=weighing.learn_weights(trials, fitter, sizes))

    def learned(pixels):
        return cv2.resize(appearance.maps(pixels).foreground, pixels.shape[1::-1]) > 0

    for label, foreground in (("contrast", lambda p: standing_out(p) > 1), ("learned", learned)):
        some = labelled[::2]
        choice = tune_watershed([foreground(s.pixels) for s in some], [s.labels for s in some])
        found = [split_blobs(foreground(pixels), *choice) for pixels in test]
        report(f"tuned watershed, {label} foreground", f"F1 {f1(truths, found):.3f}")


def fitting(fitter, labelled):
    """Mean cost and time of a fit to the true outlines of test objects."""
    model, index, instances = fitter
    masks = lessons.whole_masks(labelled)
    masks = masks[:: 1 + len(masks) // 500]
    boundaries = polygon_boundaries(np.array([resample(mask_outline(m), 128) for m in masks]))

    def describe():
        return silhouettes.describe(boundaries.segments, boundaries.starts)

    def row(label, costs_of):
        costs, seconds = min((timed(costs_of) for _ in range(3)), key=lambda run: run[1])
        report(label, f"cost {costs.mean():.4f}, {1e6 * seconds / len(masks):.0f} us")

    regions = describe()
    keys = regions.moments @ index.projection
    nearest = np.linalg.norm(keys[:, None] - index.keys, axis=2).argmin(axis=1)
    report("cophenetic correlation", f"{index.cophenetic:.2f}")
    row("brute force", lambda: tree.cheapest(instances, describe()).costs)
    row("tree, thorough", lambda: tree.search_thoroughly(index, instances, describe()).costs)
    chosen, best = (
        tree.search_thoroughly(index, instances, regions),
        tree.cheapest(instances, regions),
    )
    report(
        "  the very instance that brute force takes",
        f"{np.mean(chosen.instances == best.instances):.1%}",
    )
    untrained = index._replace(output=0 * index.output)
    for label, searched, leaves, length in (
        ("tree", index, tree.LEAVES, tree.SHORTLIST),
        ("tree, one leaf and one neighbor subset", index, 1, tree.SHORTLIST),
        ("tree, no leaf networks", untrained, tree.LEAVES, tree.SHORTLIST),
    ):
        settings = searched, leaves, length
        row(label, lambda s=settings: tree.search(s[0], instances, describe(), *s[1:]).costs)
        lists = tree.shortlists(searched, instances, regions, leaves, length)
        report(
            "  nearest key among those compared",
            f"{(lists == nearest[:, None]).any(axis=1).mean():.1%}",
        )
    row("tree and refinement", lambda: fitter.fit(boundaries).costs)

    # The simplex starts from the mean shape, laid on the region by its moments.
    frame = instantiate(model, model.center[None])[1].frames[0]
    mirrored = np.linalg.det(frame[:, :2]) < 0
    radius = np.hypot(*frame[:, 0])
    start = np.array([np.log(radius), np.arctan2(*frame[::-1, 0]), *frame[:, 2], *model.center])
    steps = np.array([0.1, 0.2, 0.1 * radius, 0.1 * radius, *model.spread])

    def downhill(budget):
        bitmaps = np.ascontiguousarray(describe().bitmaps[:, :: -1 if mirrored else 1])
        return np.array([simplex(tuple(model), each, start, steps, budget) for each in bitmaps])

    for budget in (100, 125, 150, 200, 300, 5000):
        row(f"simplex, at most {budget} evaluations", lambda budget=budget: downhill(budget))


def scaling(template, pixels):
    for megapixels in (5, 20):
        repeats = round((megapixels * 1e6 / pixels[..., 0].size) ** 0.5)
        mosaic = np.tile(pixels, (repeats, repeats, 1))
        census, seconds = timed(pipeline.detect, mosaic, [template])
        tracemalloc.start()
        pipeline.detect(mosaic, [template])
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        label = f"{mosaic[..., 0].size / 1e6:.1f} megapixels, {len(census.objects)} objects"
        report(label, f"{seconds:.1f} s, {peak:.0f} MB")
    noise = np.random.default_rng(0).integers(256, size=(1000, 1000, 3), dtype=np.uint8)
    census, seconds = timed(pipeline.detect, noise, [template])
    report(f"a megapixel of noise, {len(census.objects)} objects", f"{seconds:.2f} s")


def column(path, key, value):
    with path.open(newline="") as file:
        return {row[key]: row[value] for row in csv.DictReader(file)}


def smears(folder):
    """Leave-one-out precision at 5, as a mean over the classes."""
    images, classes = (
        files(folder / "images"),
        column(folder / "index.csv", "image", "dominant_class"),
    )
    template, seconds = timed(pipeline.learn, "smears", gather_examples(images, None))
    report("learning without masks", f"{seconds:.0f} s")
    tables = {
        n: populations.tabulate(pipeline.detect(p, [template]).objects) for n, p in images.items()
    }

    def precision(**options):
        hits = {kind: [] for kind in sorted(set(classes.values()), key=int)}
        for name, table in tables.items():
            others = {other: tables[other] for other in tables if other != name}
            best = populations.rank(table, others, template.parameter_names, Comparison(**options))[
                2
            ]
            hits[classes[name]].append(np.mean([classes[m.name] == classes[name] for m in best]))
        # The default parameters were chosen on each class's first, third, ... pictures.
        whole, rest = (
            np.mean([np.mean(each[part]) for each in hits.values()])
            for part in (np.s_[:], np.s_[1::2])
        )
        by_class = " ".join(f"{kind}:{np.mean(each):.2f}" for kind, each in hits.items())
        return f"precision at 5: {whole:.3f}, held-out queries {rest:.3f}; {by_class}"

    for metric in populations.METRICS:
        report(metric, precision(metric=metric))
    report("stretch, shear and bend alone", precision(parameters=("stretch", "shear", "bend")))


def sickle_cells(folder):
    """Leave-one-out vote of the 5 nearest cells. The template never sees a class."""
    images, masks = files(folder / "images"), files(folder / "masks")
    classes = column(folder / "labels.csv", "id", "class")
    kinds = np.unique([classes[name] for name in masks], return_inverse=True)[1]
    template = pipeline.learn("cells", gather_examples(images, masks))
    for label, censuses in (
        ("fitted to the masks", [pipeline.measure(mask, template) for mask in masks.values()]),
        ("detected in the pictures", [pipeline.detect(p, [template]) for p in images.values()]),
    ):
        rows = np.zeros((len(kinds), len(template.parameter_names)))
        for row, census in zip(rows, censuses, strict=True):
            if census.objects:
                row[:] = list(max(census.objects, key=lambda each: each.area).parameters.values())
        rows /= template.fitter.model.spread
        gaps = np.linalg.norm(rows[:, None] - rows, axis=2) + np.diag(np.full(len(rows), np.inf))
        votes = [np.bincount(near).argmax() for near in kinds[np.argsort(gaps)[:, :5]]]
        report(label, f"{np.mean(votes == kinds):.1%} right")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=[*SETS, "smears", "sickle-cells"])
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with one_thread():
        for part in arguments.parts:
            print(part)
            if part == "smears":
                smears(arguments.data / part)
            elif part == "sickle-cells":
                sickle_cells(arguments.data / part)
            else:
                touching(arguments.data / "touching" / part)


if __name__ == "__main__":
    main()
