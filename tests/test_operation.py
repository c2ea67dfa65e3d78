"""Backups, old and new stores, metrics, status and draining."""

import json
import queue
import sqlite3
import ssl
import threading
from contextlib import closing
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pytest
import trustme
from harness import PARTS, Server, front_end, names, picture_of, run, wait_until
from prometheus_client.parser import text_string_to_metric_families
from test_grpc import Watched

from shapestream.client import BadInput, CatalogError, Client, Shape, Unauthenticated, Unavailable
from shapestream.client.sources import Capture
from shapestream.engine.catalog.backup import back_up, restore
from shapestream.engine.catalog.database import MIGRATIONS
from shapestream.engine.local import Local

STORES = Path(__file__).with_name("stores")
TOKEN = "0123456789abcdef"


def test_a_backup_is_taken_and_restored_while_serving(server, client, tmp_path):
    copy, where = tmp_path / "a copy?#.sqlite", ("--data", server.data)
    client.enroll(PARTS["key"], PARTS["hook"], PARTS["cam"])
    assert run("backup", copy, *where).returncode == 0
    assert list(tmp_path.iterdir()) == [copy]
    client.remove("key")
    client.enroll(PARTS["gear"], Shape("hook", PARTS["lever"].outline), replace=True)

    with pytest.raises(BadInput, match="lacks 2"):
        restore(server.data, copy)
    assert [entry.id for entry in client.list_shapes()] == ["cam", "gear", "hook"]
    assert "added 2 shapes, and removed 2" in run("restore", copy, "--replace", *where).stderr
    seen = [names(client.recognize(picture_of(name))) for name in ("key", "hook", "cam", "gear")]
    assert seen == [["key"], ["hook"], ["cam"], []]
    assert restore(server.data, copy) == (0, 0)


def test_backing_up_overwrites_nothing_and_a_bad_backup_restores_nothing(local, tmp_path):
    data, copy = tmp_path / "data", tmp_path / "copy"
    local.enroll(*PARTS.values())
    back_up(data, copy)
    for folder, target, replace in [
        (data, copy, False),
        (data, data / "catalog.sqlite", True),
        (tmp_path / "mistyped", copy, True),
    ]:
        with pytest.raises(BadInput):
            back_up(folder, target, replace)
    whole = copy.read_bytes()
    newer = whole[:60] + (len(MIGRATIONS) + 1).to_bytes(4) + whole[64:]
    for content in (b"", b"text" * 100, whole[: len(whole) // 2], newer):
        copy.write_bytes(content)
        with pytest.raises(CatalogError):
            restore(data, copy, replace=True)
        assert copy.read_bytes() == content
    assert local.describe().shapes == len(PARTS)


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_store_of_each_format_is_still_read(tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as connection:
        connection.executescript((STORES / f"format-{version}.sql").read_text())
    back_up(tmp_path, tmp_path / "copy")
    restore(tmp_path / "restored", tmp_path / "copy")
    for folder in (tmp_path, tmp_path / "restored"):
        with Local(folder) as local:
            assert [(e.id, e.holes, e.mm_per_unit) for e in local.list_shapes()] == [
                ("hook", 1, None),
                ("key", 1, 0.25),
            ]
            assert names(local.recognize(picture_of("key"))) == ["key"]


def test_stopping_answers_the_frames_already_read_and_then_sends_the_client_away(tmp_path):
    workers, frames, answers = Watched(), queue.SimpleQueue(), []

    def read():
        with Client(address, patience=0) as client:
            try:
                answers.extend(each.frame for each in client.stream(iter(frames.get, None)))
            except Unavailable as error:
                answers.append(str(error))

    with front_end(tmp_path, workers) as address:
        workers.gate.clear()
        reader = threading.Thread(target=read)
        reader.start()
        frames.put(picture_of("key")), frames.put(picture_of("key"))
        wait_until(lambda: workers.frames == 2)
        threading.Timer(2.5, workers.gate.set).start()
    reader.join()
    frames.put(None)
    assert answers[:2] == [0, 1] and "shutting down" in answers[2]


def test_an_operator_watches_a_secured_server(tmp_path):
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    (tmp_path / "tokens").write_text(f"write {TOKEN}")
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    options = ["--tokens", tmp_path / "tokens", "--tls-cert", pem, "--tls-key", pem]
    options += ["--metrics", "127.0.0.1:0", "--fitters", "1", "--aggregators", "1"]
    web = build_opener(
        ProxyHandler({}), HTTPSHandler(context=ssl.create_default_context(cafile=ca))
    )

    with Server(tmp_path / "data", *options) as server:
        with Client(server.address, tls=ca) as stranger, pytest.raises(Unauthenticated):
            stranger.status()
        with Client(server.address, token=TOKEN, tls=ca) as client:
            client.enroll(PARTS["key"])
            late = [Capture("camera", 0, picture_of("key"), count) for count in (3, 5)]
            assert [names(each) for each in client.stream([*late, b"junk"])] == [["key"]] * 2 + [[]]

        for url in (server.metrics, f"{server.page}api/status"):
            with pytest.raises(HTTPError, match="401"):
                web.open(url)
        reply = web.open(Request(server.metrics, headers={"Authorization": f"Bearer {TOKEN}"}))
        values = {
            (sample.name.removeprefix("shapestream_"), *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(reply.read().decode())
            for sample in family.samples
        }
        expected = {
            ("frames_total", "answered"): 2,
            ("frames_total", "error"): 1,
            ("dropped_frames_total", "source"): 5,
            ("refused_calls_total", "UNAUTHENTICATED"): 2,
            ("ready_actors", "shard 0"): 1,
            ("waiting_frames",): 0,
            ("shapes",): 1,
        }
        assert {key: values[key] for key in expected} == expected
        stages = "queue", "fit", "shards", "aggregate", "transport", "total"
        assert all(values["stage_seconds_sum", stage] > 0 for stage in stages)

        where = "--server", server.address, "--tls-ca", ca, "--token-file", tmp_path / "token"
        assert "serving" in (table := run("status", *where).stdout) and "shard 0" in table
        status = json.loads(run("status", "--json", *where).stdout)
        assert (status["serving"], status["shapes"], status["frames"]) == (True, 1, 3)
        assert server.stop() == 0
    assert "needs a token" in server.log() and TOKEN not in server.log()
