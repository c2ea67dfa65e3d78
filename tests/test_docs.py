"""The manual's examples run, on drawn files. Commands are also parsed, in test_layout."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from drawings import new
from harness import PARTS, front_end, picture_of
from test_calibration import view
from test_solids import lumpy, scan
from trimesh import PointCloud

from shapestream.cli.demo.cells import slide
from shapestream.cli.demo.scene import photograph, placement
from shapestream.cli.main import app
from shapestream.common.addresses import DEFAULT_ADDRESS
from shapestream.engine.implicit.meshes import mesh_file
from shapestream.engine.local import Local

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}

# What each page's commands print, and then its Python.
COMMANDS = {
    "README": r"1 object counted.*plates/1\.png",
    "belt": r"0 pairs.*48 corners.*1 object counted\s+1  key",
    "catalog": r"monday\.sqlite",
    "cells": r"Learned cells.*new\.png.*2 added.*Saved matches\.png",
    "drawings": r"bracket.*sheet-2",
    "millimeters": r"key .* mm at",
    "polynomials": r"curve of degree 12.*surface of degree 8.*its root [12]\.",
    "similar": r"1  0\.\d\d  key",
    "solids": r"scan\.ply.*?\"id\": \"bracket\"",
}
PYTHON = {
    "belt": r"\A\d+ key [^\n]*\n\Z",
    "cells": r"[23]\d cells, of mean area [678]\d\d\.",
    "millimeters": r"\(1280, 960\)",
    "polynomials": r"2\n\[(0\.9|1\.0)\d*\]\n(3\.[6-9]|4\.[0-3])",
    "python": r"\Akey .*\['key'\]\n\['key'\]",
    "sources": r"\A0 0 \(240, 480, 3\)\n1 0",
}
NEEDS_SERVERS = {"deployment", "figures", "page"}
"""Pages whose commands start servers, or reach other machines."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def commands(page):
    lines = re.findall(r"^shapestream (?!serve)(.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def run(*arguments):
    briefly = ["--steps", "60"] if arguments[0] == "learn" else []
    assert not app([*arguments, *briefly], result_action="return_value"), arguments


def save(path, pixels):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    cv2.imwrite(path, pixels)


def draw_parts():
    Path("key.png").write_bytes(picture_of("key"))
    for path in ("table.jpg", "photos/1.png"):
        save(path, photograph([(PARTS["key"], placement(200, 190, 35, 1.3))], (400, 400)))
    for name in ("key", "hook"):
        save(f"parts/{name}.png", photograph([(PARTS[name], placement(150, 150))], (300, 300)))
    outline = [np.int32(PARTS["key"].outline + 150)]
    save("sketch.png", cv2.polylines(np.full((300, 300), 255, np.uint8), outline, False, 0, 2))
    for path in ("board.jpg", "0/board.jpg"):  # a folder wins over the camera of its name
        save(path, view()[0])
    with av.open("belt.mp4", "w") as video:
        stream = video.add_stream("libx264", 30, {"crf": "12"}, width=480, height=240)
        for x in range(140, 340, 40):
            frame = photograph([(PARTS["key"], placement(x, 120))], (480, 240))
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="bgr24")))
        video.mux(stream.encode(None))
    document, space = new()
    for file, name, x in (("bracket.dxf", "bracket", 0), ("sheet.dxf", "cam", 400)):
        ring = np.add(PARTS[name].outline, (x, 0))
        space.add_lwpolyline(ring, close=True, dxfattribs={"layer": "CUT"})
        document.saveas(file)


def draw_cells():
    for seed in range(2):
        pixels, labels = slide(seed)
        save(f"train/images/{seed}.png", pixels)
        save(f"train/masks/{seed}.png", labels)
        save(f"plates/{seed}.png", slide(5 + seed).pixels)
    save("new.png", slide(10).pixels)


def draw_surfaces():
    for seed, file in enumerate(map(Path, ("bracket.stl", "housing.obj"))):
        file.write_bytes(mesh_file(lumpy(seed), file.suffix))
    PointCloud(scan(lumpy(0), 0)[0].points).export("scan.ply")
    circle = np.exp(1j * np.linspace(0, 6.2, 100))[:, None].view(float)
    for file, radius in (("drawn.csv", 100), ("measured.csv", 102)):
        np.savetxt(file, radius * circle, delimiter=",")


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """The files that the manual names, and a catalog of the parts and the cells in data/."""
    folder = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        draw_parts()
        draw_cells()
        draw_surfaces()
        run("enroll", "parts", "--data", "data")
        run(*commands("cells")[0], "--data", "data")  # learning the same again costs nothing
    return folder


@pytest.fixture
def folder(drawn, tmp_path, monkeypatch):
    """A copy of those to work in, with data/ as the user's own catalog."""
    folder = shutil.copytree(drawn, tmp_path / "copy")
    monkeypatch.chdir(folder)
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_: folder / "data")
    shutil.copytree("data", "DIR")
    with Local() as local:
        assert [entry.id for entry in local.list_shapes()] == ["hook", "key"]


def test_no_page_with_examples_is_left_out():
    assert {page for page in PAGES if commands(page)} - NEEDS_SERVERS == set(COMMANDS)
    assert {page for page in PAGES if blocks(page, "python")} == set(PYTHON)


@pytest.mark.parametrize("page", COMMANDS)
def test_the_commands_run(page, folder, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stderr", sys.stdout)
    for command in commands(page):
        assert not re.search("://|--server", " ".join(command)), "it would use the network"
        run(*command)
    assert re.search(COMMANDS[page], capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize("page", PYTHON)
def test_the_python_runs(page, folder, capsys, request):
    code = "\n".join(blocks(page, "python"))
    code = re.sub(r"rtsp://[^\"]*", "belt.mp4", code)
    if "Client()" in code:
        request.getfixturevalue("client").enroll("parts")
        code = code.replace("Client()", f"Client({request.getfixturevalue('server').address!r})")
    exec(code, {})
    assert re.search(PYTHON[page], capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize("page", ["belt", "python"])
def test_a_clients_example_also_runs_in_process(page, folder, capsys):
    exec(blocks(page, "python")[0].replace("Client()", "Local()"), {"Local": Local})
    assert re.fullmatch(r"(\d+ )?key .*\n", capsys.readouterr().out)


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="needs grpcurl")
def test_the_grpcurl_calls_are_answered(folder, tmp_path):
    with front_end(tmp_path / "empty") as address:
        script = blocks("grpc", "sh")[0].replace(DEFAULT_ADDRESS, address)
        assert set(re.findall(r"\S+:\d+", script)) == {address}
        output = subprocess.check_output(["bash", "-ec", script], text=True)
    assert re.search(r'SERVING.*ADDED.*"id": "key".*"keys".*"matches".*"first"', output, re.DOTALL)
