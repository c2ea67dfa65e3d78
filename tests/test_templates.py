"""Learning, detecting and searching by population: in process, and through a real server."""

import asyncio
import csv
import itertools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import aiohttp
import av
import cv2
import grpc
import numpy as np
import pytest
from harness import alive, png, wait_until
from test_solids import lumpy

from shapestream.cli.demo.cells import slide
from shapestream.cli.main import app
from shapestream.client import (
    AsyncClient,
    BadInput,
    Client,
    Comparison,
    ContourBatch,
    NotFound,
    Plane,
    Status,
    label_image,
)
from shapestream.client.connection import channel_settings
from shapestream.common import lessons
from shapestream.engine.local import Local
from shapestream.engine.solids.surface import solid_of
from shapestream.protos import templates_pb2 as pb
from shapestream.protos import templates_pb2_grpc as rpc

STEPS = 150
SLIDES = {f"s{seed}": slide(seed) for seed in range(3)}
IMAGES = {name: each.pixels for name, each in SLIDES.items()}
MASKS = {name: each.labels for name, each in SLIDES.items()}
NEW = slide(10)
ROUND, LONG = (1.0, 1.2), (2.2, 2.7)
TURN = np.linspace(0, 2 * np.pi, 60, endpoint=False)
DISC = np.column_stack([np.cos(TURN), np.sin(TURN)])


@pytest.fixture(scope="module")
def places(tmp_path_factory, running_server):
    """A data folder and a server, each of which has learned "cells"."""
    data = tmp_path_factory.mktemp("templates")

    def learn(recognizer):
        steps = []
        recognizer.templates.learn("cells", IMAGES, MASKS, steps=STEPS, progress=steps.append)
        assert [s.done for s in steps] == sorted(s.done for s in steps) and len(steps) > 3

    with Local(data) as local, Client(running_server.address) as client:
        with ThreadPoolExecutor() as pool:
            list(pool.map(learn, (local, client)))
        yield {"data": (local, str(data)), "server": (client, running_server.address)}


@pytest.fixture(params=["data", "server"])
def place(request, places):
    recognizer, where = places[request.param]
    yield recognizer, [f"--{request.param}", where]
    templates, populations = recognizer.templates, recognizer.populations
    templates.remove(*(each.name for each in templates.list() if each.name != "cells"))
    populations.remove("cells", *(each.name for each in populations.list("cells")))


@pytest.fixture
def templates(place):
    return place[0].templates


@pytest.fixture
def populations(place):
    return place[0].populations


@pytest.fixture
def shapestream(place, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = app([*arguments, *place[1]], result_action="return_value")
        return status or 0, *capsys.readouterr()

    return call


def f1(true, found):
    shared = np.zeros((true.max() + 1, found.max() + 1))
    np.add.at(shared, (true, found), 1)
    union = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
    return 2 * (shared > union / 2)[1:, 1:].sum() / (int(true.max()) + int(found.max()))


def save(path, pixels):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(png(pixels))


def test_touching_cells_are_separated_alike_in_process_and_by_the_server(places):
    crowded = slide(11, count=70)
    assert (
        cv2.connectedComponents((crowded.labels > 0).view(np.uint8))[0] < 0.7 * crowded.labels.max()
    )
    plane = Plane.from_scale(0.01)
    local, remote = (
        r.templates.detect("cells", crowded.pixels, plane=plane) for r, _ in places.values()
    )
    assert f1(crowded.labels, label_image(remote)) > 0.92
    assert np.array_equal(label_image(local), label_image(remote))
    for a, b in zip(local.objects, remote.objects, strict=True):
        assert a.parameters == pytest.approx(b.parameters) and a.on_border == b.on_border
        assert a.outline == pytest.approx(b.outline)
        assert b.sizes == pytest.approx((a.area / 1e4, a.length / 100, a.width / 100))


def test_a_detect_stream_can_be_watched_from_the_page(places, running_server):
    url = f"{running_server.page}api"
    censuses = places["server"][0].templates.stream("cells", itertools.repeat(NEW.pixels))

    async def watch():
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{url}/stream") as socket,
        ):
            status = await (await session.get(f"{url}/status")).json()
            await socket.send_json({"watch": status["streams"][-1]["number"]})
            await socket.send_str("next")
            shown = asyncio.create_task(socket.receive_bytes())
            while not shown.done():
                await asyncio.to_thread(next, censuses)
            return shown.result(), await socket.receive_json()

    with closing(censuses):
        first = next(censuses)
        jpeg, census = asyncio.run(watch())
    assert jpeg.startswith(b"\xff\xd8") and len(census["objects"]) == len(first.objects) > 0


