"""A server's memory under steady load, while clients come, stall and vanish.

python benchmarks/soak.py [MINUTES]
"""

import itertools
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from load import Load

from shapestream.client import Client

# isort: split
from harness import Server, picture_of


def megabytes(server):
    """Each kind of process's own memory, without what it shares."""
    totals = Counter()
    for process in server.family():
        with suppress(psutil.Error):
            title = process.cmdline()[0].partition(".")[0]
            actor = title.startswith("ray::") and not title.endswith("Agent")
            kind = "front end" if process == server.process else title[5:] if actor else "Ray"
            totals[kind] += process.memory_full_info().uss / 1e6
    return totals


def visit(address):
    """A tracked stream that stops reading, and is then dropped without a goodbye."""
    with Client(address) as client:
        results = client.stream(itertools.repeat(picture_of("key")), track=True, provisional=True)
        next(results)
        time.sleep(2)


def main(minutes=20):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "data")) as server,
        Load(server.address, pause=0.25) as load,
    ):
        began = time.monotonic()
        for minute in range(1, int(minutes) + 1):
            while time.monotonic() < began + 60 * minute:
                visit(server.address)
            sizes = megabytes(server)
            kinds = ", ".join(f"{kind} {size:.1f}" for kind, size in sorted(sizes.items()))
            print(f"minute {minute:2}: {sizes.total():.1f} MB: {kinds}", flush=True)
        load.audit()
    print(f"checked {dict(load.checked)}; {len(load.violations)} violations")
    return bool(load.violations)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
