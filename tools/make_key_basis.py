"""Print engine/patches/key_basis.txt, from the patches of random outlines.

The basis is part of the index format: change INDEX_VERSION with it.
"""

import numpy as np

from shapestream.engine.outlines.scene import scene_of
from shapestream.engine.patches.corners import corners, pairs, smooth
from shapestream.engine.patches.frames import patch_frames
from shapestream.engine.patches.polynomial import OFFSET, POWERS, fit_3l

LARGEST_SPREAD = 36  # key units; leaves three and a half deviations before a byte clips


def random_curves(rng):
    count = rng.integers(5, 24)
    angles, radii = np.sort(rng.uniform(0, 2 * np.pi, count)), rng.uniform(0.3, 1, count)
    scene = scene_of([[radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])]])
    rings, count = np.zeros(1, np.int32), len(scene.points)
    points = smooth(scene.points, scene.starts, rings, int(rng.integers(2, 8)))
    anchors = corners(points, scene.lengths, scene.starts, rings, 6, np.array([16]))
    limits = np.array([[0.1 * count, 0.6 * count, 40]])
    spans = pairs(anchors, scene.lengths, scene.starts, rings, limits)
    return patch_frames(points, scene.starts, spans, bool(rng.integers(2)))[0]


def main():
    rng = np.random.default_rng(0)
    curves = np.concatenate([random_curves(rng) for _ in range(400)])
    ribbon = np.concatenate([curves[:, :2] + c * curves[:, 2:] for c in (-OFFSET, 0, OFFSET)])
    points = ribbon.transpose(0, 2, 1).reshape(-1, 2)[::7].astype(float)
    values = (points[:, None] ** POWERS).prod(axis=-1)
    pim = values.T @ values / len(points)  # aᵀ pim b is the mean product of two polynomials
    coefficients = fit_3l(curves)
    rows, spreads = [], []
    # Over patches and their mirror images together, odd and even terms are orthogonal.
    for parity in (1, 0):
        terms = np.flatnonzero(POWERS[:, 0] % 2 == parity)
        root = np.linalg.cholesky(pim[np.ix_(terms, terms)]).T
        variances, axes = np.linalg.eigh(np.cov(root @ coefficients[:, terms].T))
        block = np.zeros((len(terms), len(POWERS)))
        block[:, terms] = axes.T[::-1] @ root
        rows.append(block)
        spreads.append(np.sqrt(variances[-1]))
    for row in np.concatenate(rows) * LARGEST_SPREAD / max(spreads):
        print(*(f"{value:.6g}" for value in row))


if __name__ == "__main__":
    main()
