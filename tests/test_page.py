"""The page's server, without a browser: who may call it, what it answers, and the explanations."""

import asyncio
import http.client
import json
import socket
import ssl
from contextlib import ExitStack, closing
from functools import partial
from urllib.parse import urlencode, urlsplit

import aiohttp
import cv2
import numpy as np
import pytest
import shapely
import trustme
from harness import PARTS, POSE, overlapping, page_of, picture_of, png, wait_until

from shapestream.cli.demo.parts import stranger
from shapestream.cli.demo.scene import moved, photograph, placement
from shapestream.client import Client
from shapestream.common.errors import BadInput, NotFound, Overloaded, Unavailable
from shapestream.common.inputs import RecognizeOptions
from shapestream.common.results import Result
from shapestream.common.shapes import Shape
from shapestream.engine.matching.explain import explain
from shapestream.engine.service.session import Session
from shapestream.server.access import Access, Role
from shapestream.server.metrics import Metrics
from shapestream.server.page import catalog, site
from shapestream.server.security import Security
from shapestream.server.watching import Broadcasts

TOKENS = Access({"viewer": Role.READ, "owner": Role.WRITE})
SQUARE = np.array([[0, 0], [9, 0], [9, 9], [0, 9]], float)


class Page:
    def __init__(self, url, address):
        self.url, self.host, self.address = url, urlsplit(url).netloc, address

    def request(self, method, path, body=None, headers=None, **query):
        with closing(http.client.HTTPConnection(self.host)) as connection:
            connection.request(method, f"{path}?{urlencode(query)}", body, headers or {})
            response = connection.getresponse()
            data = response.read()
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.loads(data) if is_json else data

    def converse(self, opening, *frames, **options):
        """The last reply to each frame; without frames, the one reply to the opening."""

        async def talk():
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(f"{self.url}api/stream", **options) as stream,
            ):
                await stream.send_json(opening)
                replies = []
                for frame in frames or [None]:
                    if frame is not None:
                        await stream.send_bytes(frame)
                    while not (reply := await stream.receive_json()).get("final", True):
                        pass
                    replies.append(reply)
                return replies

        return asyncio.run(talk())


@pytest.fixture
def serve(local):
    with ExitStack() as stack:

        def start(access=None, **options):
            security = Security(access or Access())
            url, address = stack.enter_context(
                page_of(local._service, security=security, **options)
            )
            return Page(url, address)

        yield start


@pytest.fixture
def stages(local):
    local.enroll(*PARTS.values())
    local._service.index.update()
    return local._service.workers


def test_another_site_can_neither_read_nor_change(serve, local):
    page = serve()
    local.enroll(PARTS["key"])
    port = page.host.partition(":")[2]
    for headers in [
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": f"rebound.test:{port}", "Origin": f"http://rebound.test:{port}"},
        {"Host": "127.0.0.1.rebound.test"},
    ]:
        assert page.request("GET", "/api/shapes", headers=headers)[0] == 403
        assert page.request("DELETE", "/api/shapes", headers=headers, id="key")[0] == 403
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            page.converse({}, b"", headers=headers)
    for host in (page.host, f"localhost:{port}", "[::1]:8000"):
        own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert page.request("GET", "/api/catalog", headers=own)[1]["shapes"] == 1


def test_only_the_pages_own_files_are_served(serve):
    page = serve()
    assert b"<title>Shapestream" in page.request("GET", "/")[1]
    for file in site._STATIC.rglob("*.*"):
        path = f"/{file.relative_to(site._STATIC).as_posix()}".removesuffix("index.html")
        assert page.request("GET", path) == (200, file.read_bytes())
    for path in ("/../site.py", "/%2e%2e/site.py", "/base/../../site.py", "/missing.js"):
        assert page.request("GET", path)[0] == 404