def test_a_bad_frame_spoils_no_other(templates):
    blank = np.full_like(NEW.pixels, 232)
    frames = [
        NEW.pixels,
        b"junk",
        "gone.png",
        ContourBatch([]),
        blank,
        blank[:1, :1],
        png(NEW.pixels),
    ]
    answers = list(templates.stream("cells", frames))
    assert [each.frame for each in answers] == list(range(7))
    assert [bool(each.error) for each in answers] == [0, 1, 1, 1, 0, 0, 0]
    assert "No such file" in answers[2].error and not answers[4].objects
    assert len(answers[0].objects) == len(answers[-1].objects) > 20
    with pytest.raises(NotFound, match="'worms'"):
        templates.detect("worms", NEW.pixels)


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        (MASKS | {"s1": MASKS["s1"][:-8]}, "s1: the mask is 360x272, but s1 is 360x280"),
        (MASKS | {"s2": 0 * MASKS["s2"]}, "s2: the mask holds no object"),
        (MASKS | {"s0": b"junk"}, "s0: not a picture"),
        (MASKS | {"other": MASKS["s0"]}, "other: no picture has"),
        ({"s0": MASKS["s0"]}, "s1: it has no mask"),
    ],
)
def test_a_bad_mask_is_named_and_nothing_is_stored(templates, masks, message):
    with pytest.raises(BadInput, match=message):
        templates.learn("bad", IMAGES, masks)
    assert [each.name for each in templates.list()] == ["cells"]


def test_too_many_examples_are_refused(templates):
    with pytest.raises(BadInput, match="at most 1,000 pictures"):
        templates.learn("many", {str(n): b"" for n in range(lessons.MAX_EXAMPLES + 1)})


def test_a_template_is_replaced_only_when_asked_and_then_loses_its_populations(
    templates, populations
):
    steps = []
    templates.learn("cells", IMAGES, MASKS, steps=STEPS, progress=steps.append)
    assert steps == []  # the same course is not taken twice

    assert not templates.learn_outline("blob", DISC).has_appearance
    picture = slide(1, ROUND).pixels
    populations.add("blob", "kept", picture)

    def stretch():
        return np.median(
            [o.parameters["stretch"] for o in templates.detect("blob", picture).objects]
        )

    before = stretch()
    with pytest.raises(BadInput, match="--replace"):
        templates.learn_outline("blob", DISC * (1.5, 1))
    assert len(populations.list("blob")) == 1
    assert templates.learn_outline("blob", DISC * (1.5, 1), replace=True).populations == 0
    assert stretch() < before - 0.1
    assert list(templates.remove("blob", "other")) == ["blob"]


def test_pictures_are_ranked_by_their_populations(populations):
    for seed, (name, stretch) in enumerate({"round": ROUND, "long": LONG}.items()):
        assert populations.add("cells", name, slide(seed, stretch).pixels)[0] is Status.ADDED
    query = slide(9, LONG).pixels
    for metric in ("bhattacharyya", "chi-squared", "intersection"):
        ranking = populations.search("cells", query, Comparison(["stretch", "area"], 4, metric))
        assert [each.name for each in ranking.matches] == ["long", "round"]
        assert ranking.centers.shape == ranking.query.histograms.shape == (2, 4)
    assert populations.add("cells", "long", slide(1, LONG).pixels)[0] is Status.UNCHANGED
    for call, message in [
        (lambda: populations.add("cells", "long", query), "--replace"),
        (lambda: populations.add("cells", "blank", 0 * query + 232), "no whole object"),
        (lambda: populations.search("cells", query, plane=Plane.from_scale(1)), "measured in px"),
        (lambda: populations.search("cells", query, Comparison(["girth"])), "choose from stretch"),
        (lambda: populations.search("cells", query, Comparison(bins=0)), "bins"),
    ]:
        with pytest.raises(BadInput, match=message):
            call()
    assert populations.add("cells", "long", query, replace=True)[0] is Status.REPLACED
    assert populations.search("cells", query).matches[0].distance < 1e-6


