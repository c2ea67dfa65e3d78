"""Inflicts faults on real servers under load, and checks every answer. Linux only.

    python benchmarks/faults.py single     one server, with two shards and no replicas
    python benchmarks/faults.py cluster    three nodes, two front ends, two replicas, a balancer

Exit status 1 if an answer was wrong or partial, an acknowledged change was lost, or anything hung.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil
from load import Load

from shapestream.client import CatalogError, Client, Contour, ContourBatch

# isort: split
from harness import PARTS, PATIENCE, Server, names, picture_of, random_part, size_limit, wait_until
from nodes import Balancer, Nodes, kill

_SMALL_DISK_BYTES = 2**30
_DURING_RECOVERY = {"cut connections", "fill disk", "kill client", "truncate index file"}
"""These may come while an actor is still restarting from an earlier fault."""
_VANISHING = """
import itertools, sys
from shapestream.client import Client
for _ in Client(sys.argv[1]).stream(itertools.repeat(sys.stdin.buffer.read()), track=True):
    print(flush=True)
"""


class Rig:
    """Each public method inflicts one fault."""

    def __init__(self, stack, data, options, nodes, front_ends, chance, small_disk):
        self._data, self._options, self._nodes, self._chance = data, options, nodes, chance
        self._stack = stack.enter_context(ExitStack())  # of servers, which must outlast the load
        self._small_disk, self._fillers = small_disk, 10**7
        self._servers = [self._start() for _ in range(front_ends)]
        self._balancer = stack.enter_context(Balancer(*(each.address for each in self._servers)))
        self.load = stack.enter_context(Load(self._balancer.address))
        self._client = stack.enter_context(Client(self._balancer.address, patience=PATIENCE))

    def kill_actor(self, role):
        kill([self._actor(role)])

    def freeze_actor(self):
        frozen = self._actor("shard")
        frozen.suspend()
        wait_until(lambda: not frozen.is_running(), 90)

    def kill_bulk_fitter(self):
        with self._enrolling(3000):
            self.kill_actor("bulk fitter")

    def kill_template_fitter(self):
        self._client.templates.learn_outline("keys", PARTS["key"])
        censuses = self._client.templates.stream("keys", [picture_of("key")] * 8)
        first = next(censuses)
        self.kill_actor("template fitter")
        counts = [(each.error, len(each.objects)) for each in (first, *censuses)]
        self.load.expect(counts == [(None, 1)] * 8, f"detection gave {counts}")

    def kill_node(self):
        busy = {actor.node for status in self._statuses() for actor in status.actors}
        self._nodes.kill(self._chance.choice(sorted(busy & self._nodes.raylets.keys())))
        self.load.goes_on()
        self._nodes.add()

    def kill_front_end(self):
        self._replace(psutil.Popen.kill)

    def drain_front_end(self):
        self._replace(psutil.Popen.terminate)

    def kill_server_enrolling(self):
        with self._enrolling(1000):
            self._replace(psutil.Popen.kill)

    def kill_server_merging(self):
        """Once all is quiet, only a merge writes an index file. The kill must leave it partial."""
        folder, filler = self._data / "index", []
        with self.load.writing:
            while True:
                filler += self._enroll(self._filler(5000))
                before, deadline = set(folder.glob("*.partial")), time.monotonic() + 10
                while set(folder.glob("*.partial")) <= before and time.monotonic() < deadline:
                    time.sleep(0.0005)
                self._servers[0].process.suspend()
                if set(folder.glob("*.partial")) - before:
                    break
                self._servers[0].process.resume()
            self._replace(psutil.Popen.kill)
        self._check_and_remove(filler)

    def truncate_index_file(self):
        while True:
            with suppress(FileNotFoundError):  # it has just been merged
                file = self._chance.choice(sorted((self._data / "index").glob("*.segment*")))
                return os.truncate(file, self._chance.randrange(file.stat().st_size))

    def fill_disk(self):
        filler, self.load.disk_full = [], True
        with self._full_disk():
            try:  # SQLite may have room to reuse, in which case only the index cannot be saved
                for _ in range(5):
                    filler += self._enroll(self._filler(100))
            except CatalogError:
                self.load.checked["refusals of a full disk"] += 1
        self.load.disk_full = False
        self._check_and_remove(filler)

    def cut_connections(self):
        self._balancer.cut()

    def kill_client(self):
        command = [sys.executable, "-c", _VANISHING, self._balancer.address]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
            client.stdin.write(picture_of("key"))
            client.stdin.close()
            client.stdout.readline()
            client.kill()

    def wait_for_health(self):
        wait_until(lambda: all(a.ready for s in self._statuses() for a in s.actors), 120)

    def _start(self):
        env = self._nodes.env if self._nodes else None
        return self._stack.enter_context(Server(self._data, *self._options, env=env))

    def _replace(self, end):
        place = self._chance.randrange(len(self._servers))
        end(self._servers[place].process)
        self._servers[place].process.wait()
        self._servers[place] = self._start()
        self._balancer.targets[place] = self._servers[place].address

    def _statuses(self):
        for server in self._servers:
            with Client(server.address) as client:
                yield client.status()

    def _actor(self, role):
        def pids():
            actors = [actor for status in self._statuses() for actor in status.actors]
            chosen = [each for each in actors if each.role.startswith(role) and each.ready]
            return [each.pid for each in chosen if each.pid and psutil.pid_exists(each.pid)]

        wait_until(pids, 120)
        return psutil.Process(self._chance.choice(pids()))

    def _filler(self, count):
        self._fillers += count
        return [random_part(seed) for seed in range(self._fillers - count, self._fillers)]

    def _enroll(self, shapes):
        self._client.enroll(*shapes)
        return shapes

    @contextmanager
    def _enrolling(self, count):
        """The block runs after an enrollment's first batch, which must then end by itself."""
        shapes = self._filler(count)
        enrollments = self._client.enroll_stream(shapes)
        next(enrollments)
        with ThreadPoolExecutor(1) as thread:
            rest = thread.submit(list, enrollments)
            time.sleep(self._chance.uniform(0, 0.1))
            yield
        self.load.expect(not any(each.error for each in rest.result()), "a shape was refused")
        self._check_and_remove(shapes)

    def _check_and_remove(self, shapes):
        for shape in self._chance.sample(shapes, min(len(shapes), 10)):
            seen = names(self._client.recognize(ContourBatch([Contour(shape.outline + 200)])))
            self.load.expect(seen == [shape.id], f"{shape.id} is seen as {seen}")
        ids = [shape.id for shape in shapes]
        there = {entry.id for entry in self._client.list_shapes()}
        self.load.expect(there.issuperset(ids), "an acknowledged shape of a bulk load is lost")
        self._client.remove(*ids)

    @contextmanager
    def _full_disk(self):
        if not self._small_disk:
            with size_limit(self._servers[0].process):
                yield
            return
        with tempfile.TemporaryFile(dir=self._data, buffering=0) as ballast:
            with suppress(OSError):
                while True:
                    ballast.write(bytes(2**20))
            yield