def test_tokens_and_roles(serve, local):
    page = serve(TOKENS)
    local.enroll(PARTS["key"])

    def status(token, method, path="/api/shapes"):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return page.request(method, path, headers=headers, id="key")[0]

    assert [status(token, "GET") for token in (None, "owne", "viewer")] == [401, 401, 200]
    assert status("viewer", "DELETE") == status("viewer", "POST") == 403
    assert status("viewer", "POST", "/api/populations") == 403
    viewer, wrong = (["shapestream", f"token.{each.hex()}"] for each in (b"viewer", b"\xff"))
    for protocols in ([], wrong):
        with pytest.raises(aiohttp.WSServerHandshakeError, match="401"):
            page.converse({"watch": 1}, protocols=protocols)
    assert page.converse({}, picture_of("key"), protocols=viewer)[0]["objects"][0]["id"] == "key"
    assert status("owner", "DELETE") == 200 and not list(local.list_shapes())
    with pytest.raises(BadInput, match="no spaces"):
        Access({"": Role.WRITE})


def test_bad_input_is_answered_in_words(serve, local):
    page = serve()
    local.enroll(PARTS["key"])
    broken, good = page.converse({"track": True}, b"junk", picture_of("key"))
    assert "not a picture" in broken["error"] and good["objects"][0]["id"] == "key"
    for opening in ([], {"watch": "1"}, {"other": 1}):
        assert "begins with its options" in page.converse(opening)[0]["fatal"]
    assert page.converse({"template": "none"})[0]["status"] == 404
    assert page.request("POST", "/api/explanation", b"junk", x=1, y=1)[0] == 400
    assert page.request("POST", "/api/explanation", picture_of("key"), x="nan", y=1)[0] == 400
    status, answer = page.request("POST", "/api/picture", b"", {"Content-Length": str(2**30)})
    assert status == 400 and "limit" in answer["error"]


def test_the_page_and_grpc_share_one_limit_and_one_set_of_metrics(serve):
    metrics = Metrics()
    page, counted = serve(max_streams=1, metrics=metrics), metrics.registry.get_sample_value

    async def while_streaming():
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{page.url}api/stream"):
            with Client(page.address) as client, pytest.raises(Overloaded):
                client.describe()
            return page.request("GET", "/api/status")[0], page.request("GET", "/api/shapes")

    status, (refusal, answer) = asyncio.run(while_streaming())
    assert (status, refusal) == (200, 429) and "limit of 1 streams" in answer["error"]
    assert counted("shapestream_refused_calls_total", {"code": "RESOURCE_EXHAUSTED"}) == 2
    wait_until(lambda: page.request("GET", "/api/shapes")[0] == 200, 20)
    page.converse({}, picture_of("key"), b"junk")
    for outcome in ("answered", "error"):
        wait_until(partial(counted, "shapestream_frames_total", {"outcome": outcome}), 20)


def test_the_page_over_tls(local, tmp_path):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(trusting := ssl.create_default_context())
    local.enroll(PARTS["key"])
    with page_of(local._service, security=Security.load(None, pem, pem, False)) as (url, address):
        page, origin = Page(url, address), {"Origin": url.removesuffix("/")}
        (answer,) = page.converse({}, picture_of("key"), ssl=trusting, headers=origin)
        assert url.startswith("https://") and answer["objects"][0]["id"] == "key"
        with pytest.raises(ConnectionError):
            page.request("GET", "/")


def test_paging_by_prefix(serve, local, monkeypatch):
    monkeypatch.setattr(catalog, "PAGE", 3)
    ids = ["Bolt", "bo", "bolt", "bolt%", "bolt-1", "bolt-2", "bolt-3", "bolt\U0001f529", "bolu"]
    local.enroll(*(Shape(id, SQUARE) for id in ids))
    page = serve()

    def pages(prefix, after=""):
        found = page.request("GET", "/api/shapes", prefix=prefix, after=after)[1]
        rest = pages(prefix, found["next"]) if found["next"] else []
        return [[shape["id"] for shape in found["shapes"]], *rest]

    assert pages("") == [ids[:3], ids[3:6], ids[6:]]
    assert pages("BOLT") == [["Bolt", "bolt", "bolt%"], ids[4:7], [ids[7]]]
    assert pages("bolt%") == [["bolt%"]]
    assert pages("c") == pages(" ") == [[]]


def test_a_preview_stores_nothing_and_saves_exactly_what_it_showed(serve, local):
    page = serve()
    (draft,) = page.request("POST", "/api/preview", picture_of("key"), name="key.png")[1]
    assert len(draft["thumbnail"]) == 2 and not list(local.list_shapes())
    page.request("POST", "/api/shapes", json.dumps(draft["shape"]), name="shapes.jsonl")
    assert local.get("key").outline.tolist() == draft["shape"]["outline"]


