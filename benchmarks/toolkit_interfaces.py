"""Wall time of `similar`, 3D recognition and `fit` through each interface.

    python benchmarks/toolkit_interfaces.py MPEG7 MESHES

The catalog holds both folders. A query is the first file of each.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from template_interfaces import seconds

from shapestream.client import Client, Contour
from shapestream.engine.local import Local
from shapestream.server.run import running_server


def command(*arguments):
    line = [sys.executable, "-m", "shapestream.cli", *arguments]
    subprocess.run(line, stdout=subprocess.DEVNULL, check=True)


def main(pictures, meshes, data):
    picture, mesh = min(pictures.iterdir()), min(meshes.iterdir())
    angles = np.linspace(0, 2 * np.pi, 100_000, endpoint=False)
    long = Contour(np.column_stack([2 * np.cos(angles), np.sin(angles)]))
    with (
        Local(data) as local,
        running_server(data, "127.0.0.1:0") as address,
        Client(address) as client,
    ):
        local.enroll(pictures, meshes)
        print("Milliseconds: similar, recognize a mesh, fit a picture, fit 100,000 points")
        for each in (local, client):
            calls = [
                (each.similar, picture),
                (each.recognize_solid, mesh),
                (each.fit, picture, 4),
                (each.fit, long, 4),
            ]
            print(type(each).__name__, *(f"{1000 * seconds(*call):.0f}" for call in calls))
        for where in (("--data", data), ("--server", address)):
            lines = [("similar", picture), ("recognize", mesh), ("fit", picture, "--degree", "4")]
            print(where[0], *(f"{1000 * seconds(command, *line, *where):.0f}" for line in lines))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch))
