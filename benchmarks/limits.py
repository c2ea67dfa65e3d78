"""Hostile frames, in a process that is capped in memory and CPU time. Linux only.

    python benchmarks/limits.py [--quick]

Exit status 1 if a frame past a limit is taken, a cap is reached, or a part is named.
"""

import resource
import struct
import sys
import tempfile
import time
import zlib

import cv2
import numpy as np
import psutil

from shapestream.cli.demo.parts import parts
from shapestream.client import Contour, ContourBatch
from shapestream.engine.local import Local
from shapestream.engine.outlines.contours import MAX_CONTOURS, MAX_POINTS
from shapestream.engine.outlines.scene import MAX_BLOBS

MORE_BYTES, SECONDS_A_FRAME = 2 * 2**30, 20


def png(pixels):
    return cv2.imencode(".png", pixels.astype(np.uint8))[1].tobytes()


def png_that_claims(width, height):
    data = png(np.zeros((1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def frames(quick):
    """Each with a word of its refusal, or None if an answer will do as well."""
    random = np.random.default_rng(1)
    for width, height in [(1280, 720)] if quick else [(1280, 720), (4000, 3000), (8000, 8000)]:
        size, noise = f"{width}x{height}", random.integers(0, 256, (height, width), np.uint8)
        yield f"noise {size}", noise, None
        yield f"blotches {size}", png(255 * (cv2.GaussianBlur(noise, (0, 0), 5) > 128)), None
        for square in (1, 8, 40):
            x, y = (np.uint8(np.arange(count) // square % 2) for count in (width, height))
            yield f"checkerboard of {square} px, {size}", png(255 * (x ^ y[:, None])), None
    discs = np.zeros((1000, 1000), np.uint8)
    for x, y in np.ndindex(24, 24):
        cv2.circle(discs, (40 + 40 * x, 40 + 40 * y), 14, 255, -1)
    yield "576 discs", discs, None
    yield "a header of 64,008,000 pixels", png_that_claims(8001, 8000), "pixels"
    yield "a header of 4 gigapixels", png_that_claims(65_000, 65_000), "pixels"
    scribble = random.uniform(0, 1000, (MAX_POINTS + 1, 2))
    yield "a scribble of too many points", ContourBatch([Contour(scribble)]), "points"
    yield "a scribble", ContourBatch([Contour(scribble[: 10_000 if quick else -1])]), None
    triangles = [Contour(scribble[3 * k : 3 * k + 3]) for k in range(MAX_CONTOURS + 1)]
    yield "too many contours", ContourBatch(triangles), "contours"
    yield "crossing triangles", ContourBatch(triangles[1:]), None


def cap(kind, limit):
    resource.setrlimit(kind, (int(limit), resource.getrlimit(kind)[1]))


def main(quick):
    cv2.setNumThreads(1)
    failed = False
    with tempfile.TemporaryDirectory() as folder, Local(folder) as local:
        local.enroll(*parts().values())
        cap(resource.RLIMIT_AS, psutil.Process().memory_info().vms + MORE_BYTES)
        for name, frame, refusal in frames(quick):
            began = time.process_time()
            cap(resource.RLIMIT_CPU, began + SECONDS_A_FRAME)
            (result,) = local.stream([frame])
            named, error = [each.id for each in result.objects if each.id], result.error or ""
            wrong = named or "internal" in error or (refusal and refusal not in error)
            failed |= bool(wrong) or len(result.objects) > 2 * MAX_BLOBS
            outcome = error or f"{len(result.objects)} objects, named {named}"
            print(f"{name:36} {time.process_time() - began:5.2f} s  {outcome}", flush=True)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")
    return failed


if __name__ == "__main__":
    sys.exit(main("--quick" in sys.argv))