def test_the_default_port_gives_way_but_a_chosen_one_does_not(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        monkeypatch.setattr(site, "DEFAULT_PAGE", address)
        with site.page_socket(None) as other:
            assert other.getsockname() != taken.getsockname()
        with pytest.raises(Unavailable, match="in use"):
            site.page_socket(address)


def test_a_stream_is_relayed_only_while_it_is_watched():
    broadcasts, seen, result = Broadcasts(), [], Result()
    with broadcasts.offering() as broadcast:
        with broadcasts.find(broadcast.number).watched_by(lambda *pair: seen.append(pair)):
            assert list(broadcast.relayed(b"watched", iter([result]))) == [result]
        answers = iter([result])
        assert broadcast.relayed(b"unwatched", answers) is answers
    assert seen == [(b"watched", result)] and not broadcasts.all()


def test_an_explanation_shows_the_votes_and_where_the_part_deviates(stages):
    pixels = photograph([(PARTS["bracket"], POSE)], (400, 400))
    nick = moved(np.array([[20.0, 65]]), POSE)[0]
    cv2.circle(pixels, np.rint(nick).astype(int).tolist(), 7, pixels[0, 200].tolist(), -1)
    why = explain(stages, png(pixels), tuple(moved(np.array([[-60.0, 0]]), POSE)[0]))

    assert why.detection.id == why.fits[0].id == "bracket"
    assert "already recognized" in why.unteachable
    points = np.concatenate(why.fits[0].rings)
    far = np.hypot(*(points[:, :2] - nick).T) > 12
    assert points[far, 2].max() < 1 and 5 < points[~far, 2].max() < 7.5

    votes = [patch.vote for patch in why.patches]
    assert max(set(votes), key=votes.count) == "bracket"
    edges = shapely.MultiLineString([shapely.LinearRing(ring) for ring in why.seen])
    lines = [shapely.LineString(patch.points) for patch in why.patches]
    assert all(edges.buffer(0.1).contains(line) for line in lines)
    assert 0.05 < np.median([line.length for line in lines]) / edges.length < 0.6


def test_every_part_is_explained_from_its_center(stages, local):
    runners_up = 0
    for name in PARTS:
        (found,) = local.recognize(picture_of(name)).objects
        best, *others = explain(stages, picture_of(name), found.center).fits
        assert best.id == name and all(f.id != name and f.score < 0.7 for f in others)
        runners_up += len(others)
    assert runners_up > len(PARTS) / 2


def test_each_of_two_overlapping_parts_is_explained(stages):
    for found in ("key", (200, 170)), ("hook", (260, 260)):
        assert explain(stages, overlapping(), found[1]).detection.id == found[0]
    with pytest.raises(NotFound):
        explain(stages, png(photograph([], (400, 400))), (200, 200))


@pytest.mark.parametrize(
    ("x", "neighbors", "cause"),
    [(200, [], None), (40, [], "edge cuts it"), (200, [PARTS["key"]], "touches another")],
)
def test_only_a_whole_lone_object_can_be_taught(stages, x, neighbors, cause):
    placed = [(stranger(), placement(x, 200)), *((n, placement(350, 200)) for n in neighbors)]
    why = explain(stages, png(photograph(placed, (520, 400))), (x, 200))
    assert why.detection.id is None and why.detection.reason
    if cause:
        assert cause in why.unteachable
    else:
        truth = shapely.LinearRing(moved(stranger().outline, placement(x, 200)))
        assert why.unteachable is None
        assert truth.hausdorff_distance(shapely.LinearRing(why.seen[0])) < 1


def test_a_taught_object_is_named_in_its_streams_next_frame(local):
    local.enroll(*(shape for name, shape in PARTS.items() if name != "lever"))
    session = Session(local._service, RecognizeOptions(track=True), False)
    frame = picture_of("lever")
    for _ in range(10):  # by now the tracker rests from searching for it
        ((unknown,),) = (result.objects for result in session.recognize(frame))
    outline, *holes = explain(local._service.workers, frame, unknown.center).seen
    local.enroll(Shape("taught", outline, tuple(holes)))
    ((named,),) = (result.objects for result in session.recognize(frame))
    assert (unknown.id, named.id, named.track, len(named.holes)) == (
        None,
        "taught",
        unknown.track,
        3,
    )
