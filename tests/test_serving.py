"""The server's processes: where they listen, how they end, and what happens when one dies."""

import ipaddress
import os
import signal

import pytest
from harness import PARTS, PATIENCE, Server, alive, names, picture_of, run, wait_until

from shapestream.client import Client, Unavailable

FEW = "--fitters", "1", "--aggregators", "1"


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


def test_enrollments_survive_kill_9_and_no_process_outlives_a_server(tmp_path):
    with (
        Server(tmp_path / "data", "--shards", "2", *FEW) as first,
        Client(first.address, patience=0) as client,
    ):
        family = first.family()
        client.enroll(*PARTS.values())
        first.process.kill()
        with pytest.raises(Unavailable):
            first.process.wait()
            client.describe()
    wait_until(lambda: not alive(family), seconds=30)

    with (
        Server(tmp_path / "data", "--shards", "1", *FEW) as second,
        Client(second.address) as client,
    ):
        assert everything_is_recognized(client)
        family = second.family()
        os.killpg(second.process.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
        assert second.process.wait(PATIENCE) == 0
    assert alive(family) == []
    assert "Traceback" not in second.log()


def test_a_server_that_cannot_start_says_why(server, tmp_path):
    for options, cause in [
        (["--listen", server.address], "already in use"),
        # The second fault keeps it from listening there even if the first went unnoticed.
        (["--listen", "0.0.0.0:0", "--shards", "0"], "--tokens"),
        (["--listen", "7150"], "HOST:PORT"),
        (["--listen", "127.0.0.1:0", "--shards", "0"], "shards"),
    ]:
        ended = run("serve", "--data", tmp_path, *options)
        assert ended.returncode == 1 and cause in ended.stderr and "Traceback" not in ended.stderr