def test_detect_writes_json_csv_masks_and_overlays(shapestream):
    save("=1+1.png", NEW.pixels)
    Path("broken.png").write_bytes(b"junk")
    options = ["--json", "--csv=t.csv", "--masks=m", "--overlay=o", "--mm-per-pixel=0.5"]
    status, output, messages = shapestream("detect", "cells", "broken.png", "=1+1.png", *options)
    broken, good = map(json.loads, output.splitlines())
    assert status == 1 and f"broken.png: {broken['error']}" in messages
    labels = cv2.imread("m/=1+1.png", cv2.IMREAD_UNCHANGED)
    assert labels.dtype == np.uint16 and f1(NEW.labels, labels) > 0.92
    assert cv2.imread("o/=1+1.png").shape == NEW.pixels.shape
    with Path("t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row, found in zip(rows, good["objects"], strict=True):
        assert row["source"] == "'=1+1.png" and int(row["label"]) == found["label"]
        assert float(row["length_mm"]) == pytest.approx(found["length"] / 2, 1e-4)
        assert float(row["bend"]) == pytest.approx(found["parameters"]["bend"], 1e-4)
        x, y = np.rint(found["center"]).astype(int)
        assert found["on_border"] or labels[y, x] == found["label"]
    assert shapestream("detect", "cells", "=1+1.png", *options)[0] == 0  # over its own files


def test_detect_overwrites_no_work_of_others(shapestream):
    for path in ("a/x.png", "b/x.png"):
        save(path, NEW.pixels)
    save("drawn/x.png", NEW.labels)
    status, _, messages = shapestream("detect", "cells", "a", "--masks", "drawn")
    assert status == 1 and "drawn/x.png exists" in messages
    assert Path("drawn/x.png").read_bytes() == png(NEW.labels)
    status, _, messages = shapestream("detect", "cells", "a", "b", "--masks", "found")
    assert status == 1 and "already holds the mask of a/x.png" in messages
    with pytest.raises(BadInput, match="--csv"):
        shapestream("detect", "cells", "a", "--csv", "b/x.png")
    with pytest.raises(NotFound):
        shapestream("detect", "worms", "a", "--csv", "new.csv")
    assert Path("b/x.png").read_bytes() == png(NEW.pixels) and not Path("new.csv").exists()


def test_detect_follows_a_video(shapestream):
    with av.open("flow.mp4", "w") as video:
        stream = video.add_stream("libx264", 30, {"crf": "12"}, width=360, height=280)
        for _ in range(5):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(NEW.pixels, format="bgr24")))
        video.mux(stream.encode(None))
    assert shapestream("detect", "cells", "flow.mp4", "--masks", "m", "--overlay", "o")[0] == 0
    assert f1(NEW.labels, cv2.imread("m/flow-000004.png", cv2.IMREAD_UNCHANGED)) > 0.9
    with av.open("o/flow.mp4") as video:
        assert len(list(video.decode())) == 5


def test_learn_pairs_files_by_stem_and_names_a_bad_one(shapestream):
    save("set/a.png", IMAGES["s0"])
    save("set/a_mask.png", MASKS["s0"][:100])
    with pytest.raises(BadInput, match=r"set/a_mask\.png: the mask is 360x100, but set/a\.png"):
        shapestream("learn", "new", "--images", "set", "--masks", "set")
    Path("disc.jsonl").write_text(json.dumps({"id": "disc", "outline": (50 * DISC).tolist()}))
    assert shapestream("learn", "new", "--outline", "disc.jsonl")[0] == 0
    listed = shapestream("templates", "list", "--json")[1].splitlines()
    assert [json.loads(line)["name"] for line in listed] == ["cells", "new"]
    assert shapestream("templates", "remove", "new")[0] == 0
    assert shapestream("templates", "remove", "new")[0] == 1


