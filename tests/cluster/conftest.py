import importlib
import itertools

import pytest

from bot.cluster.client import api as transport
from bot.cluster.sources import Clusters
from bot.config.schema import ClusterConfig
from tests.cluster.fake_api import FakeApi, write_kubeconfig
from tests.scheduler.builders import node, pod


@pytest.fixture
async def api():
    async with FakeApi() as fake:
        fake.add(node("a", "a"), pod("running", "a"), pod("waiting"))
        yield fake
    assert {request.method for request in fake.requests} <= {"GET"}


@pytest.fixture
async def open_clusters():
    """Gives Clusters in which `lab` has this kubeconfig, and closes them after the test."""
    opened = []

    def open_clusters(kubeconfig, watch=False, **others):
        opened.append(Clusters({"lab": ClusterConfig(kubeconfig=str(kubeconfig)), **others}, watch=watch))
        return opened[-1]

    yield open_clusters
    for clusters in opened:
        await clusters.close()


@pytest.fixture
def connect(api, open_clusters, tmp_path):
    """Gives Clusters in which `lab` is the stand-in, or another server."""
    numbers = itertools.count()

    def connect(server=None, user=None, watch=False, **others):
        path = write_kubeconfig(tmp_path / f"kubeconfig-{next(numbers)}", server or api.url, "lab", user=user)
        return open_clusters(path, watch, **others)

    return connect


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(transport, "PATIENCE", 2.0)
    importlib.import_module("kubernetes.aio")  # so that the first request does not spend its patience on this
