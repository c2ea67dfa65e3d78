import json
import re

import cv2
import numpy as np
import pytest
from PIL import Image

from shapestream.cli import calibrate as commands
from shapestream.common.errors import BadInput
from shapestream.common.plane import Plane
from shapestream.engine import calibration

SHEET = np.asarray(calibration.board_sheet().convert("L"))
MARGIN, PX_PER_MM = 120, 12


def mapped(matrix, points):
    return cv2.perspectiveTransform(np.array([points], float), matrix)[0]


def view(seed=0, size=(1280, 960), tilt=25, distance=520):
    """A pinhole camera's picture of the board, and its true map from millimeters to pixels."""
    rng = np.random.default_rng(seed)
    turn, lean = rng.uniform(0, 2 * np.pi, 2)
    axis = np.radians(tilt) * np.array([np.cos(lean), np.sin(lean), 0])
    rotation = cv2.Rodrigues(axis)[0] @ cv2.Rodrigues(np.array([0, 0, turn]))[0]
    camera = np.array([[size[0], 0, size[0] / 2], [0, size[0], size[1] / 2], [0, 0, 1]])
    shift = np.array([0, 0, distance]) - rotation @ (87.5, 112.5, 0)
    truth = camera @ np.column_stack([rotation[:, :2], shift])
    origin = (0.5 - MARGIN) / PX_PER_MM
    to_mm = np.array([[1 / PX_PER_MM, 0, origin], [0, 1 / PX_PER_MM, origin], [0, 0, 1]])
    softened = cv2.blur(SHEET, (5, 5))
    picture = cv2.warpPerspective(softened, truth @ to_mm, size, borderValue=110)
    light = np.linspace(0.55, 0.85, size[0], dtype=np.float32)
    noise = 3 * rng.standard_normal(size[::-1], np.float32)
    picture = cv2.GaussianBlur(picture, (0, 0), 0.8) * light + 20 + noise
    return picture.clip(0, 255).astype(np.uint8), truth


def worst_error(plane, truth):
    spots = [(0, 0), (175, 0), (175, 225), (0, 225), (87, 112), (-30, 112)]
    return np.abs(mapped(plane.matrix, mapped(truth, spots)) - spots).max()


@pytest.mark.parametrize("seed, tilt", [(0, 0), (1, 15), (2, 30), (3, 45)])
def test_a_perspective_view_gives_the_boards_millimeters_unmirrored(seed, tilt):
    picture, truth = view(seed, tilt=tilt)
    found = calibration.calibrate(picture)
    assert worst_error(found.plane, truth) < 0.1
    assert found.plane.frame_size == (1280, 960)
    assert found.mm_per_pixel == pytest.approx(520 / 1280 / np.cos(np.radians(tilt)) ** 0.5, 0.05)
    right, down = np.diff(mapped(found.plane.matrix, [(600, 400), (700, 400), (700, 500)]), axis=0)
    assert right[0] * down[1] - right[1] * down[0] > 0


def test_a_large_jpeg_works():
    picture, truth = view(size=(4000, 3000))
    found = calibration.calibrate(cv2.imencode(".jpg", picture)[1].tobytes())
    assert worst_error(found.plane, truth) < 0.05


def test_a_partly_covered_board_works():
    picture, truth = view(5)
    picture[:, :560] = 90
    found = calibration.calibrate(picture)
    assert found.corners < 40
    assert worst_error(found.plane, truth) < 0.3


def test_the_printed_size_scales_the_plane():
    picture, truth = view()
    plane = calibration.calibrate(picture, square_mm=24).plane
    assert mapped(plane.matrix, mapped(truth, [(100, 50)]))[0] == pytest.approx((96, 48), abs=0.1)


def test_bad_views_are_refused_by_their_cause():
    picture, _ = view()
    x, y = np.meshgrid(np.arange(1280, dtype=np.float32), np.arange(960, dtype=np.float32))
    bent = cv2.remap(picture, x, y + 5 * np.sin(x / 70), cv2.INTER_LINEAR)
    for bad, cause in [
        (bent, "miss a flat plane"),
        (picture[:, ::-1], "mirrored"),
        (np.full((480, 640), 200, np.uint8), "found 0 of"),
        (np.zeros((1, 1), np.uint8), "found 0 of"),
    ]:
        with pytest.raises(BadInput, match=cause):
            calibration.calibrate(bad)
    with pytest.raises(BadInput, match="1 to 500 mm"):
        calibration.calibrate(picture, float("nan"))


def test_the_board_states_its_true_size(tmp_path):
    commands.board(tmp_path / "board.png", square=20)
    with Image.open(tmp_path / "board.png") as sheet:
        dark = np.flatnonzero(np.asarray(sheet.convert("L"))[MARGIN + 5] == 0)
        assert (np.ptp(dark) + 1) / sheet.info["dpi"][0] * 25.4 == pytest.approx(140, abs=0.01)
    commands.board(tmp_path / "board.pdf")
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", (tmp_path / "board.pdf").read_bytes())
    assert [float(side) / 72 * 25.4 for side in box.groups()] == pytest.approx([195, 260])
    with pytest.raises(BadInput, match="exists"):
        commands.board(tmp_path / "board.pdf")


def test_the_command_saves_a_plane_and_replaces_nothing_else(tmp_path):
    picture, truth = view()
    photo, out = tmp_path / "photo.png", tmp_path / "plane.json"
    cv2.imwrite(str(photo), picture)
    for _ in range(2):
        commands.calibrate(str(photo), out=out)
    assert worst_error(Plane.load(out), truth) < 0.1
    with pytest.raises(BadInput, match="not a plane"):
        commands.calibrate(str(photo), out=photo)
    assert (cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE) == picture).all()


VERSION_1 = {
    "format": "shapestream-plane",
    "version": 1,
    "matrix": [[0.5, 0, 1], [0, 0.5, 2], [0, 0, 1]],
    "frame_size": [640, 480],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_files_open(tmp_path, encoding):
    (tmp_path / "p.json").write_text(json.dumps(VERSION_1), encoding)
    plane = Plane.load(tmp_path / "p.json")
    assert (plane.matrix.tolist(), plane.frame_size) == (VERSION_1["matrix"], (640, 480))


def test_a_plane_survives_saving_exactly(tmp_path):
    Plane.from_scale(1 / 3).save(tmp_path / "p.json")
    plane = Plane.load(tmp_path / "p.json")
    assert (plane.matrix[0, 0], plane.frame_size) == (1 / 3, None)


@pytest.mark.parametrize(
    "content, cause",
    [
        ([], "not a plane"),
        (VERSION_1 | {"version": 2}, "newer"),
        (VERSION_1 | {"matrix": [[0] * 3] * 3}, "invertible"),
        (VERSION_1 | {"matrix": "text"}, "not a plane"),
        (VERSION_1 | {"frame_size": [0, 5]}, "frame size"),
    ],
)
def test_bad_plane_files_are_refused(tmp_path, content, cause):
    (tmp_path / "p.json").write_text(json.dumps(content))
    with pytest.raises(BadInput, match=cause):
        Plane.load(tmp_path / "p.json")
