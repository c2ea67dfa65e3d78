"""The command line's contract."""

import json
import re
import subprocess
import sys
from pathlib import Path

import av
import cv2
import pytest
from harness import PARTS, picture_of, pose_error, run

from shapestream.cli.demo.scene import photograph, placement
from shapestream.cli.main import app


@pytest.fixture(params=["data", "server"])
def shapestream(request, tmp_path, capsys, monkeypatch):
    """Runs a command on an empty catalog, and gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    where = "data" if request.param == "data" else request.getfixturevalue("server").address

    def call(*arguments):
        status = app([*arguments, f"--{request.param}", where], result_action="return_value")
        return status or 0, *capsys.readouterr()

    return call


@pytest.fixture
def outlines(tmp_path):
    lines = [
        {"id": id, "outline": shape.outline.tolist(), "holes": [h.tolist() for h in shape.holes]}
        for id, shape in PARTS.items()
    ]
    (tmp_path / "parts.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return "parts.jsonl"


def parsed(output):
    return [json.loads(line) for line in output.splitlines()]


def test_recognize_prints_a_line_of_json_a_frame(shapestream, outlines):
    assert shapestream("enroll", outlines)[0] == shapestream("remove", "gear")[0] == 0
    Path("frames").mkdir()
    for name, content in (("a", picture_of("key")), ("b", b"junk"), ("c", picture_of("gear"))):
        Path(f"frames/{name}.png").write_bytes(content)
    status, output, messages = shapestream("recognize", "frames", "--json", "--overlay", "drawn")
    known, broken, unknown = parsed(output)
    assert (known["source"], known["frame"]) == ("frames/a.png", 0)
    (found,) = known["objects"]
    assert found["id"] == found["candidates"][0]["id"] == "key" and 0.8 < found["score"] <= 1
    assert pose_error(found["matrix"], "key") < 1
    assert [(each["id"], each["matrix"]) for each in unknown["objects"]] == [(None, None)]
    assert broken["objects"] == [] and broken["error"] in messages
    assert status == 1
    assert sorted(path.name for path in Path("drawn").iterdir()) == ["a.png", "c.png"]


def test_the_table_keeps_names_from_steering_the_terminal(shapestream, outlines):
    shapestream("enroll", outlines)
    Path("\x1b[2J.png").write_bytes(picture_of("hook"))
    status, output, messages = shapestream("recognize", "gone.png", "\x1b[2J.png")
    assert status == 1 and "gone.png" in messages
    assert "\x1b" not in output and re.search(r"0 +hook +[01]\.\d\d ", output)


def test_a_video_is_tracked_counted_and_drawn_on(shapestream, outlines):
    shapestream("enroll", outlines)
    with av.open("belt.mp4", "w") as video:
        stream = video.add_stream("libx264", 30, {"crf": "15"}, width=400, height=240)
        for n in range(12):
            pixels = photograph([(PARTS["cam"], placement(130 + 9 * n, 120))], (400, 240), seed=n)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="bgr24")))
        video.mux(stream.encode(None))
    status, output, messages = shapestream("recognize", "belt.mp4", "--json", "--overlay", "drawn")
    assert status == 0 and [line["frame"] for line in parsed(output)] == list(range(12))
    assert re.search(r"12 frames, 0 dropped, 1 object counted\n +1  cam", messages)
    with av.open("drawn/belt.mp4") as video:
        assert len(list(video.decode())) == 12


def test_enroll_list_get_and_remove(shapestream):
    Path("key.png").write_bytes(picture_of("key"))
    assert shapestream("enroll", "key.png", "--dry-run", "--overlay", "seen")[0] == 0
    assert cv2.imread("seen/key.png").shape == (400, 400, 3)
    assert shapestream("list", "--json")[1] == ""
    assert shapestream("enroll", "key.png", "--mm-per-pixel", "0.5")[0] == 0
    (listed,) = parsed(shapestream("list", "--json")[1])
    assert (listed["id"], listed["holes"]) == ("key", 1) and listed["mm_per_unit"]

    Path("copy.jsonl").write_text(shapestream("get", "key")[1])
    assert parsed(shapestream("enroll", "copy.jsonl", "--json")[1])[0]["status"] == "unchanged"
    Path("key.png").write_bytes(picture_of("hook"))
    status, _, messages = shapestream("enroll", "key.png")
    assert status == 1 and "--replace" in messages
    assert shapestream("enroll", "key.png", "--replace")[1].startswith("replaced")

    status, _, messages = shapestream("remove", "key", "other")
    assert status == 1 and "'other'" in messages
    assert shapestream("get", "key")[0] == 1


def test_client_commands_import_neither_ray_nor_numba(server, tmp_path):
    (tmp_path / "key.png").write_bytes(picture_of("key"))
    script = f"""
import sys
from shapestream.cli.main import app
for command in (["enroll", "."], ["recognize", "key.png"], ["list"]):
    app([*command, "--server", {server.address!r}], result_action="return_value")
sys.exit(" ".join({{"ray", "numba", "cv2", "scipy", "av"}} & sys.modules.keys()) or None)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_an_error_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    ended = run("list", "--data", tmp_path / "file")
    assert ended.returncode == 1 and len(ended.stderr.splitlines()) == 1


def test_the_demo(tmp_path):
    ended = run("demo", cwd=tmp_path)
    assert ended.returncode == 0, ended.stderr
    assert "ranking:" in ended.stdout
    counted = "1 bracket, 1 clip, 1 gear, 1 hook, 1 key, 1 lever, 1 spanner"
    assert f"Counted: {counted}" in ended.stdout
    assert cv2.imread(str(tmp_path / "shapestream-demo.png")).shape == (720, 1280, 3)
    found, drawn = re.search(r"0 +(\d+) .* drawn with (\d+) cells", ended.stdout).groups()
    assert int(found) == pytest.approx(int(drawn), rel=0.05)
    assert re.search(r"distance objects  name\n.* oval-\d\n.* oval-\d\n", ended.stdout)
    assert len(list(tmp_path.glob("shapestream-demo-*.png"))) == 2
