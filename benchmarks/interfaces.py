"""One catalog behind every interface, and a table of a job's wall time through each."""

import asyncio
import json
import subprocess
from contextlib import contextmanager
from statistics import median
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import aiohttp
from support import scratch, show, timed

# isort: split
from harness import COMMAND, Server

from shapestream.client import Client
from shapestream.engine.local import Local


class Interfaces:
    def __init__(self, folder, server, local, client):
        self.folder, self.server, self.local, self.client = folder, server, local, client
        self.rows = []

    def time(self, job, given, call, command, page=None, once=False, undo=None):
        """`call` takes a recognizer, `command` is the CLI's arguments, and `page` takes nothing.

        A time is the median of three runs. Calls have one more, to warm up. `undo` is called
        before each.
        """

        def milliseconds(function, *arguments, runs):
            times = []
            for _ in range(1 if once else runs):
                if undo:
                    undo()
                times.append(timed(function, *arguments)[1])
            return f"{median(times[-3:]):,.1f}"

        def commanded(*where):
            return milliseconds(_run, *command, *where, runs=3) if command else ""

        self.rows.append(
            {
                "job": job,
                "input": given,
                "library": milliseconds(call, self.local, runs=4),
                "gRPC": milliseconds(call, self.client, runs=4),
                "page": milliseconds(page, runs=4) if page else "",
                "CLI": commanded("--data", self.server.data),
                "CLI --server": commanded("--server", self.server.address),
            }
        )

    def post(self, path, file, **query):
        """A call of the page's, which raises an error unless it succeeds."""
        url = f"{self.server.page}api/{path}?{urlencode(query)}"
        with build_opener(ProxyHandler({})).open(url, file.read_bytes()) as response:
            return json.load(response)

    @contextmanager
    def page_stream(self, **opening):
        """A function that sends a picture down the page's WebSocket, and waits for its objects."""

        async def connect():
            session = aiohttp.ClientSession()
            socket = await session.ws_connect(f"{self.server.page}api/stream", max_msg_size=0)
            await socket.send_json(opening)
            return session, socket

        async def send(picture):
            await socket.send_bytes(picture.read_bytes())
            while not (reply := await socket.receive_json())["final"]:
                pass
            assert reply["objects"]

        with asyncio.Runner() as runner:
            session, socket = runner.run(connect())
            try:
                yield lambda picture: runner.run(send(picture))
            finally:
                runner.run(session.close())


@contextmanager
def interfaces():
    with (
        scratch() as folder,
        Server(folder / "data") as server,
        Local(server.data) as local,
        Client(server.address) as client,
    ):
        each = Interfaces(folder, server, local, client)
        yield each
        show("Wall milliseconds, from file to result", each.rows)


def _run(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
