"""Changing and reading the catalog, in process and through a server alike."""

import json
from dataclasses import replace

import numpy as np
import pytest
from harness import PARTS, names, picture_of, png

from shapestream.cli.demo.scene import photograph, placement
from shapestream.client import (
    BadInput,
    EnrollOptions,
    NotFound,
    Plane,
    ReadOptions,
    Shape,
    Upload,
)
from shapestream.common.limits import MAX_INPUT_BYTES, MAX_PAGE

TRIANGLE = [[0, 0], [40, 5], [10, 30]]


def ids(recognizer):
    return [entry.id for entry in recognizer.list_shapes()]


def line(id, outline=TRIANGLE, **fields):
    return json.dumps({"id": id, "outline": outline, **fields}, ensure_ascii=False)


def test_a_shape_comes_back_as_it_went_in(recognizer):
    shape = replace(PARTS["bracket"], mm_per_unit=0.25, y_up=True)
    assert recognizer.enroll(shape) == ["bracket"]
    stored = recognizer.get("bracket")
    assert (stored.mm_per_unit, stored.y_up) == (0.25, True)
    for got, given in zip(
        (stored.outline, *stored.holes), (shape.outline, *shape.holes), strict=True
    ):
        np.testing.assert_array_equal(got, given)
    (entry,) = recognizer.list_shapes()
    assert (entry.holes, entry.points) == (3, len(shape.outline) + sum(map(len, shape.holes)))


def test_each_change_is_visible_to_the_next_frame(recognizer):
    assert names(recognizer.recognize(picture_of("key"))) == []
    recognizer.enroll(replace(PARTS["key"], id="part"))
    assert names(recognizer.recognize(picture_of("key"))) == ["part"]
    recognizer.enroll(replace(PARTS["hook"], id="part"), replace=True)
    assert names(recognizer.recognize(picture_of("key"))) == []
    assert names(recognizer.recognize(picture_of("hook"))) == ["part"]
    assert recognizer.remove("part", "other") == ["part"]
    assert names(recognizer.recognize(picture_of("hook"))) == []
    with pytest.raises(NotFound, match="'part'"):
        recognizer.get("part")


def test_an_id_is_never_overwritten_unasked(recognizer):
    recognizer.enroll(PARTS["key"])
    same, other = recognizer.enroll_stream([PARTS["key"]]), replace(PARTS["hook"], id="key")
    assert [each.status for each in same] == ["unchanged"]
    with pytest.raises(BadInput, match="different shape is enrolled as 'key'"):
        recognizer.enroll(other, PARTS["cam"])
    assert ids(recognizer) == ["cam", "key"]
    np.testing.assert_array_equal(recognizer.get("key").outline, PARTS["key"].outline)


def test_two_files_with_one_stem_clash_even_when_replacing(recognizer, tmp_path):
    for folder, name in (("a", "key"), ("b", "hook")):
        (tmp_path / "in" / folder).mkdir(parents=True)
        (tmp_path / "in" / folder / "part.png").write_bytes(picture_of(name))
    first, second = recognizer.enroll_stream([tmp_path / "in"], EnrollOptions(replace=True))
    assert (first.status, second.status) == ("added", "refused")
    assert "a/part.png" in second.error
    assert names(recognizer.recognize(picture_of("key"))) == ["part"]


