"""Tokens, TLS and limits."""

import asyncio
import os
import queue
import re
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from harness import PARTS, PATIENCE, front_end, names, picture_of, wait_until

from shapestream.client import (
    AsyncClient,
    BadInput,
    Client,
    Forbidden,
    Overloaded,
    Shape,
    Unauthenticated,
    Unavailable,
)
from shapestream.client.connection import Connection, channel_settings
from shapestream.engine.local import Local
from shapestream.server import streams
from shapestream.server.access import Access, Role
from shapestream.server.gate import role_for
from shapestream.server.listener import SERVICES
from shapestream.server.security import Security, read_tokens

READER, WRITER = "r" * 16, "w" * 16
ACCESS = Access({READER: Role.READ, WRITER: Role.WRITE})
ROOT = Path(__file__).parents[1]
METHODS = [f"/{each.full_name}/{method.name}" for each in SERVICES for method in each.methods]


def test_every_call_needs_a_token_and_only_health_checks_do_not(tmp_path):
    def code(method, token):
        call = channel.stream_stream(method)(iter([b""]), metadata=[("authorization", token)])
        try:
            list(call)
        except grpc.RpcError:
            return call.code()

    writing = {m for m in METHODS if re.search("/(Enroll|Remove|Learn|Add|Scale)", m)}
    assert writing == {method for method in METHODS if role_for(method) is Role.WRITE}
    with (
        front_end(tmp_path, security=Security(ACCESS)) as address,
        grpc.insecure_channel(*channel_settings(address)) as channel,
    ):
        for method in [*METHODS, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"]:
            for token in ("", "Bearer wrong", f"Basic {WRITER}"):
                assert code(method, token) is grpc.StatusCode.UNAUTHENTICATED
            denied = code(method, f"Bearer {READER}") is grpc.StatusCode.PERMISSION_DENIED
            assert denied == (method in writing)
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING


def test_tls_and_roles_through_both_clients(tmp_path):
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    (tmp_path / "tokens").write_text(f"\ufeff# ours\r\nread {READER}\r\n\r\nwrite {WRITER}\r\n")

    async def read():
        async with AsyncClient(address, token=READER, tls=ca) as reader:
            with pytest.raises(Forbidden):
                await reader.remove("key")
            return [names(each) async for each in reader.stream([picture_of("key")])]

    security = Security.load(tmp_path / "tokens", pem, pem, False)
    with front_end(tmp_path / "data", security=security) as address:
        with Client(address, token=WRITER, tls=ca) as writer:
            writer.enroll(PARTS["key"])
        assert asyncio.run(read()) == [["key"]]
        for options, error in [
            ({"token": READER, "tls": ca}, Forbidden),
            ({"tls": ca}, Unauthenticated),
            ({"token": WRITER}, Unavailable),
            ({"token": WRITER, "tls": tmp_path / "other.pem"}, Unavailable),
        ]:
            with Client(address, **options) as client, pytest.raises(error):
                client.enroll(PARTS["hook"])
    with pytest.raises(BadInput, match="not a PEM certificate"):
        Security.load(None, ca, pem, False)


def test_beyond_loopback_a_server_needs_tokens_and_encryption():
    Security().check("::1")
    Security(ACCESS, plaintext=True).check("0.0.0.0")
    for security, cause in [(Security(plaintext=True), "--tokens"), (Security(ACCESS), "--tls")]:
        for host in ("0.0.0.0", "::", "camera.example"):
            with pytest.raises(BadInput, match=cause):
                security.check(host)


def test_a_client_encrypts_a_token_that_leaves_the_machine():
    assert Connection("camera.example:1", token=READER).credentials()
    assert not Connection("camera.example:1", token=READER, tls=False).credentials()
    assert not Connection("127.0.0.1:1", token=READER).credentials()


@pytest.mark.parametrize(
    "text", ["", "secret" * 4, "write secret", f"admin {WRITER}", f"read {WRITER}\nwrite {WRITER}"]
)
def test_a_bad_token_file_is_refused_without_quoting_it(tmp_path, text):
    (tmp_path / "file").write_text(text)
    with pytest.raises(BadInput) as raised:
        read_tokens(tmp_path / "file")
    message = str(raised.value).removeprefix(str(tmp_path))
    assert "secret" not in message and WRITER not in message


def test_streams_past_the_limit_are_refused_and_those_that_vanish_make_room(tmp_path):
    with front_end(tmp_path, max_streams=2) as address, Client(address) as client:
        with ExitStack() as stack:
            for _ in range(2):
                frames = queue.SimpleQueue()
                stack.callback(frames.put, None)
                frames.put(picture_of("key"))
                next(stack.enter_context(closing(client.stream(iter(frames.get, None)))))
            with pytest.raises(Overloaded, match="limit of 2"):
                client.recognize(picture_of("key"))
            assert client.status().calls == 2
        wait_until(lambda: client.status().calls == 0, 10)
        assert names(client.recognize(picture_of("key"))) == []


def test_frames_past_the_memory_budget_are_refused_and_the_budget_comes_back(tmp_path, monkeypatch):
    frame = picture_of("key")
    monkeypatch.setattr(streams, "MAX_WAITING_BYTES", len(frame) * 3 // 2)
    with front_end(tmp_path) as address, Client(address) as client:
        with pytest.raises(Overloaded):
            list(client.stream([frame * 2]))
        for _ in range(3):
            client.recognize(frame)


def test_ids_never_become_paths(tmp_path):
    ids = ["../escaped", str(tmp_path / "absolute"), "a/b", "..", "index/x.segment1", "CON"]
    with Local(tmp_path / "data") as local:
        assert local.enroll(*(Shape(id, PARTS["hook"].outline) for id in ids)) == ids
        assert [local.get(id).id for id in ids] == ids
    files = [str(each.relative_to(tmp_path)) for each in tmp_path.rglob("*")]
    ours = r"data(/catalog\.sqlite|/index(/[0-9a-f]{32}\.\w+)?)?"
    assert [file for file in files if not re.fullmatch(ours, file)] == []


def test_only_calls_between_our_own_actors_are_unpickled():
    loaders = r"import (\w*pickle|marshal|shelve|joblib)|from \w*pickle|allow_pickle=True"
    folders = ("actors", "cli", "client", "common", "engine", "protos", "server")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    assert [f for f in files if re.search(loaders, f.read_text())] == [ROOT / "actors/calls.py"]


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_hostile_frames_end_within_a_cap_on_memory_and_time(local):
    local.enroll(PARTS["key"])  # compiles, which the cap leaves no time for
    ended = subprocess.run(
        [sys.executable, ROOT / "benchmarks/limits.py", "--quick"],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
