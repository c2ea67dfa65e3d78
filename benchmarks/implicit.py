"""Time 3L fits beside plain NumPy: the same three level sets, a monomial matrix and `lstsq`.

    python benchmarks/implicit.py

Both start from the points of a curve, and find its normals. Times are CPU time, on one thread.
"""

import time
import timeit

import numpy as np
from threadpoolctl import threadpool_limits

from shapestream.common.inputs import Contour
from shapestream.engine.implicit.equations import OFFSET
from shapestream.engine.implicit.fitting import fit


def numpy_fit(points, degree):
    points = points - points.mean(axis=0)
    points /= np.sqrt(np.square(points).sum(axis=1).mean())
    normals = (np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0))[:, ::-1] * (1, -1)
    normals *= OFFSET / np.linalg.norm(normals, axis=1, keepdims=True)
    x, y = np.concatenate([points - normals, points, points + normals]).T
    xs, ys = (np.polynomial.polynomial.polyvander(axis, degree).T for axis in (x, y))
    design = np.array([xs[i] * ys[j] for i in range(degree + 1) for j in range(degree + 1 - i)])
    return np.linalg.lstsq(design.T, np.repeat([-OFFSET, 0, OFFSET], len(points)))[0]


def milliseconds(function, *args):
    timer = timeit.Timer(lambda: function(*args), timer=time.process_time)
    function(*args)
    calls = int(0.03 / max(timer.timeit(1), 1e-5)) + 1
    return 1000 * min(timer.repeat(5 if calls > 1 else 1, calls)) / calls


def main():
    print("| Degree | Points | Ours, ms | NumPy, ms | Ratio |\n|---|---|---|---|---|")
    for degree in (4, 8, 18):
        for count in (200, 1000, 10_000, 100_000):
            angles = np.arange(count) * 2 * np.pi / count
            radii = 100 + 25 * np.cos(3 * angles) + 10 * np.sin(5 * angles)
            points = np.column_stack([1.4 * radii * np.cos(angles), radii * np.sin(angles)])
            ours = milliseconds(fit, Contour(points), degree)
            plain = milliseconds(numpy_fit, points, degree)
            print(f"| {degree} | {count:,} | {ours:.3g} | {plain:.4g} | {plain / ours:.1f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
