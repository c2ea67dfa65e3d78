"""The page in real Chromium, against a real server."""

import csv
import math
import re
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import cv2
import pytest
from browser import CHROMIUM, chromium, write_y4m
from harness import PARTS, Server, page_of, picture_of, png
from playwright.sync_api import expect

from shapestream.cli.demo.cells import slide
from shapestream.cli.demo.parts import stranger
from shapestream.cli.demo.scene import moved, photograph, placement
from shapestream.client import Client
from shapestream.common.shapes import Shape
from shapestream.server.access import Access, Role
from shapestream.server.security import Security

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=120_000)  # a first call may compile

MARKUP = '<img src=x onerror="document.title=1"> & </bdi>'
SIZE = (480, 270)
DRAWING = b"""<svg xmlns="http://www.w3.org/2000/svg" width="100mm" height="60mm"
viewBox="0 0 100 60"><path d="M5 5H60L90 30V55H5Z"/><circle cx="25" cy="30" r="8"/></svg>"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its camera shows the key on the right, and on the left a part that is never enrolled."""

    def frame(number):
        sway = 8 * math.sin(number * math.tau / 20)
        left, right = placement(110 + sway, 135), placement(340 + sway, 135, 30, 0.9)
        return photograph([(stranger(), left), (PARTS["key"], right)], SIZE, number)

    video = write_y4m(tmp_path_factory.mktemp("camera") / "belt.y4m", map(frame, range(20)))
    with chromium(video) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """At phone width. A script's error, or a request to another host, fails the test."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    page.on(
        "request", lambda r: urlsplit(r.url).hostname in (None, "127.0.0.1") or faults.append(r)
    )
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()
    assert not faults


def press(page, name):
    """By keyboard."""
    page.get_by_role("button", name=name).first.press("Enter")


def choose(page, button, **files):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    named = [(name.replace("_", "."), data) for name, data in files.items()]
    types = {"webm": "video/webm"}
    chooser.value.set_files(
        [{"name": n, "mimeType": types.get(n[-4:], "image/x"), "buffer": d} for n, d in named]
    )


def names(page):
    return page.locator(".card .name")


def test_teach_recognize_restart_and_remove(page, tmp_path):
    with ExitStack() as stack:
        first = stack.enter_context(Server(tmp_path / "data"))
        page.goto(first.page)
        press(page, "Use camera")
        expect(names(page)).to_have_text(["Unknown", "Unknown"])
        expect(page.locator(".meter")).to_contain_text(re.compile(r"\d fps\d+ ms latency\d+ drop"))

        for _ in range(5):  # a card is often some frames behind the picture
            press(page, "Name it")
            expect(page.get_by_label("Name this shape")).to_be_focused()
            page.keyboard.press("Escape")

        canvas = page.locator(".screen canvas")
        box = canvas.bounding_box()
        canvas.click(position={"x": box["width"] * 110 / SIZE[0], "y": box["height"] / 2})
        expect(page.get_by_label("Name this shape")).to_be_focused()
        page.keyboard.type(MARKUP + "\n")
        expect(names(page).filter(has_text=MARKUP)).to_have_count(1)
        with Client(first.address) as client:
            alone = png(photograph([(stranger(), placement(200, 200, 70, 1.5))], (400, 400)))
            assert [found.id for found in client.recognize(alone).objects] == [MARKUP]

        first.stop()
        expect(page.get_by_text("connection to the server is lost")).to_be_visible()
        second = stack.enter_context(Server(first.data, "--page", urlsplit(first.page).netloc))
        expect(page.get_by_text("connection to the server is lost")).to_be_hidden()
        with Client(second.address) as client:
            client.enroll(PARTS["key"])
        expect(names(page).filter(has_text=re.compile("^key$"))).to_have_count(1)

        page.get_by_role("link", name="Catalog").press("Enter")
        expect(page.locator(".tile .name")).to_have_text([MARKUP, "key"])
        press(page, f"Remove {MARKUP}")
        page.keyboard.press("Enter")  # the focus is on Cancel
        expect(page.locator("dialog")).to_have_count(0)
        press(page, f"Remove {MARKUP}")
        page.locator("dialog").get_by_role("button", name="Remove").press("Enter")
        expect(page.locator(".tile .name")).to_have_text(["key"])
        page.get_by_role("link", name="Live").press("Enter")
        expect(names(page).filter(has_text="Unknown")).to_have_count(1)
        assert page.locator("img[src=x]").count() == 0 and page.title() == "Live · Shapestream"


def test_a_dropped_picture_is_explained(page, server, client):
    key = PARTS["key"]
    client.enroll(*PARTS.values(), Shape("wide key", key.outline * (1, 1.1)))
    page.goto(server.page)
    choose(page, "Open picture", notes_png=b"not a picture")
    expect(page.locator(".message")).to_contain_text("Cannot open notes.png: not a picture")

    placed = [(key, placement(200, 150, 20, 1.3)), (stranger(), placement(480, 20))]
    page.evaluate(
        """(bytes) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "parts.jpg"));
            dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        cv2.imencode(".jpg", photograph(placed, (600, 300)))[1].tolist(),
    )
    expect(names(page)).to_have_text(["key", "Unknown"])
    press(page, "Why?")
    expect(page.locator(".fit .name")).to_have_text(["key", "wide key"])
    expect(page.locator(".patch figcaption").first).to_contain_text("key")
    page.keyboard.press("Escape")
    press(page, "Name it")
    expect(page.get_by_role("alert").last).to_contain_text("the picture's edge cuts it")
    expect(page.get_by_label("Name this shape")).to_have_count(0)


