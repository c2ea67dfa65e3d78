"""The server's processes: where they listen, how they end, and what happens when one dies."""

import ipaddress
import os
import signal
import subprocess
import sys

import psutil
import pytest
from harness import PARTS, PATIENCE, Server, alive, names, picture_of, run, wait_until

from shapestream.client import Client, Unavailable


def everything_is_recognized(client):
    results = client.stream(map(picture_of, PARTS), provisional=True)
    return [names(each) for each in results if each.final] == [[name] for name in PARTS]


def test_every_socket_is_on_loopback_and_rays_api_server_is_off(server):
    hosts = {
        ipaddress.ip_address(end.ip.removeprefix("::ffff:"))
        for process in server.family()
        for connection in process.net_connections()
        for end in (connection.laddr, connection.raddr)
        if end
    }
    assert hosts and all(host.is_loopback for host in hosts)
    assert not any("dashboard.py" in " ".join(each.cmdline()) for each in server.family())


@pytest.mark.parametrize("role", ["Fitter", "IndexShard", "Aggregator"])
def test_a_killed_actor_comes_back_with_its_state(server, client, role):
    client.enroll(*PARTS.values())
    victim = server.actors(role)[0]
    victim.kill()
    wait_until(lambda: not alive([victim]))
    assert everything_is_recognized(client)


def test_enrollments_survive_kill_9_and_no_actor_outlives_a_server(tmp_path):
    with Server(tmp_path / "data", "--shards", "2") as first, Client(first.address) as client:
        # Ray's two agents spend a fixed minute trying to report the death, and only then exit.
        agents = first.actors("DashboardAgent") + first.actors("RuntimeEnvAgent")
        family = [each for each in first.family() if each not in agents]
        client.enroll(*PARTS.values())
        first.process.kill()
        with pytest.raises(Unavailable):
            first.process.wait()
            client.describe()
    wait_until(lambda: not alive(family), seconds=30)
    for agent in alive(agents):
        agent.kill()

    with Server(tmp_path / "data", "--shards", "1") as second, Client(second.address) as client:
        assert everything_is_recognized(client)
        family = second.family()
        os.killpg(second.process.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
        assert second.process.wait(PATIENCE) == 0
    assert alive(family) == []
    assert "Traceback" not in second.log()


CLUSTER = """
import os, sys
from shapestream.actors.cluster import cluster
with cluster(None, workers=2):
    import ray
    print(ray.get_runtime_context().gcs_address, os.environ["RAY_AUTH_TOKEN"], flush=True)
    sys.stdin.read()
"""


def test_a_server_joins_a_cluster_and_leaves_it_running(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "-c", CLUSTER], **pipes) as cluster:
        address, token = cluster.stdout.readline().split()
        env = os.environ | {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps the joining side on loopback too
        }
        with Server(tmp_path / "data", "--ray", address, env=env) as server:
            with Client(server.address) as client:
                client.enroll(*PARTS.values())
                assert everything_is_recognized(client)
            assert server.family() == [server.process]
            assert server.stop() == 0
        assert "raylet" in [each.name() for each in alive(cluster.children())]


def test_a_server_that_cannot_start_says_why(server, tmp_path):
    for options, cause in [
        (["--listen", server.address], "already in use"),
        # The second fault keeps it from listening there even if the first went unnoticed.
        (["--listen", "0.0.0.0:0", "--shards", "0"], "--insecure"),
        (["--listen", "7150"], "HOST:PORT"),
        (["--listen", "127.0.0.1:0", "--shards", "0"], "shards"),
    ]:
        ended = run("serve", "--data", tmp_path, *options)
        assert ended.returncode == 1 and cause in ended.stderr and "Traceback" not in ended.stderr
