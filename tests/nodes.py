"""A real Ray cluster of several nodes on loopback, and a load balancer."""

import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

import psutil
from harness import PATIENCE, alive, wait_until


class Nodes:
    """A head without CPUs, and workers. It lives in a process of its own, which runs this file."""

    def __init__(self, workers):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        # Its own folder, or Ray would announce it to the machine's other programs as the cluster.
        self._folder = tempfile.TemporaryDirectory(prefix="", dir="/tmp")
        env = os.environ | {"RAY_TMPDIR": self._folder.name}
        command = [sys.executable, __file__]
        self._process = psutil.Popen(command, **pipes, env=env, start_new_session=True)
        self.address, token = self._answer()
        self.env = env | {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps the joining side on loopback too
        }
        self.raylets = {}
        for _ in range(workers):
            self.add()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        family = self.family()
        self._process.stdin.close()
        self._process.wait(PATIENCE)
        kill(family)
        self._folder.cleanup()

    def family(self):
        return [self._process, *self._process.children(recursive=True)]

    def add(self):
        """Gives the new node's id."""
        print(file=self._process.stdin, flush=True)
        node, pid = self._answer()
        self.raylets[node] = psutil.Process(pid)
        return node

    def kill(self, node):
        """As a power cut would: the node and all its actors at once."""
        raylet = self.raylets.pop(node)
        kill([raylet, *raylet.children(recursive=True)])

    def _answer(self):
        return next(json.loads(line) for line in self._process.stdout if line.startswith('["'))


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not alive(processes))


class Balancer:
    """Passes each TCP connection to the next of `targets` that accepts it."""

    def __init__(self, *targets):
        self.targets, self._turns, self._links = list(targets), itertools.count(), []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()

    def cut(self):
        """Break every connection."""
        links, self._links = self._links, []
        _hang_up(*links)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client):
        first = next(self._turns) % len(self.targets)
        for target in self.targets[first:] + self.targets[:first]:
            with suppress(OSError):
                server = socket.create_connection(("127.0.0.1", int(target.rpartition(":")[2])))
                self._links += [client, server]
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=_pump, args=ends, daemon=True).start()
                return
        client.close()


def _pump(source, sink):
    with source:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                sink.sendall(data)
        _hang_up(source, sink)


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def main():
    from shapestream.actors.cluster import confine_to_loopback

    confine_to_loopback()
    from ray.cluster_utils import Cluster

    settings = {  # those of deploy/kuberay.yaml
        "health_check_period_ms": 1000,
        "health_check_failure_threshold": 3,
        "worker_niceness": 0,
    }
    head = {"num_cpus": 0, "include_dashboard": False, "_system_config": settings}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    print(json.dumps([cluster.address, os.environ["RAY_AUTH_TOKEN"]]), flush=True)
    for _ in sys.stdin:
        node = cluster.add_node(num_cpus=1)
        print(json.dumps([node.node_id, node.all_processes["raylet"][0].process.pid]), flush=True)


if __name__ == "__main__":
    main()