def test_a_video_is_tracked_and_counted(page, server, client, tmp_path):
    client.enroll(PARTS["key"])
    path = tmp_path / "belt.webm"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"VP80"), 10, SIZE)
    for number in range(12):
        writer.write(photograph([(PARTS["key"], placement(180 + 6 * number, 135))], SIZE))
    writer.release()
    page.goto(server.page)
    choose(page, "Open picture", belt_webm=path.read_bytes())
    expect(page.get_by_text("belt.webm has ended")).to_be_visible()
    expect(page.locator(".totals .chip")).to_have_text(["key1"])


def test_enrolling_searching_and_sketching(page, server, client):
    client.enroll(*PARTS.values())
    page.goto(f"{server.page}#catalog")
    choose(page, "Add shapes", gear_png=picture_of("hook"), plate_svg=DRAWING, bad_dxf=b"nonsense")
    dialog = page.locator("dialog")
    expect(dialog).to_contain_text("Nothing is saved yet")
    expect(dialog.locator(".faults")).to_contain_text("Cannot use bad.dxf")
    expect(dialog.locator(".tile").last).to_contain_text(
        "1 hole · 85 \N{MULTIPLICATION SIGN} 50 mm"
    )
    assert client.describe().shapes == len(PARTS)
    press(page, "Save 2 shapes")
    expect(dialog.locator(".tile")).to_contain_text(
        ["a different shape is enrolled"], ignore_case=True
    )
    dialog.get_by_label("Name", exact=True).fill("plate hook")
    press(page, "Save 1 shape")
    expect(dialog).to_have_count(0)
    page.get_by_label("Search by name").fill("Pla")
    expect(page.locator(".results .name")).to_have_text(["plate", "plate hook"])
    assert client.get("plate").mm_per_unit and len(client.get("gear").outline) == 440

    press(page, "Search by sketch")
    box = page.get_by_label("Sketch pad").bounding_box()
    stroke = moved(PARTS["spanner"].outline, placement(box["x"] + 160, box["y"] + 160, 50, 1.1))
    start, *rest = cv2.approxPolyDP(stroke.astype("float32"), 2, True)[:, 0].tolist()
    page.mouse.move(*start)
    page.mouse.down()
    for point in (*rest, start):
        page.mouse.move(*point)
    page.mouse.up()
    expect(page.locator(".results .tile").first).to_contain_text(re.compile(r"^spanner\d+% alike"))


def test_a_template_counts_exports_and_compares(page, server, client):
    client.templates.learn_outline("oval", cv2.ellipse2Poly((0, 0), (200, 130), 0, 0, 360, 10))
    try:
        picture = png(slide(1, (1.5, 1.9), count=12).pixels)
        client.populations.add("oval", "round ones", slide(2, (1.0, 1.1), count=12).pixels)
        expected = client.templates.detect("oval", picture).objects
        page.goto(f"{server.page}#templates")
        page.get_by_label("Template").select_option("oval")
        choose(page, "Open picture", **{"=slide_png": picture})
        expect(page.locator(".tallies b").first).to_have_text(str(len(expected)))
        expect(page.locator(".histogram")).to_have_count(4)

        with page.expect_download() as download:
            press(page, "Download CSV")
        rows = [*csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())]
        assert {row["source"] for row in rows} == {"'=slide.png"}
        areas = [float(row["area_px2"]) for row in rows]
        assert areas == pytest.approx([each.area for each in expected], rel=1e-4)

        press(page, "Store for comparison")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Stored =slide")).to_be_visible()
        press(page, "Find similar")
        expect(page.locator(".populations .name")).to_have_text(["=slide", "round ones"])
    finally:
        client.templates.remove("oval")


@contextmanager
def streaming(client, picture):
    done = threading.Event()

    def frames():
        while not done.wait(0.1):
            yield picture

    thread = threading.Thread(target=lambda: list(client.stream(frames(), track=True)))
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_another_clients_stream_can_be_watched(page, server, client):
    client.enroll(*PARTS.values())
    page.goto(server.page)
    with streaming(client, photograph([(PARTS["cam"], placement(200, 135))], SIZE)):
        page.get_by_label("Watch another").select_option(index=1)
        expect(names(page)).to_have_text(["cam"])
        press(page, "Why?")
        expect(page.locator(".fit .name").first).to_have_text("cam")
    expect(page.locator(".message")).to_contain_text("has ended")


def test_a_read_only_token(page, local):
    local.enroll(PARTS["key"])
    access = Access({"viewer": Role.READ})
    with page_of(local._service, security=Security(access)) as (url, _):
        page.goto(f"{url}#catalog")
        page.get_by_label("Token", exact=True).fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_contain_text("does not know that token")
        page.keyboard.type("viewer\n")
        expect(page.locator(".tile .name")).to_have_text(["key"])
        expect(page.locator("#connection")).to_have_text("Read-only")
        expect(page.get_by_role("button", name=re.compile("Remove|Add"))).to_have_count(0)
        page.get_by_role("link", name="Live").press("Enter")
        choose(page, "Open picture", key_png=picture_of("key"))
        expect(names(page)).to_have_text(["key"])
