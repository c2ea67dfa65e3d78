"""Wall time of detection through each interface, on one picture and on a folder.

    python benchmarks/template_interfaces.py SET

SET holds train/images, train/masks and test/images.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shapestream.client import Client
from shapestream.common.formats import pictures_in
from shapestream.engine.local import Local
from shapestream.server.run import running_server


def seconds(call, *arguments):
    """The best of three, which leaves out loading."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def main(folder, data):
    pictures = pictures_in(folder / "test/images")

    def library(recognizer):
        return lambda paths: list(recognizer.templates.stream("set", paths))

    def command(*where):
        line = [sys.executable, "-m", "shapestream.cli", "detect", "set", "--json", *where]
        return lambda paths: subprocess.run([*line, *paths], stdout=subprocess.DEVNULL, check=True)

    with (
        Local(data) as local,
        running_server(data, "127.0.0.1:0") as address,
        Client(address) as client,
    ):
        client.templates.learn("set", folder / "train/images", folder / "train/masks")
        for name, detect in {
            "Local": library(local),
            "Client": library(client),
            "detect --data": command("--data", data),
            "detect --server": command("--server", address),
        }.items():
            one, every = seconds(detect, pictures[:1]), seconds(detect, pictures)
            print(f"{name:16} one picture {one:6.3f} s, {len(pictures)} pictures {every:6.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