def test_a_folder_gives_its_shapes_and_bad_files_are_refused_alone(recognizer, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    svg = '<svg xmlns="http://www.w3.org/2000/svg"><path d="M0 0L90 5L50 20L10 60Z"/></svg>'
    for name, content in {
        "cle\u0301 v1.2.PNG": picture_of("key"),  # with the accent as macOS stores it
        "dart.svg": svg.encode(),
        "more.jsonl": line("wedge").encode(),
        "broken.png": picture_of("key")[:300],
        "empty.jpg": b"",
        "notes.txt": b"passed over",
        "._hidden.png": b"passed over",
    }.items():
        (folder / name).write_bytes(content)
    with (folder / "huge.tif").open("wb") as file:
        file.truncate(MAX_INPUT_BYTES + 1)
    outcomes = recognizer.enroll_stream([folder, folder / "notes.txt", folder / "gone.png"])
    errors = {each.source.rpartition("/")[2]: each.error for each in outcomes if each.error}
    causes = {
        "broken.png": "corrupt",
        "empty.jpg": "empty",
        "huge.tif": "limit",
        "notes.txt": "not a type of file",
        "gone.png": "No such file",
    }
    assert errors.keys() == causes.keys()
    assert all(cause in errors[name] for name, cause in causes.items()), errors
    assert ids(recognizer) == ["clé v1.2", "dart", "wedge"]
    assert recognizer.remove("cle\u0301 v1.2") == ["cle\u0301 v1.2"]


def test_pixels_enroll_and_a_dry_run_shows_the_outline_but_stores_nothing(recognizer):
    pixels = photograph([(PARTS["cam"], placement(150, 150))], (300, 300))
    options = EnrollOptions(dry_run=True, outlines=True)
    (seen,) = recognizer.enroll_stream([Upload("cam v1.2", pixels)], options)
    assert (seen.id, seen.status, len(seen.shape.holes)) == ("cam v1.2", "added", 1)
    np.testing.assert_allclose(seen.shape.holes[0].min(axis=0), (135, 135), atol=1)
    assert ids(recognizer) == []


def test_read_options_reach_the_readers(recognizer):
    placed = [(PARTS["cam"], placement(120, 120)), (PARTS["gear"], placement(340, 120))]
    photo = Upload("pair.png", png(photograph(placed, (460, 240))))
    with pytest.raises(BadInput, match=r"pair\.png"):
        recognizer.enroll(photo)
    found = recognizer.enroll(photo, read=ReadOptions(several=True, plane=Plane.from_scale(0.5)))
    assert len(found) == 2 and all(id.startswith("pair") for id in found)
    gear_length = max(
        np.ptp(shape.outline, axis=0).max() * shape.mm_per_unit
        for shape in map(recognizer.get, found)
    )
    assert gear_length == pytest.approx(86, abs=1.5)
    recognizer.enroll(Upload("a.jsonl", line("wedge").encode()), read=ReadOptions(units="in"))
    assert recognizer.get("wedge").mm_per_unit == pytest.approx(25.4)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (Shape("nan", np.array([[0, 0], [9, 0], [np.nan, 9]])), "NaN"),
        (Shape("two", np.array([[0, 0], [9, 9]])), "points"),
        (Shape("solid", np.ones((5, 3))), "pairs of numbers"),
        (Shape(" ", np.array(TRIANGLE)), "empty"),
        (Shape("x" * 256, np.array(TRIANGLE)), "255"),
        (Shape("\x1b[2J", np.array(TRIANGLE)), "control character"),
        (Shape("caf\udce9", np.array(TRIANGLE)), "not valid text"),
    ],
)
def test_an_unusable_shape_is_refused_alone(recognizer, shape, cause):
    with pytest.raises(BadInput, match=cause):
        recognizer.enroll(shape, PARTS["cam"])
    assert ids(recognizer) == ["cam"]


def test_ids_are_only_text(recognizer):
    odd = ["../../up", "'); DROP TABLE shapes; --", "[bold]歯車", "C:\\con"]
    recognizer.enroll(*(Shape(id, np.array(TRIANGLE)) for id in odd))
    assert ids(recognizer) == sorted(odd)
    assert recognizer.remove(*odd) == odd


def test_json_lines_as_windows_saves_them_with_each_bad_line_named(recognizer):
    lines = [
        line("première"),
        "",
        '{"id": "cut", "outline": [[0, 0',
        line(1042, holes=[[[9, 9], [15, 9], [12, 14]]], mm_per_unit=2, colour="red"),
        line("ragged", [[0, 0], [1], [2, 2]]),
        line(None),
        "[" * 100_000,
        line("vast", mm_per_unit=10**400),
    ]
    upload = Upload("parts.jsonl", ("\r\n".join(lines) + "\r\n").encode("utf-8-sig"))
    errors = [each.error for each in recognizer.enroll_stream([upload]) if each.error]
    assert [error.split(":")[0] for error in errors] == [f"line {n}" for n in (3, 5, 6, 7, 8)]
    assert ids(recognizer) == ["1042", "première"]
    assert (recognizer.get("1042").mm_per_unit, len(recognizer.get("1042").holes)) == (2, 1)
    with pytest.raises(BadInput, match="UTF-16"):
        recognizer.enroll(Upload("wide.jsonl", line("wedge").encode("utf-16")))


def test_a_long_file_goes_in_pieces_and_is_listed_in_pages(recognizer, tmp_path):
    count = MAX_PAGE + 1
    lines = [line(f"{n:04}", padding="." * 1200) for n in range(count)]
    (tmp_path / "long.jsonl").write_text("\n".join([*lines, "nonsense"]))
    with pytest.raises(BadInput, match=f"line {count + 1}:"):
        recognizer.enroll(tmp_path / "long.jsonl")
    assert ids(recognizer) == [f"{n:04}" for n in range(count)]
    assert recognizer.describe().shapes == count
