"""One catalog behind every interface, and a table of a job's wall time through each."""

import json
import subprocess
from contextlib import contextmanager
from statistics import median
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from support import scratch, show, timed

# isort: split
from harness import COMMAND, Server

from shapestream.client import Client
from shapestream.engine.local import Local


class Interfaces:
    def __init__(self, folder, server, local, client):
        self.folder, self.server, self.local, self.client = folder, server, local, client
        self.rows = []

    def time(self, job, given, call, command, page=None, once=False):
        """`call` takes a recognizer, `command` is the CLI's arguments, and `page` takes nothing.

        A time is the median of three runs. Calls have one more, to warm up.
        """

        def milliseconds(function, *arguments, runs):
            times = [timed(function, *arguments)[1] for _ in range(1 if once else runs)]
            return f"{median(times[-3:]):,.1f}"

        data, address = self.server.data, self.server.address
        self.rows.append(
            {
                "job": job,
                "input": given,
                "library": milliseconds(call, self.local, runs=4),
                "gRPC": milliseconds(call, self.client, runs=4),
                "page": milliseconds(page, runs=4) if page else "",
                "CLI": milliseconds(_run, *command, "--data", data, runs=3),
                "CLI --server": milliseconds(_run, *command, "--server", address, runs=3),
            }
        )

    def post(self, path, file, **query):
        """A call of the page's, which raises an error unless it succeeds."""
        url = f"{self.server.page}api/{path}?{urlencode(query)}"
        with build_opener(ProxyHandler({})).open(url, file.read_bytes()) as response:
            return json.load(response)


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
