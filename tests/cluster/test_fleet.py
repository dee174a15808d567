"""Many clusters at once. The limit on open files is tried in a process of its own."""

import asyncio
import subprocess
import sys

from bot.cluster.client.sockets import FILES_PER_CLUSTER
from bot.cluster.sources import Clusters
from bot.config.schema import ClusterConfig
from tests.cluster.fake_api import write_kubeconfig

SCRIPT = """
import asyncio, resource, sys
from bot.cluster.sources import Clusters
from bot.config.schema import ClusterConfig

async def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, int(sys.argv[2])))
    clusters = Clusters(dict.fromkeys("abcde", ClusterConfig(kubeconfig=sys.argv[1])), watch=True)
    try:
        await clusters.warm("abcde")
        while set(clusters.ages().values()) != {0}:
            await asyncio.sleep(0.05)
        print([len((await clusters.source(name).snapshot()).nodes) for name in "abcde"])
    finally:
        await clusters.close()

asyncio.run(main())
"""


async def fleet(api, tmp_path, hard_limit):
    kubeconfig = write_kubeconfig(tmp_path / "config", api.url, *"abcde")
    command = [sys.executable, "-c", SCRIPT, kubeconfig, str(hard_limit)]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=120)


async def test_a_low_soft_limit_is_raised(api, tmp_path):
    assert (await fleet(api, tmp_path, 400)).stdout == "[1, 1, 1, 1, 1]\n"


async def test_a_low_hard_limit_is_refused_with_the_figure(api, tmp_path):
    said = (await fleet(api, tmp_path, 200)).stderr
    assert f"reading 5 clusters needs {5 * FILES_PER_CLUSTER + 100} open files, but the hard limit is 200" in said
    assert not api.requests


async def test_subscribing_leaves_each_cache_to_its_turn(api, tmp_path, monkeypatch):
    monkeypatch.setattr("bot.cluster.sources.WARMING_AT_ONCE", 1)
    monkeypatch.setattr("bot.cluster.watch.cache.TURN_SECONDS", 60)
    config = ClusterConfig(kubeconfig=write_kubeconfig(tmp_path / "config", api.url, *"abc"))
    clusters, told = Clusters(dict.fromkeys("abc", config), watch=True), {name: [] for name in "abc"}
    try:
        await clusters.warm("abc")
        for name in "abc":
            clusters.subscribe(name, told[name].append)
        async with asyncio.timeout(60):
            while set(clusters.ages().values()) != {0} or not all(told.values()):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
    finally:
        await clusters.close()
    starts = [r.path for r in api.requests if r.path in ("/version", "/api/v1/pods") and "watch" not in r.query]
    assert starts == ["/version", "/api/v1/pods"] * 3
