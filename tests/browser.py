"""Real Chromium, with a fake camera that plays a drawn video."""

import shutil
from contextlib import contextmanager

import cv2
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


def flags(video):
    """`video` is a file from `write_y4m`. The camera plays it in a loop."""
    return [
        *_OFFLINE,
        "--disable-gpu",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={video}",
    ]


@contextmanager
def chromium(video):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags(video))


def write_y4m(path, frames):
    """BGR frames, as a video of 30 a second."""
    with path.open("wb") as file:
        for number, pixels in enumerate(frames):
            if not number:
                height, width = pixels.shape[:2]
                file.write(f"YUV4MPEG2 W{width} H{height} F30:1 Ip A1:1 C420jpeg\n".encode())
            file.write(b"FRAME\n" + cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420).tobytes())
    return path
