"""Frame sources, with real files and real servers on loopback.

The RTSP tests need MediaMTX on the PATH. They skip without it:

    micromamba create -y -p ~/mediamtx -c conda-forge mediamtx
    export PATH=~/mediamtx/bin:$PATH
"""

import contextlib
import functools
import itertools
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
import pytest

from shapestream.client import live
from shapestream.client.sources import Source
from shapestream.common.errors import BadInput

VIDEOS = Path(__file__).parents[2] / "shared" / "data" / "video"
SECRET = "hunter2"
PATIENCE = 20


def numbered(number, width=192, height=96):
    """A frame that spells its number in twelve black and white stripes."""
    bits = (number >> np.arange(12) & 1).astype(np.uint8) * 255
    return np.dstack([cv2.resize(bits[None], (width, height), interpolation=cv2.INTER_NEAREST)] * 3)


def number_of(pixels):
    stripes = cv2.resize(pixels[..., 0], (12, 1), interpolation=cv2.INTER_AREA)[0]
    return int((stripes > 127) @ (1 << np.arange(12)))


def add_h264(container, width=192, height=96, **options):
    stream = container.add_stream("libx264", 50, {"preset": "ultrafast", "g": "10"} | options)
    stream.codec_context.width, stream.codec_context.height = width, height
    return stream


def write_video(path, count=30, rotation=0):
    options = {"movflags": "faststart"} if Path(path).suffix in (".mp4", ".mov") else {}
    with av.open(str(path), "w", container_options=options) as container:
        stream = add_h264(container, bf="2")
        if rotation:
            stream.set_display_rotation(rotation)
        for number in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered(number), "bgr24")))
        container.mux(stream.encode(None))
    return path


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def first_where(captures, condition):
    return next(c for c in itertools.islice(captures, 1000) if condition(c))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def refusal(spec):
    """Everything that Python would print about a source that does not open."""
    with pytest.raises(BadInput) as caught:
        Source(spec)
    error, texts = caught.value, traceback.format_exception(caught.value)
    while error:
        texts.append(repr(error))
        error = error.__cause__ or error.__context__
    return "".join(texts)


def test_importing_loads_nothing_heavy():
    heavy = "{'av', 'cv2', 'numba', 'ray', 'shapestream.engine'}"
    code = f"import sys, shapestream.client.sources; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_folder_gives_its_pictures_in_natural_order_and_outlives_a_bad_one(tmp_path):
    for name in ("a10.png", "a2.PNG", "B é.jpg", "notes.txt", "._a2.png"):
        (tmp_path / name).write_bytes(name.encode())
    (tmp_path / "a3.png").symlink_to(tmp_path / "gone")
    (tmp_path / "folder.png").mkdir()
    with Source(tmp_path) as source:
        assert (source.total, source.live, source.moving) == (4, False, False)
        captures = list(source)
    assert [Path(c.name).name for c in captures] == ["a2.PNG", "a3.png", "a10.png", "B é.jpg"]
    assert [c.error is None for c in captures] == [True, False, True, True]
    assert (captures[0].picture, {c.index for c in captures}) == (b"a2.PNG", {0})


@pytest.mark.parametrize("name", ["./photo.jpg", "photo.jfif", "0", "me:you@home"])
def test_a_picture_stays_encoded_whatever_its_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    data = cv2.imencode(".jpg", numbered(5))[1].tobytes()
    Path(name).write_bytes(data)
    with Source(name) as source:
        assert [(c.name, c.picture) for c in source] == [(name, data)]


def test_what_is_no_source_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("hello\n" * 500)
    (tmp_path / "empty.mp4").touch()
    assert "no such file" in refusal(tmp_path / "gone.png")
    assert "no such file" in refusal("")
    assert "holds no pictures" in refusal(tmp_path)
    assert "not a picture or a video" in refusal(tmp_path / "notes.txt")
    assert "not a picture or a video" in refusal(tmp_path / "empty.mp4")


@pytest.mark.parametrize("name", ["clip.mp4", "clip: é.mkv", "clip.avi"])
def test_a_video_file_drops_nothing(tmp_path, name):
    with Source(write_video(tmp_path / name)) as source:
        assert (source.live, source.moving, source.fps) == (False, True, 50)
        seen = [(c.index, number_of(c.picture), c.dropped) for c in source]
    assert seen == [(n, n, 0) for n in range(30)]


