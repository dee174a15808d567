"""Subscribers hear of real changes, and of nothing else."""

import asyncio
import json

import pytest

from bot.cluster.changes import WHOLE_CLUSTER
from bot.cluster.watch import cache
from bot.config.schema import ClusterConfig
from tests.cluster.faults import refusing
from tests.cluster.waiting import seen, warmed
from tests.scheduler.builders import node, pod, thing


def lease(renewed, holder="one"):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": f"2030-01-01T00:00:{renewed}.123456Z"}
    return thing("Lease", "kube-scheduler", "kube-system", spec=spec)


def autoscaler(second, health="Healthy"):
    text = f"time: 2030-01-01 00:00:{second}.{second}1 +0000 UTC\nstatus: {health}"
    return thing("ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": text})


def listen(clusters, name="lab"):
    batches = asyncio.Queue()
    return batches, clusters.subscribe(name, batches.put_nowait)


async def heard_until(batches, last):
    keys = set()
    while last not in keys:
        keys |= await batches.get()
    return keys


@pytest.mark.parametrize(
    ("before", "after", "is_news"),
    [
        (lease(10), lease(12), False),
        (lease(10), lease(12, "two"), True),
        (lease(10), lease(50), True),
        (autoscaler(10), autoscaler(20), False),
        (autoscaler(10), autoscaler(20, "Unhealthy"), True),
        (thing("Job", "j", "shop"), thing("Job", "j", "shop"), False),
    ],
)
async def test_a_heartbeat_is_no_change(api, connect, before, after, is_news):
    api.add(before)
    batches, _ = listen(await warmed(connect(watch=True)))
    kind, meta = after["kind"], after["metadata"]
    await api.change("MODIFIED", after)
    await api.change("ADDED", thing(kind, "marker", meta["namespace"]))
    marker = kind, meta["namespace"], "marker"
    news = {(kind, meta["namespace"], meta["name"])} if is_news else set()
    assert await heard_until(batches, marker) == {marker} | news


async def test_pods_and_nodes_are_announced_until_the_subscription_ends(api, connect):
    clusters = await warmed(connect(watch=True))
    (batches, unsubscribe), (others, _) = listen(clusters), listen(clusters)
    await api.change("DELETED", pod("waiting"))
    assert await batches.get() == {("Pod", "shop", "waiting")}
    unsubscribe()
    await api.change("ADDED", node("b"))
    await heard_until(others, ("Node", "", "b"))
    assert batches.empty()


async def test_going_stale_and_recovering_are_announced(api, connect, monkeypatch):
    monkeypatch.setattr(cache, "HEARTBEAT_SECONDS", 0.2)
    clusters = await warmed(connect(watch=True))
    batches, _ = listen(clusters)
    api.fault = refusing("", 503)
    assert await batches.get() == {WHOLE_CLUSTER}
    await seen(clusters, lambda snapshot: snapshot.stale_seconds)
    api.fault = None
    while clusters.ages()["lab"] != 0:
        assert await batches.get() == {WHOLE_CLUSTER}


async def test_a_file_that_changes_is_announced(connect, tmp_path):
    path = tmp_path / "snapshot.json"
    path.write_text(json.dumps(node("a")))
    batches, _ = listen(connect(recorded=ClusterConfig(snapshot=str(path))), "recorded")
    path.write_text(json.dumps(node("longer")))
    assert await batches.get() == {WHOLE_CLUSTER}
