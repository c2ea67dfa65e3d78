"""The data folder: its format, its derived index, and processes that share it."""

import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from harness import COMMAND, PARTS, names, picture_of, wait_until
from studio import blot

from shapestream.client import CatalogError
from shapestream.engine.catalog import cache, index, merging
from shapestream.engine.index.segment import Segment
from shapestream.engine.local import Local


def named(data, name):
    with Local(data) as local:
        return names(local.recognize(picture_of(name)))


@pytest.fixture
def data(tmp_path):
    with Local(tmp_path / "data") as local:
        local.enroll(*PARTS.values())
    return tmp_path / "data"


@pytest.fixture
def built(monkeypatch):
    """The ids of the parts that get fitted."""
    ids, build = [], Segment.build

    def recording(shapes):
        ids.extend(shape.id for _, shape in shapes if shape.id in PARTS)
        return build(shapes)

    monkeypatch.setattr(Segment, "build", recording)
    return ids


def test_reopening_refits_nothing(data, built):
    assert named(data, "key") == ["key"]
    assert built == []


@pytest.mark.parametrize("damage", ["deleted", "cut short", "overwritten", "other version"])
def test_an_unusable_index_is_rebuilt_once(data, built, monkeypatch, damage):
    (file,) = (data / "index").iterdir()
    content = file.read_bytes()
    middle = len(content) // 2
    match damage:
        case "deleted":
            shutil.rmtree(file.parent)
        case "cut short":
            file.write_bytes(content[:middle])
        case "overwritten":
            file.write_bytes(content[:middle] + b"\xa5" * 64 + content[middle + 64 :])
        case "other version":
            monkeypatch.setattr(cache, "INDEX_VERSION", "later")
    assert named(data, "key") == named(data, "key") == ["key"]
    assert sorted(built) == sorted(PARTS)
    assert len(list(file.parent.iterdir())) == 1


def test_an_index_of_another_catalog_is_not_trusted(data, tmp_path):
    with Local(tmp_path / "other") as other:  # the same numbers, for other shapes
        other.enroll(*(replace(shape, id=shape.id.upper()) for shape in PARTS.values()))
    shutil.copy(tmp_path / "other/catalog.sqlite", data)
    assert named(data, "key") == ["KEY"]


def test_index_files_do_not_pile_up(tmp_path):
    for shape in PARTS.values():
        with Local(tmp_path) as local:
            local.enroll(shape)
    assert len(list((tmp_path / "index").iterdir())) < len(PARTS) - 2
    assert [named(tmp_path, name) for name in PARTS] == [[name] for name in PARTS]


def test_a_change_by_another_process_is_seen_by_the_next_frame(client, server):
    with Local(server.data) as local:
        local.enroll(PARTS["key"])
        assert names(client.recognize(picture_of("key"))) == ["key"]
        client.enroll(replace(PARTS["hook"], id="key"), replace=True)
        assert names(local.recognize(picture_of("hook"))) == ["key"]
        local.remove("key")
        assert names(client.recognize(picture_of("hook"))) == []


def test_processes_that_race_for_one_id_leave_one_winner(tmp_path):
    racers = {}
    for name in ("key", "hook"):
        (tmp_path / name).mkdir()
        for stem in (name, "contested"):
            (tmp_path / name / f"{stem}.png").write_bytes(picture_of(name))
        racers[name] = subprocess.Popen([*COMMAND, "enroll", name, "--data", "data"], cwd=tmp_path)
    (winner,) = [name for name, racer in racers.items() if racer.wait() == 0]
    with Local(tmp_path / "data") as local:
        assert [entry.id for entry in local.list_shapes()] == ["contested", "hook", "key"]
        np.testing.assert_array_equal(local.get("contested").outline, local.get(winner).outline)


@pytest.mark.parametrize(
    ("pragma", "cause"), [("user_version = 999", "upgrade"), ("application_id = 7", "another")]
)
def test_a_newer_or_foreign_database_is_refused_untouched(data, pragma, cause):
    file = data / "catalog.sqlite"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute(f"PRAGMA {pragma}")
    before = file.read_bytes()
    with pytest.raises(CatalogError, match=cause):
        Local(data)
    assert file.read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "catalog.sqlite").write_text("a shopping list, long enough for a header" * 9)
    with pytest.raises(CatalogError, match=r"catalog\.sqlite: file is not a database"):
        Local(tmp_path)


def test_nothing_is_acknowledged_into_a_deleted_folder(data):
    with Local(data) as local:
        shutil.rmtree(data)
        with pytest.raises(CatalogError, match="deleted"):
            local.enroll(replace(PARTS["key"], id="lost"))


def test_segments_merge_in_the_background_without_bringing_back_the_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "_QUICK", 0)
    monkeypatch.setattr(index, "_IDLE_SECONDS", 0.3)
    merging_now, go_on, merge = threading.Event(), threading.Event(), Segment.merge

    def held_up(*arguments):
        merging_now.set()
        assert go_on.wait(60)
        return merge(*arguments)

    monkeypatch.setattr(Segment, "merge", held_up)
    with Local(tmp_path) as local:
        for name in ("key", "hook", "cam"):
            local.enroll(PARTS[name])
        assert merging_now.wait(60)
        local.remove("key")
        assert names(local.recognize(picture_of("hook"))) == ["hook"]
        go_on.set()
        wait_until(lambda: len(list((tmp_path / "index").iterdir())) == 1)
        assert [names(local.recognize(picture_of(name))) for name in ("key", "cam")] == [
            [],
            ["cam"],
        ]


def test_an_index_that_cannot_be_saved_still_serves(client, server):
    folder = server.data / "index"
    shutil.rmtree(folder, ignore_errors=True)
    folder.write_text("in the way")
    try:
        client.enroll(*PARTS.values(), *map(blot, range(5)))
        assert names(client.recognize(picture_of("key"))) == ["key"]
    finally:
        folder.unlink()


def test_another_number_of_shards_refits_nothing(client, server, tmp_path, built):
    client.enroll(*PARTS.values())
    shutil.copytree(server.data, tmp_path / "copy")
    assert named(tmp_path / "copy", "key") == ["key"] and built == []
