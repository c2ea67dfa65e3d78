"""The wire: what clients in other languages rely on, flow control, and the asyncio client."""

import asyncio
import itertools
import json
import shutil
import socket
import subprocess
import threading
import time
from base64 import b64encode
from contextlib import aclosing

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from harness import PARTS, PATIENCE, front_end, names, overlapping, picture_of, wait_until

from shapestream.client import (
    AsyncClient,
    BadInput,
    Client,
    ContourBatch,
    DeadlineExceeded,
    NotFound,
    Unavailable,
)
from shapestream.client.connection import channel_settings
from shapestream.common.limits import FRAMES_IN_FLIGHT
from shapestream.common.results import Detection, Result
from shapestream.engine.workers import LocalWorkers, Step
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import shapestream_pb2_grpc as rpc


def channel_to(address):
    return grpc.insecure_channel(*channel_settings(address))


def request(**frame):
    return pb.RecognizeRequest(frame=pb.Frame(**frame))


@pytest.fixture
def stub(server, client):
    client.enroll(*PARTS.values())
    with channel_to(server.address) as channel:
        yield rpc.ShapestreamStub(channel)


def test_health(server):
    with channel_to(server.address) as channel:
        for name in ("", "shapestream.v1.Shapestream"):
            check = health_pb2.HealthCheckRequest(service=name)
            reply = health_pb2_grpc.HealthStub(channel).Check(check)
            assert reply.status == reply.SERVING


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="needs grpcurl")
def test_grpcurl_needs_only_reflection(server):
    def call(method, message):
        method = f"shapestream.v1.Shapestream/{method}"
        command = ["grpcurl", "-plaintext", "-d", "@", server.address, method]
        return json.loads(subprocess.check_output(command, input=json.dumps(message), text=True))

    data = b64encode(picture_of("key")).decode()
    reply = call("Enroll", {"items": [{"upload": {"name": "key.png", "data": data}}]})
    assert reply["enrollments"] == [{"source": "key.png", "status": "STATUS_ADDED", "id": "key"}]
    assert call("RecognizeOne", {"frame": {"encoded": data}})["objects"][0]["id"] == "key"


def test_malformed_frames_are_refused_alone_and_closing_ends_an_open_frame(stub):
    outline = pb.Contour(xy=PARTS["cam"].outline.ravel() + 200)
    hole = pb.Contour(xy=PARTS["cam"].holes[0].ravel() + 200)
    requests = [
        pb.RecognizeRequest(),
        request(pixels=pb.Pixels(width=2**32 - 1, height=2**32 - 1, channels=3, data=b"abc")),
        request(pixels=pb.Pixels(width=1, height=1, channels=1, depth=9, data=b"a")),
        request(contours=pb.ContourBatch(contours=[pb.Contour(xy=[1, 2, 3])])),
        request(contours=pb.ContourBatch(contours=[outline, hole], more=True)),
    ]
    *refused, closed = (each for each in stub.Recognize(iter(requests)) if each.final)
    causes = ["no frame", "3 were sent", "known depth", "rows of 2"]
    assert all(cause in each.error for cause, each in zip(causes, refused, strict=True))
    assert (closed.frame, closed.objects[0].id) == (4, "cam")


@pytest.mark.parametrize(
    "requests",
    [
        [request(encoded=b""), pb.RecognizeRequest(options=pb.RecognizeOptions(track=True))],
        [pb.RecognizeRequest(options=pb.RecognizeOptions(plane=pb.Plane(matrix=[0] * 9)))],
    ],
)
def test_bad_options_end_the_stream(stub, requests):
    with pytest.raises(grpc.RpcError) as raised:
        list(stub.Recognize(iter(requests)))
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_pages(stub):
    first = stub.ListShapes(pb.ListShapesRequest(page_size=4))
    last = stub.ListShapes(pb.ListShapesRequest(page_size=4, page_token=first.next_page_token))
    assert [entry.id for entry in (*first.entries, *last.entries)] == sorted(PARTS)
    assert last.next_page_token == ""