def _actors(**counts):
    return {f"kill {role}": (n, partial(Rig.kill_actor, role=role)) for role, n in counts.items()}


def _named(**counts):
    return {name.replace("_", " "): (n, getattr(Rig, name)) for name, n in counts.items()}


PLANS = {
    "single": _actors(shard=5, aggregator=4, fitter=4)
    | _named(
        kill_bulk_fitter=1,
        kill_template_fitter=1,
        freeze_actor=1,
        kill_server_enrolling=2,
        kill_server_merging=1,
        truncate_index_file=55,
        fill_disk=25,
        cut_connections=65,
        kill_client=12,
    ),
    "cluster": _actors(shard=4, aggregator=1)
    | _named(
        kill_node=2, kill_front_end=1, drain_front_end=1, truncate_index_file=15, cut_connections=20
    ),
}


def main(rig, seed, only, catalog, disk):
    if disk and shutil.disk_usage(disk).total > _SMALL_DISK_BYTES:
        sys.exit("--disk will be filled, so it must be a file system of at most 1 GiB")
    chance, waits = random.Random(seed), defaultdict(list)
    plan = {name: step for name, step in PLANS[rig].items() if not only or name in only}
    turns = [name for name, (count, _) in plan.items() for _ in range(count)]
    chance.shuffle(turns)
    with ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=disk)), "data")
        if catalog:
            shutil.copytree(catalog, data)
        nodes = stack.enter_context(Nodes(3)) if rig == "cluster" else None
        options = ["--ray", nodes.address, "--replicas", "2"] if nodes else ["--shards", "2"]
        options += ["--fitters", "1", "--aggregators", "2"]
        under = Rig(stack, data, options, nodes, 2 if nodes else 1, chance, bool(disk))
        load = under.load
        load.goes_on()
        for number, name in enumerate(turns, 1):
            if name not in _DURING_RECOVERY:
                under.wait_for_health()
            time.sleep(chance.uniform(0, 0.1))
            load.longest_wait()
            try:
                plan[name][1](under)
            except Exception:
                load.expect(False, f"{name}: {traceback.format_exc()}")
            load.expect(load.goes_on(), f"a hang after {name}")
            waits[name].append(load.longest_wait())
            load.audit()
            print(f"{number:4} {name:24} {waits[name][-1]:5.1f} s", file=sys.stderr, flush=True)
        under.wait_for_health()
    print("| Fault | Times | A stream's longest wait: median, s | worst, s |\n|---|---|---|---|")
    for name in plan:
        seconds = waits[name]
        print(
            f"| {name} | {len(seconds)} | {statistics.median(seconds):.1f} | {max(seconds):.1f} |"
        )
    print(f"{len(turns)} faults; checked {dict(load.checked)}; {len(load.violations)} violations")
    return bool(load.violations)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rig", choices=PLANS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", help='some faults alone, such as "kill shard"')
    parser.add_argument("--catalog", type=Path, help="a data folder to start from a copy of")
    parser.add_argument(
        "--disk", type=Path, help="a small file system to fill; default: limit the size of files"
    )
    sys.exit(main(**vars(parser.parse_args())))
