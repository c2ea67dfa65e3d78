from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from shapestream.cli.overlay import UNKNOWN, Overlay, draw, save_shapes
from shapestream.client.sources import Capture, Source
from shapestream.common.errors import BadInput
from shapestream.common.results import Detection, Result
from shapestream.common.shapes import Shape

SQUARE = np.array([[100.0, 60], [200, 60], [200, 160], [100, 160]])
HOLE = np.array([[130.0, 90], [170, 90], [170, 130], [130, 130]])
BLACK = np.zeros((200, 300), np.uint8)


def result(name="plate", score=0.9, outline=SQUARE, **more):
    return Result((Detection(name, score, (), (150, 110), outline, (HOLE,), **more),))


def test_a_part_is_outlined_and_tinted_but_not_its_hole():
    frame = np.zeros((200, 300, 3), np.uint8)
    drawn = draw(frame, result())
    assert not frame.any()
    edge, hole_edge, body, hole, outside = drawn[110, [100, 130, 115, 150, 50]].tolist()
    assert edge == hole_edge != list(UNKNOWN)
    assert 0 < max(body) < max(edge)
    assert hole == outside == [0, 0, 0]
    assert tuple(draw(BLACK, result(None))[110, 100]) == UNKNOWN


def test_the_label_shows_name_score_and_track_in_any_script():
    variants = [result(name) for name in ("齿", "轮", "ä", "ö", "ж", "a\nb")]
    variants += [result(), result(score=0.5), result(track=0), result(size_mm=(3, 2))]
    ink = {(draw(BLACK, variant)[:57].max(axis=2) < 120).tobytes() for variant in variants}
    assert len(ink) == len(variants)


@pytest.mark.parametrize("outline", [None, SQUARE - 5000, SQUARE * 1e9, SQUARE[:0]])
@pytest.mark.parametrize("shape", [(200, 300), (3, 3, 3)])
def test_an_object_off_the_frame_or_without_an_outline_is_still_labelled(outline, shape):
    assert draw(np.zeros(shape, np.uint16), result("x" * 500, outline=outline)).any()


def test_no_input_or_earlier_output_is_overwritten(tmp_path):
    for name in ("a.png", "a.bmp", "b.jpg"):
        cv2.imwrite(str(tmp_path / name), BLACK)
    (tmp_path / "broken.png").write_bytes(b"junk")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with Source(tmp_path) as source, Overlay(tmp_path, source) as overlay:
        for capture in source:
            overlay.write(capture, Result(final=False))
            overlay.write(capture, Result(error="x") if capture.picture == b"junk" else result())
    assert [path.name for path in overlay.paths] == ["a-2.png", "a-3.png", "b-2.jpg"]
    assert all(cv2.imread(str(path))[110, 100].any() for path in overlay.paths)
    assert before == {path: path.read_bytes() for path in before}
    with pytest.raises(BadInput, match="cannot make the folder"):
        Overlay(tmp_path / "a.png", source)


@pytest.mark.parametrize(
    "name, live, written",
    [("in/belt.avi", False, "belt.mp4"), ("rtsp://cam:554/../a", True, "rtsp-cam-554-a.mp4")],
)
def test_a_video_holds_every_frame_through_a_change_of_size(tmp_path, name, live, written):
    source = SimpleNamespace(name=name, live=live, moving=True, fps=12.5)
    with Overlay(tmp_path, source) as overlay:
        for index, shape in enumerate([(201, 301)] * 3 + [(404, 404)] * 3):
            overlay.write(Capture(name, index, np.zeros(shape, np.uint8)), result(None))
    with Source(tmp_path / written) as video:
        frames = [capture.picture for capture in video]
    assert [frame.shape for frame in frames] == [(202, 302, 3)] * 6
    assert frames[0][110, 100].min() > 120 and frames[5][55, 49:52].max() > 100
    assert live or video.fps == 12.5


@pytest.mark.parametrize("y_up", [False, True])
def test_a_drawing_is_shown_the_way_up_that_it_was_drawn(tmp_path, y_up):
    wedge = Shape("wedge", np.array([[0.0, 0], [1, 0], [0, 1]]), y_up=y_up)
    path = save_shapes(tmp_path, "../wedge.dxf", [wedge], None)
    tinted = cv2.imread(str(path)).min(axis=2) < 250
    assert path == tmp_path / "wedge.png"
    assert (tinted[1400].sum() > tinted[200].sum()) == y_up


def test_a_photos_outline_is_shown_in_place(tmp_path):
    photo = cv2.imencode(".png", BLACK)[1].tobytes()
    drawn = cv2.imread(str(save_shapes(tmp_path, "p.png", [Shape("p", SQUARE, (HOLE,))], photo)))
    assert drawn[110, [50, 100, 115, 150]].any(axis=1).tolist() == [False, True, True, False]