def test_proxy_settings_do_not_apply_to_loopback(server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:  # which never answers
        for name in ("grpc_proxy", "https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_grpc_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with Client(server.address, timeout=10) as client:
            assert client.describe().shards == 3


def test_a_missing_server_is_reported_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with Client(f"127.0.0.1:{unused.getsockname()[1]}") as client:
            for call in (client.describe, lambda: list(client.stream([b"frame"]))):
                with pytest.raises(Unavailable, match="shapestream serve"):
                    call()


def test_the_asyncio_client_makes_the_same_calls(server, tmp_path):
    (tmp_path / "key.png").write_bytes(picture_of("key"))

    async def frames():
        for frame in (picture_of("hook"), None, ContourBatch([], more=True)):
            yield frame

    def failing():
        yield picture_of("key")
        raise ZeroDivisionError

    async def use():
        async with AsyncClient(server.address) as client:
            assert await client.enroll(tmp_path, PARTS["hook"]) == ["key", "hook"]
            assert [entry.id async for entry in client.list_shapes()] == ["hook", "key"]
            np.testing.assert_array_equal((await client.get("hook")).outline, PARTS["hook"].outline)
            assert names(await client.recognize(tmp_path / "key.png")) == ["key"]
            good, bad, blank = [each async for each in client.stream(frames())]
            assert names(good) == ["hook"] and "NoneType" in bad.error and blank.frame == 2
            finals = [each.final async for each in client.stream([overlapping()], provisional=True)]
            assert finals[-2:] == [False, True]
            async with aclosing(client.stream(itertools.repeat(picture_of("key")))) as endless:
                assert names(await anext(endless)) == ["key"]
            with pytest.raises(ZeroDivisionError):
                [each async for each in client.stream(failing())]
            assert await client.remove("key", "other") == ["key"]
            with pytest.raises(NotFound):
                await client.get("key")
            with pytest.raises(BadInput):
                await client.recognize(b"")

    asyncio.run(use())


class Watched(LocalWorkers):
    """The engine in the test's own process, where it can be counted and held up."""

    def __init__(self):
        super().__init__()
        self.frames = self.fits = 0
        self.gate = threading.Event()
        self.gate.set()
        self.hold_after_ranking = False
        self.answer = None

    def fit(self, task, /, *args, **kwargs):
        assert self.gate.wait(PATIENCE)
        self.fits += 1
        return super().fit(task, *args, **kwargs)

    def advance(self, stream, frame, provisional):
        self.frames += 1
        if self.answer:
            yield Step(self.answer, stream)
            return
        for step in super().advance(stream, frame, provisional):
            if self.hold_after_ranking:
                self.hold_after_ranking = False
                self.gate.clear()
            yield step


@pytest.fixture
def watched(tmp_path):
    workers = Watched()
    with (
        front_end(tmp_path, workers) as workers.address,
        Client(workers.address) as workers.client,
    ):
        workers.client.enroll(*PARTS.values())
        yield workers
        workers.gate.set()


def settled(count):
    """A count, once it has stopped growing."""
    while True:
        before = count()
        time.sleep(0.4)
        if count() == before:
            return before


def test_the_first_ranking_arrives_before_the_last_patches_are_fitted(watched):
    watched.hold_after_ranking = True
    results = watched.client.stream([overlapping()], provisional=True)
    first, fits = next(results), watched.fits
    assert not first.final
    watched.gate.set()
    assert names(list(results)[-1]) == ["hook", "key"]
    assert watched.fits > fits


def test_an_easy_frame_stops_early(watched):
    before = watched.fits
    assert names(watched.client.recognize(picture_of("key"))) == ["key"]
    assert watched.fits == before + 1


def test_a_client_that_stops_reading_stops_being_served(watched):
    watched.answer = Result((Detection(None, 0, (), (0, 0), np.zeros((60_000, 2))),))  # 1 MB
    with channel_to(watched.address) as channel:
        call = rpc.ShapestreamStub(channel).Recognize(iter([request(encoded=b"frame")] * 500))
        wait_until(lambda: watched.frames)
        stalled = settled(lambda: watched.frames)
        assert stalled < 100  # the rest of the slack is HTTP/2's window
        assert [next(call).frame for _ in range(stalled + 1)] == list(range(stalled + 1))


def test_a_deadline_ends_the_call_and_drops_its_waiting_frames(watched):
    watched.gate.clear()
    with Client(watched.address, timeout=1) as hasty, pytest.raises(DeadlineExceeded):
        list(hasty.stream(itertools.repeat(picture_of("key"))))
    settled(lambda: watched.frames)
    watched.gate.set()
    assert settled(lambda: watched.frames) == 2 < FRAMES_IN_FLIGHT
    assert names(watched.client.recognize(picture_of("key"))) == ["key"]


def test_leaving_a_stream_cancels_it(watched):
    for _ in watched.client.stream(itertools.repeat(picture_of("key"))):
        break
    assert settled(lambda: watched.frames) <= 1 + FRAMES_IN_FLIGHT


def test_a_port_is_never_shared(watched, tmp_path):
    port = int(watched.address.rpartition(":")[2])
    with pytest.raises(Unavailable), front_end(tmp_path, port=port):
        pass