@pytest.mark.parametrize("rotation", [90, -90, 180])
def test_a_phone_video_is_turned_as_other_players_turn_it(tmp_path, rotation):
    path = write_video(tmp_path / "phone.mov", 4, rotation)
    with Source(path) as source:
        ours = list(source)[1].picture
    player = cv2.VideoCapture(str(path))
    theirs = [player.read()[1] for _ in range(2)][1]
    assert number_of(np.rot90(ours, -rotation // 90)) == 1
    assert np.abs(ours.astype(int) - theirs).mean() < 2


def test_a_video_that_is_cut_short_ends_with_an_error(tmp_path):
    path = write_video(tmp_path / "clip.mp4", 200)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with Source(path) as source:
        captures = list(source)
    assert number_of(captures[20].picture) == 20
    assert "cut short" in captures[-1].error


def test_closing_ends_a_video(tmp_path):
    source = Source(write_video(tmp_path / "clip.mp4"))
    captures = iter(source)
    next(captures)
    source.close()
    source.close()
    assert list(captures) == []


@pytest.mark.skipif(not VIDEOS.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    "name, count", [("bottle-detection.mp4", 1189), ("conveyor_cutted.avi", 535)]
)
def test_real_videos_give_every_frame(name, count):
    with Source(VIDEOS / name) as source:
        assert [c.error for c in source] == [None] * count == [None] * source.total


@contextlib.contextmanager
def web_server(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.RequestHandlerClass.log_message = lambda *_: None
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture
def mjpeg():
    class Camera(BaseHTTPRequestHandler):
        sent, width, connections, stalled = 0, 192, 0, None

        def do_GET(self):
            if SECRET not in self.path:
                return self.send_error(403)
            Camera.connections += 1
            connection = Camera.connections
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(OSError):
                while Camera.stalled != connection:
                    data = cv2.imencode(".jpg", numbered(Camera.sent, Camera.width))[1].tobytes()
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}"
                    self.wfile.write(head.encode() + b"\r\n\r\n" + data + b"\r\n")
                    Camera.sent += 1
                    time.sleep(0.01)
                self.rfile.read()  # silent, but connected, until the client gives up

    with web_server(Camera) as address:
        Camera.url = f"http://{address}/video?token={SECRET}"
        yield Camera


def test_a_slow_reader_gets_the_newest_frame_and_a_count_of_the_rest(mjpeg):
    with Source(mjpeg.url, patience=PATIENCE) as source:
        assert (source.live, source.moving, source.total) == (True, True, None)
        captures = iter(source)
        first = next(captures)
        wait_for(lambda: mjpeg.sent > number_of(first.picture) + 60)
        second = next(captures)
    skipped = number_of(second.picture) - number_of(first.picture) - 1
    assert (first.dropped, second.index, second.dropped) == (0, 1, skipped)
    assert skipped > 30
    assert SECRET not in f"{source} {first}"


def test_a_stream_survives_a_new_size_and_a_silent_link(mjpeg, monkeypatch):
    monkeypatch.setattr(live, "TIMEOUT", 1)
    with Source(mjpeg.url, patience=PATIENCE) as source:
        captures = iter(source)
        next(captures)
        mjpeg.width = 384
        first_where(captures, lambda c: c.picture.shape == (96, 384, 3))
        mjpeg.stalled = mjpeg.connections
        stalled_at = mjpeg.sent
        first_where(captures, lambda c: number_of(c.picture) > stalled_at + 2)
    assert mjpeg.connections > mjpeg.stalled


def test_another_thread_can_close_a_source_that_is_waiting(mjpeg):
    source = Source(mjpeg.url, patience=PATIENCE)
    next(iter(source))
    mjpeg.stalled = 1
    threading.Timer(0.2, source.close).start()
    list(source)
    assert mjpeg.connections == 1


def test_patience_runs_out(mjpeg):
    with Source(mjpeg.url, patience=0.3) as source:
        captures = iter(source)
        next(captures)
        mjpeg.stalled = 1
        with pytest.raises(BadInput, match=r"sent no frame for 0\.3 s"):
            list(captures)


def test_a_video_file_on_a_web_server_drops_nothing_and_ends(tmp_path):
    write_video(tmp_path / "clip.mp4")
    cv2.imwrite(str(tmp_path / "snapshot.jpg"), numbered(7))

    class Files(SimpleHTTPRequestHandler):
        __init__ = functools.partialmethod(SimpleHTTPRequestHandler.__init__, directory=tmp_path)

    with web_server(Files) as address:
        with Source(f"http://{address}/clip.mp4") as source:
            assert [number_of(c.picture) for c in source] == list(range(30))
        with Source(f"http://{address}/snapshot.jpg", patience=PATIENCE) as source:
            assert [number_of(c.picture) for c in itertools.islice(source, 2)] == [7, 7]


def test_a_decoder_that_falls_behind_jumps_to_a_key_frame(tmp_path):
    container = av.open(str(write_video(tmp_path / "clip.mkv", 100)))
    packets = live._fresh_packets(container)
    taken = [next(packets)]
    wait_for(lambda: not container.streams)  # all of it has arrived
    taken += packets
    assert len(taken) <= 12
    assert len(taken) + sum(skipped for _, skipped in taken) == 101  # the last one flushes
    assert all(packet.is_keyframe for packet, skipped in taken if skipped)


@pytest.mark.parametrize(
    "pattern, cause",
    [
        ("rtsp://admin:{secret}@{address}/live", "refused"),
        ("RTSP://admin:p@{secret}@{address}/live", "refused"),
        ("http://{address}/live?token={secret}", "refused"),
        ("rtsp://{address}/user=admin_password={secret}_channel=1", "refused"),
        ("rtsp://{address}/live;key={secret}", "refused"),
        ("rtsp://127.0.0.1:{secret}/x@{address}/live", "malformed"),
        ("http://{address}/live?user=a@b&token={secret}", "malformed"),
        ("ftp://admin:{secret}@{address}/live", "must start with"),
        ("admin:{secret}@{address}/live", "no such file"),
    ],
)
@pytest.mark.parametrize("kind", [str, Path])
def test_no_error_or_log_holds_credentials(pattern, cause, kind, capfd):
    av.logging.set_level(av.logging.DEBUG)
    av.logging.restore_default_callback()
    text = refusal(kind(pattern.format(secret=SECRET, address=f"127.0.0.1:{free_port()}")))
    av.logging.set_level(None)
    assert cause in text
    assert SECRET not in text + "".join(capfd.readouterr())


def test_a_server_that_refuses_or_never_answers_gives_a_clear_error(mjpeg, monkeypatch):
    assert "403 Forbidden" in refusal(mjpeg.url.replace(SECRET, "wrong"))
    monkeypatch.setattr(live, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        text = refusal(f"rtsp://127.0.0.1:{silent.getsockname()[1]}/live")
    assert "no answer within 0.2 s" in text


def test_a_camera_is_reopened_after_it_is_unplugged(monkeypatch):
    opened, released = [], []

    class Camera:
        def __init__(self, index):
            self.index, self.frames = index, 20
            opened.append(self)

        def isOpened(self):
            return self.index == 1 and len(opened) != 2

        def get(self, _):
            return 30.0

        def read(self):
            time.sleep(0.005)
            self.frames -= 1
            return (True, numbered(len(opened))) if self.frames else (False, None)

        def release(self):
            released.append(self)

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    with Source("1", patience=PATIENCE) as source:
        assert (source.name, source.live, source.fps) == ("camera 1", True, 30)
        first_where(source, lambda c: number_of(c.picture) >= 3)
    wait_for(lambda: released == [opened[0], *opened[2:]])
    assert "cannot open camera 7: it is not connected" in refusal(7)


class RtspCamera:
    """MediaMTX, with a password, and a thread that publishes numbered frames to it."""

    def __init__(self, program, folder):
        self.port, self.sent = free_port(), 0
        self.url = f"rtsp://admin:{SECRET}@127.0.0.1:{self.port}/live"
        rights = [{"action": "publish"}, {"action": "read"}]
        settings = {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [{"user": "admin", "pass": SECRET, "permissions": rights}],
            "paths": {"live": {}},
        } | dict.fromkeys(["rtmp", "hls", "webrtc", "srt", "api", "metrics", "playback"], False)
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        self.command = [program, str(folder / "mediamtx.yml")]

    @contextlib.contextmanager
    def running(self, width):
        server, stop = psutil.Popen(self.command), threading.Event()
        publisher = threading.Thread(target=self._publish, args=(width, stop))
        try:
            wait_for(server.net_connections)
            publisher.start()
            before = self.sent
            wait_for(lambda: self.sent > before + 3)
            assert {tuple(c.laddr) for c in server.net_connections()} == {("127.0.0.1", self.port)}
            yield
        finally:
            server.kill()
            server.wait()
            stop.set()

    def _publish(self, width, stop):
        with (
            contextlib.suppress(av.FFmpegError),
            av.open(self.url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}) as out,
        ):
            stream = add_h264(out, width, tune="zerolatency")
            while not stop.wait(0.02):
                frame = av.VideoFrame.from_ndarray(numbered(self.sent, width), "bgr24")
                out.mux(stream.encode(frame))
                self.sent += 1


@pytest.fixture
def rtsp(tmp_path):
    program = shutil.which("mediamtx")
    if program is None:
        pytest.skip("needs mediamtx; see the top of this file")
    return RtspCamera(program, tmp_path)


def test_rtsp_keeps_up_and_survives_a_restart_at_another_size(rtsp, capfd):
    with contextlib.ExitStack() as stack:
        with rtsp.running(192):
            source = stack.enter_context(Source(rtsp.url, patience=PATIENCE))
            assert (source.name, source.live) == (f"rtsp://127.0.0.1:{rtsp.port}/live", True)
            captures = iter(source)
            first = next(captures)
            wait_for(lambda: rtsp.sent > number_of(first.picture) + 50)
            second = next(captures)
            assert second.dropped == number_of(second.picture) - number_of(first.picture) - 1 > 25
        time.sleep(0.4)  # a few attempts to reconnect fail
        stopped_at = rtsp.sent
        with rtsp.running(384):
            resumed = first_where(captures, lambda c: c.picture.shape == (96, 384, 3))
            assert number_of(resumed.picture) >= stopped_at
    assert SECRET not in "".join(capfd.readouterr())
    wait_for(lambda: not any("live source" in thread.name for thread in threading.enumerate()))


def test_rtsp_with_a_wrong_password_says_so_without_repeating_it(rtsp):
    with rtsp.running(192):
        text = refusal(rtsp.url.replace("admin", "guest"))
    assert "401 Unauthorized" in text
    assert SECRET not in text