def test_the_population_commands(shapestream):
    save("all/$round^$.png", slide(0, ROUND).pixels)
    save("all/long.png", slide(1, LONG).pixels)
    save("query.png", slide(2, LONG).pixels)
    assert shapestream("populations", "add", "cells", "all")[0] == 0
    figures = "--plot", "plot.svg", "--sheet", "sheet.png"
    output = shapestream("populations", "search", "cells", "query.png", "--json", *figures)[1]
    assert [each["name"] for each in json.loads(output)["matches"]] == ["long", "$round^$"]
    assert "circularity" in Path("plot.svg").read_text() and cv2.imread("sheet.png").std() > 20
    assert shapestream("populations", "remove", "cells", "long")[0] == 0
    assert json.loads(shapestream("populations", "list", "cells", "--json")[1])["unit"] == "px"


def test_the_asyncio_client(places):
    blocking, address = places["server"]

    async def frames():
        yield NEW.pixels
        yield b"junk"

    async def use():
        async with AsyncClient(address) as client:
            templates, populations = client.templates, client.populations
            entry = await templates.learn("cells", IMAGES, MASKS, steps=STEPS)
            assert await templates.list() == [entry]
            good, bad = [each async for each in templates.stream("cells", frames())]
            assert bad.error and len(good.objects) == len(
                blocking.templates.detect("cells", NEW.pixels).objects
            )
            _, stored = await populations.add("cells", "new", NEW.pixels)
            assert await populations.list("cells") == [stored]
            assert (await populations.search("cells", NEW.pixels)).matches[0].name == "new"
            assert await populations.remove("cells", "new") == ("new",)
            with pytest.raises(BadInput, match="no area"):
                await templates.learn_outline("line", DISC * (1, 0))
            with pytest.raises(NotFound):
                await templates.detect("line", NEW.pixels)
            assert await templates.remove("line") == ()

    asyncio.run(use())


def test_streams_take_their_options_first_and_once(places):
    options = pb.DetectRequest(options=pb.DetectOptions(templates=["cells"]))
    with grpc.insecure_channel(*channel_settings(places["server"][1])) as channel:
        stub = rpc.TemplatesStub(channel)
        for method, requests in [
            (stub.Detect, [pb.DetectRequest()]),
            (stub.Detect, [options, options]),
            (stub.Learn, []),
        ]:
            with pytest.raises(grpc.RpcError, match="first message"):
                list(method(iter(requests)))
        assert "no frame" in next(stub.Detect(iter([options, pb.DetectRequest()]))).error


def test_detection_and_3d_objects_outlive_the_actors_and_the_shards(places, running_server):
    client, _ = places["server"]
    before = client.templates.detect("cells", NEW.pixels)
    lumps = client.enroll(*(solid_of(f"lump-{n}", lumpy(n)) for n in range(3)), replace=True)
    victims = running_server.actors("TemplateFitter") + running_server.actors("IndexShard")
    for victim in victims:
        victim.kill()
    wait_until(lambda: not alive(victims))
    assert len(client.templates.detect("cells", NEW.pixels).objects) == len(before.objects)
    assert [client.recognize_solid(lumpy(n)).id for n in range(3)] == list(lumps)
    client.remove(*lumps)


def test_listing_and_remote_detection_import_neither_ray_nor_numba(places, tmp_path):
    save(tmp_path / "a.png", NEW.pixels)
    script = f"""
import sys
from shapestream.cli.main import app
for command in (
    ["detect", "cells", "a.png", "--csv", "a.csv", "--server", {places["server"][1]!r}],
    ["templates", "list", "--data", {places["data"][1]!r}],
):
    app(command, result_action="return_value")
sys.exit(" ".join({{"ray", "numba", "cv2", "scipy", "av"}} & sys.modules.keys()) or None)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
