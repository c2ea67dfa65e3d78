"""The page in headless Chromium, whose fake camera plays a drawn 720p video at 30 frames a second.

python benchmarks/page.py live             first visit, frame rate and latency, beside gRPC
python benchmarks/page.py catalog 1000000  paging and search in a catalog of that many shapes
python benchmarks/page.py picture FILE     the screenshot at the top of the README
"""

import asyncio
import base64
import io
import json
import math
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median, quantiles

import aiohttp
import cv2
import numpy as np
import psutil
from PIL import Image

from shapestream.cli.demo.command import _BELT
from shapestream.cli.demo.parts import parts, stranger
from shapestream.cli.demo.scene import photograph, placement
from shapestream.client import Client
from shapestream.common.shapes import Shape
from shapestream.engine.catalog.store import Row
from shapestream.engine.service.service import Service
from shapestream.engine.workers import LocalWorkers

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import CHROMIUM, flags, write_y4m
from harness import Server, page_of, wait_until

SECONDS, LOOP = 10, 40
SCENES = {"one part": ["bracket"], "eight parts": list(_BELT)}
HELPERS = """
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const find = async (query) => document.querySelector(query) ?? (await sleep(20), find(query));
(await find(".screen .primary")).click();
"""
TEACH = """
(await find(".card.unknown:has(.action:not(:empty))")).click();
(await find(".teach input")).value = "bracket";
(await find(".teach button")).click();
await find(".card:not(.unknown)");
return performance.now() / 1000;
"""
RECORD = f"""
const latencies = [];
new PerformanceObserver((list) => latencies.push(...list.getEntries().map((e) => e.duration)))
    .observe({{ type: "measure" }});
await new Promise((resolve) => setTimeout(resolve, {1000 * SECONDS}));
return latencies;
"""


def belt(names):
    """The demo's parts, swaying so that the video loops smoothly."""
    shapes = parts() | {"stranger": stranger()}

    def frame(number):
        sway = 30 * math.sin(number * math.tau / LOOP)
        placed = [(shapes[n], placement(_BELT[n][0] + sway, *_BELT[n][1:])) for n in names]
        return photograph(placed, (1280, 720), number)

    return [frame(number) for number in range(LOOP)]


class Tab:
    """Speaks to Chromium directly. Playwright would have it copy out every frame that it sends."""

    def __init__(self, address):
        self._loop = asyncio.Runner()
        self._loop.run(self._connect(address))

    def close(self):
        self._loop.run(self._session.close())
        self._loop.close()

    def call(self, method, **params):
        self._loop.run(self._socket.send_json({"id": 1, "method": method, "params": params}))
        while "id" not in (reply := self._loop.run(self._socket.receive_json())):
            pass
        return reply["result"]

    async def _connect(self, address):
        self._session = aiohttp.ClientSession()
        self._socket = await self._session.ws_connect(address, max_msg_size=0)

    def run(self, script):
        wrapped = f"(async () => {{ {script} }})()"
        answer = self.call(
            "Runtime.evaluate", expression=wrapped, awaitPromise=True, returnByValue=True
        )
        return answer["result"].get("value")


@contextmanager
def tab(folder, frames, url):
    profile = Path(tempfile.mkdtemp(dir=folder))
    options = ["--headless", "--remote-debugging-port=0", f"--user-data-dir={profile}"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [CHROMIUM, *options, *flags(write_y4m(folder / "camera.y4m", frames)), "about:blank"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as browser:
        try:
            ports = profile / "DevToolsActivePort"
            wait_until(lambda: ports.exists() and ports.read_text())
            listing = f"http://127.0.0.1:{ports.read_text().split()[0]}/json/new"
            target = json.load(
                urllib.request.urlopen(urllib.request.Request(listing, method="PUT"))
            )
            with closing(Tab(target["webSocketDebuggerUrl"])) as page:
                view = {"width": 1660, "height": 940, "deviceScaleFactor": 1, "mobile": False}
                page.call("Emulation.setDeviceMetricsOverride", **view)
                page.call("Page.navigate", url=url)
                yield page
        finally:
            browser.terminate()


def cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes if each.is_running())


def through_page(page, server):
    page.run(HELPERS + 'await find(".card"); await sleep(3000);')
    family = server.family()
    groups = family, set(psutil.Process().children(recursive=True)) - set(family)
    before = [cpu_seconds(group) for group in groups]
    latencies = page.run(RECORD)
    spent = [
        1000 * (cpu_seconds(group) - then) / len(latencies)
        for group, then in zip(groups, before, strict=True)
    ]
    return (
        f"{len(latencies) / SECONDS:.1f} fps, capture to overlay {median(latencies):.0f} ms"
        f" (95%: {quantiles(latencies, n=20)[-1]:.0f}); CPU ms a frame: server {spent[0]:.0f},"
        f" browser {spent[1]:.0f}"
    )


def through_grpc(client, frames):
    jpegs = [cv2.imencode(".jpg", f, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes() for f in frames]
    ends = [time.perf_counter() for _ in client.stream(5 * jpegs, track=True)]
    return f"{1000 * np.median(np.diff(ends)):.0f} ms a frame"


def live(folder):
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with Server(folder / "data") as server, Client(server.address) as client:
        client.enroll(*parts().values())
        for scene, names in SCENES.items():
            frames = belt(names)
            with tab(folder, frames, server.page) as page:
                print(f"{scene}, page: {through_page(page, server)}")
            print(f"{scene}, gRPC with ready JPEGs: {through_grpc(client, frames)}")
        client.remove(*parts())
        with tab(folder, belt(["bracket"]), server.page) as page:
            print(f"first visit to first recognition: {page.run(HELPERS + TEACH):.1f} s")


def catalog(folder, count):
    """The shapes are stored but not indexed, since paging reads only the store."""
    outline = parts()["key"].outline[::3]
    shapes = (Shape(f"part-{number:07}", outline) for number in range(int(count)))
    with closing(Service(folder, LocalWorkers)) as service:
        service.store.put([*map(Row.of, shapes)], replace=False, dry_run=False)
        with page_of(service) as (url, _):
            late = f"part-{int(count) - 100:07}"
            for call in ("shapes", f"shapes?after={late}", f"shapes?prefix={late[:-1]}", "catalog"):
                times = []
                for _ in range(9):
                    start = time.process_time()
                    urllib.request.urlopen(f"{url}api/{call}").read()
                    times.append(time.process_time() - start)
                print(f"{call}: {1000 * median(times):.0f} ms of CPU")


def picture(folder, path):
    with Server(folder / "data") as server, Client(server.address) as client:
        client.enroll(*parts().values())
        with tab(folder, belt(_BELT), server.page) as page:
            screenshot(page, path)


def screenshot(page, path):
    """Without the meter, whose figures would be those of one machine at one moment."""
    page.run(
        HELPERS
        + 'await find(".chip"); await sleep(6000); (await find(".meter")).replaceChildren();'
    )
    png = base64.b64decode(page.call("Page.captureScreenshot")["data"])
    Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, 3).save(
        path, optimize=True
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        task = {"live": live, "catalog": catalog, "picture": picture}[sys.argv[1]]
        task(Path(scratch), *sys.argv[2:])
