"""Two front ends on one catalog and a cluster of several nodes, behind a load balancer."""

import queue
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest
from harness import PARTS, Server, alive, names, picture_of, random_part, run, wait_until
from nodes import Balancer, Nodes, kill

from shapestream.client import BadInput, Client


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """The tests run in order, and each leaves less of it."""
    data = tmp_path_factory.mktemp("cluster") / "data"
    with ExitStack() as stack, ThreadPoolExecutor(2) as threads:
        nodes = stack.enter_context(Nodes(2))

        def start(*options):
            least = "--ray", nodes.address, "--fitters", "1", "--aggregators", "1"
            return stack.enter_context(Server(data, *least, *options, env=nodes.env))

        starts = threads.submit(start), threads.submit(start, "--replicas", "1")
        first, second = (each.result() for each in starts)
        client = stack.enter_context(Client(first.address))
        client.enroll(*PARTS.values())
        yield SimpleNamespace(nodes=nodes, first=first, second=second, client=client, data=data)


def actors(client, role):
    return [actor for actor in client.status().actors if actor.role == role]


def test_replicas_lie_on_different_nodes_and_the_front_end_starts_none(rig):
    assert {actor.node for actor in actors(rig.client, "shard 0")} == rig.nodes.raylets.keys()
    assert rig.first.family() == [rig.first.process]


def test_front_ends_see_one_anothers_changes_at_once(rig):
    with Client(rig.second.address) as other:
        other.remove("key")
        assert names(rig.client.recognize(picture_of("key"))) == []
        rig.client.enroll(PARTS["key"])
        assert names(other.recognize(picture_of("key"))) == ["key"]


def test_a_stream_moves_to_another_front_end_when_its_own_is_killed(rig):
    frames = queue.SimpleQueue()
    with (
        Balancer(rig.second.address, rig.first.address) as balancer,
        Client(balancer.address) as client,
    ):
        results = client.stream(iter(frames.get, None))
        for number, name in enumerate(PARTS):
            if number == 2:
                kill([rig.second.process])
            frames.put(picture_of(name))
            result = next(results)
            assert (result.frame, names(result)) == (number, [name])
        frames.put(None)


def test_a_fitter_is_added_while_serving_on_the_node_that_has_none(rig):
    assert run("scale", "--fitters", "2", "--server", rig.first.address).returncode == 0
    wait_until(lambda: sum(a.ready and a.pid > 0 for a in actors(rig.client, "fitter")) == 2)
    assert {actor.node for actor in actors(rig.client, "fitter")} == rig.nodes.raylets.keys()
    with pytest.raises(BadInput, match="restart"):
        rig.client.scale(1)


def test_a_lost_nodes_replica_is_covered_for_and_then_filled_without_a_shared_disk(rig):
    (aggregator,) = actors(rig.client, "aggregator")
    kept, lost = sorted(actors(rig.client, "shard 0"), key=lambda a: a.node != aggregator.node)
    shutil.rmtree(rig.data / "index")
    (rig.data / "index").touch()  # from now on the index is unsaved, and no actor can map it
    rig.nodes.kill(lost.node)
    assert rig.client.remove("key") == ["key"]
    rig.client.enroll(random_part(1))
    assert names(rig.client.recognize(picture_of("hook"))) == ["hook"]
    assert sum(actor.ready for actor in actors(rig.client, "shard 0")) == 1

    wait_until(lambda: all(actor.ready for actor in actors(rig.client, "shard 0")))
    kill([psutil.Process(kept.pid)])
    assert names(rig.client.recognize(picture_of("hook"))) == ["hook"]
    assert names(rig.client.recognize(picture_of("key"))) == []
    assert kept.pid in [a.pid for a in actors(rig.client, "shard 0")]  # so its twin answered


def test_a_front_end_leaves_the_cluster_running(rig):
    assert rig.first.stop() == 0
    assert alive(rig.nodes.raylets.values())
