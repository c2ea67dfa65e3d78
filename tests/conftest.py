"""Most tests of the service run twice: in process, and through a server with three shards."""

import pytest
from harness import PARTS, Server

from shapestream.client import Client
from shapestream.engine.local import Local


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server") / "data", "--shards", "3") as server:
        yield server


@pytest.fixture
def server(running_server):
    """The shared server, with an empty catalog."""
    with Client(running_server.address) as client:
        client.remove(*(entry.id for entry in client.list_shapes()))
    return running_server


@pytest.fixture
def client(server):
    with Client(server.address) as client:
        yield client


@pytest.fixture
def local(tmp_path):
    with Local(tmp_path / "data") as local:
        yield local


@pytest.fixture(params=["local", "client"])
def recognizer(request):
    """An empty catalog."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def stocked(recognizer):
    """A catalog of the demo's parts."""
    recognizer.enroll(*PARTS.values())
    return recognizer
