"""One of OpenCV's matchers on a folder of scenes. peers.py runs it where opencv-contrib is.

    python opencv_peers.py METHOD TOOLS CATALOG SCENES FRAMES

Prints a JSON line a frame, and its CPU time a frame on standard error. Each is
told that a frame holds one object, and its set-up is not timed.
"""

import json
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import cv2
import numpy as np

method, tools, folder, scenes, count = sys.argv[1:]
sys.path.append(tools)
from make_scenes import catalogue, coverage, outline, rotation, silhouette  # noqa: E402

LENGTHS = np.geomspace(160, 400, 14)  # the scenes' range, in steps of 7%
ANGLES = np.radians(np.arange(0, 360, 5))


def contour(path):
    _, mask = cv2.threshold(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), 0, 255, cv2.THRESH_OTSU)
    return outline(255 - mask if mask[0].mean() > 127 else mask)


def template(mask, length):
    middle, radius = cv2.minEnclosingCircle(outline(mask))
    scale, side = length / (2 * radius), int(length) + 16
    matrix = np.column_stack([scale * np.eye(2), side / 2 - scale * np.array(middle)])
    return (255 * coverage(mask, matrix, (side, side))).astype(np.uint8)


def match_shapes(masks):
    """The measure of cv2.matchShapes, with the catalog's Hu moments worked out beforehand."""

    def key(ring):
        hu = cv2.HuMoments(cv2.moments(ring)).ravel()
        return np.where(np.abs(hu) > 1e-5, np.sign(hu) * np.log10(np.abs(hu) + 1e-30), np.nan)

    ids, keys = list(masks), np.array([key(outline(mask)) for mask in masks.values()])
    return lambda path: {"id": ids[np.nansum(np.abs(keys - key(contour(path))), axis=1).argmin()]}


def shape_context(masks):
    """Outlines are first laid along their long axes, as its own rotation invariance is poor."""

    def sampled(ring):
        points = ring[np.linspace(0, len(ring), 60, endpoint=False).astype(int)] - ring.mean(axis=0)
        x, y = np.linalg.svd(points, full_matrices=False)[2][0]
        points = points @ rotation(np.arctan2(y, x)) * 100 / points.std()
        return points[:, None].astype(np.float32)

    matcher = cv2.createShapeContextDistanceExtractor(iterations=2)
    rings = {id: sampled(outline(mask)) for id, mask in masks.items()}

    def match(path):
        seen = sampled(contour(path))
        pairs = product(rings, (1, -1))
        return {
            "id": min(pairs, key=lambda p: matcher.computeDistance(p[1] * seen, rings[p[0]]))[0]
        }

    return match


def hough(masks):
    """Guil's, which alone covers turn and scale. At a third of the size, or it takes minutes."""
    matchers = {}
    for id, mask in masks.items():
        matcher = cv2.createGeneralizedHoughGuil()
        matcher.setAngleStep(3)
        matcher.setMinScale(0.6)
        matcher.setMaxScale(1.6)
        matcher.setScaleStep(0.05)
        matcher.setDp(2)
        picture = template(mask, 255 / 3)
        matcher.setTemplate(picture)
        # Its thresholds count votes, so each shape gets the highest that still find it when turned.
        turn = cv2.getRotationMatrix2D((len(picture) / 2,) * 2, 37, 0.8)
        turned, threshold, votes = cv2.warpAffine(picture, turn, picture.shape), 5000, None
        while votes is None and threshold > 10:
            votes = matcher.detect(turned)[1] if threshold < 5000 else None
            threshold //= 4 if votes is not None else 1.3
            matcher.setAngleThresh(int(threshold))
            matcher.setScaleThresh(int(threshold / 8) + 1)
            matcher.setPosThresh(int(threshold / 80) + 1)
        matchers[id] = matcher, threshold if votes is None else votes[0, :, 0].max()

    def match(path):
        gray = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        gray = cv2.resize(gray, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
        gray = cv2.normalize(gray, None, 0, 255, cv2.NORM_MINMAX)
        gray = 255 - gray if gray[0].mean() > 127 else gray
        shares = {None: 0}
        for id, (matcher, own_votes) in matchers.items():
            votes = matcher.detect(gray)[1]
            shares[id] = 0 if votes is None else votes[0, :, 0].max() / own_votes
        return {"id": max(shares, key=shares.get)}

    return match


def linemod(masks):
    """Its templates are worked out from each outline: learning 70,000 pictures takes minutes."""

    def pyramid(points, normals):
        points = points - points.min(axis=0)
        labels = np.rint(np.arctan2(normals[:, 1], normals[:, 0]) * 8 / np.pi).astype(int) % 8
        for level in (0, 1):
            spots = np.rint(points / 2**level).astype(int)
            width, height = spots.max(axis=0).tolist()
            features = np.column_stack([spots, labels])[:: 2**level].tolist()
            yield {"width": width, "height": height, "pyramid_level": level, "features": features}

    detector = cv2.linemod.getDefaultLINE()
    for id, mask in masks.items():
        ring = outline(mask)
        places, reach = (
            np.linspace(0, len(ring), 62, endpoint=False).astype(int),
            len(ring) // 200 + 2,
        )
        normals = (ring[(places + reach) % len(ring)] - ring[places - reach]) @ rotation(np.pi / 2)
        points = ring[places] / (2 * cv2.minEnclosingCircle(ring)[1])
        pyramids = [
            {"template_id": number, "templates": [*pyramid(length * points @ turn, normals @ turn)]}
            for number, (length, turn) in enumerate(product(LENGTHS, map(rotation, ANGLES)))
        ]
        saved = {"class_id": id, "modalities": ["ColorGradient"], "pyramid_levels": 2}
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, f"{id}.json").write_text(
                json.dumps(saved | {"template_pyramids": pyramids})
            )
            detector.readClasses([id], f"{scratch}/%s.json")

    def match(path):
        matches, _ = detector.match([cv2.imread(str(path))], 80)
        return {"id": matches[0].class_id if matches else None}

    return match


cv2.setNumThreads(1)
build = {each.__name__: each for each in (match_shapes, shape_context, hough, linemod)}[method]
match = build({id: silhouette(path) for id, path in catalogue(folder).items()})
frames = sorted(Path(scenes).glob("*.jpg"))[: int(count)]
start = time.thread_time()
for frame in frames:
    print(json.dumps({"source": frame.name, "objects": [match(frame)]}))
print(1000 * (time.thread_time() - start) / len(frames), file=sys.stderr)
