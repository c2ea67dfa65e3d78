"""A rendered 720p belt of catalog parts: its count from a video, and its latency when live."""

import time
from collections import Counter

import av
import cv2
import numpy as np
import support
from harness import Server
from support import show, timed

from shapestream.cli.demo.scene import photograph, placement
from shapestream.client import Client
from shapestream.client.sources import Capture, Source
from shapestream.engine.local import Local

SIZE, FPS = (1280, 720), 30
SPEED, PITCH = 16, 230  # pixels a frame, and from one part to the next: about six are in view


def belt(shapes, rng):
    """Frames in which each shape enters, crosses and leaves, in one of two lanes."""
    poses = []
    for place, shape in enumerate(shapes):
        scale = rng.uniform(150, 240) / np.hypot(*np.ptp(shape.outline, axis=0))
        pose = placement(-150 - PITCH * place, 200 + 320 * (place % 2), rng.uniform(0, 360), scale)
        pose[:, 2] -= pose[:, :2] @ shape.outline.mean(axis=0)
        poses.append(pose)
    for travel in range(0, SIZE[0] + PITCH * len(shapes) + 150, SPEED):
        moved = (pose + np.array([[0, 0, travel], [0, 0, 0]]) for pose in poses)
        yield photograph(zip(shapes, moved, strict=True), SIZE, travel)


def record(frames, path):
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", FPS, options={"crf": "20", "preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        video.mux(stream.encode())


class Camera:
    """Gives the newest of some frames by the clock, as a live `Source` does."""

    live = moving = True

    def __init__(self, frames, fps):
        self.frames, self.fps = frames, fps

    def __iter__(self):
        self.start, index, given = time.perf_counter(), -1, 0
        while (index := max(index + 1, int(self.age(0) * self.fps))) < len(self.frames):
            time.sleep(max(-self.age(index), 0))
            yield Capture("camera", index, self.frames[index], dropped=index - given)
            given += 1

    def age(self, index):
        return time.perf_counter() - self.start - index / self.fps


def live(client, label, frames, fps):
    camera = Camera(frames, fps)
    answers = [(camera.age(c.index), result.dropped) for c, result in client.stream_pairs(camera)]
    latency = 1000 * np.array(answers)[:, 0]
    return {
        "frames": label,
        "fps": round(fps),
        "dropped": f"{answers[-1][1]} of {len(frames)}",
        "median ms": np.median(latency),
        "p99 ms": np.quantile(latency, 0.99),
        "worst ms": latency.max(),
    }


def main():
    args = support.arguments(__doc__, parts=40)
    rng = np.random.default_rng(args.seed)
    with support.scratch() as folder:
        with Local(folder / "data") as local:
            ids = rng.choice(local.enroll(args.shared / "data/mpeg7"), args.parts).tolist()
            record(belt([local.get(id) for id in ids], rng), folder / "belt.mp4")
            with Source(folder / "belt.mp4") as source:
                results, took = timed(list, local.stream(source))
        counted = [found for result in results for found in result.objects if found.counted]
        missing = Counter(ids)
        for found in counted:  # of shapes with one outline, any is right
            missing[next((id for id in (found.id, *found.alike) if missing[id] > 0), found.id)] -= 1
        row = {
            "parts": len(ids),
            "counted": len(counted),
            "missed": [*+missing],
            "false": [*-missing],
        }
        show("Video file", [row | {"ms a frame": took / len(results)}])

        with Source(folder / "belt.mp4") as source:
            raw = [capture.picture for capture in source]
        jpeg = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in raw]
        with Server(folder / "data") as server, Client(server.address) as client:
            _, took = timed(list, client.stream(jpeg, track=True))
            flood = 5 * 1000 * len(jpeg) / took
            rows = [live(client, "JPEG", jpeg, FPS), live(client, "raw", raw, FPS)]
            show("Live, through a server", [*rows, live(client, "JPEG", jpeg * 5, flood)])


if __name__ == "__main__":
    main()
