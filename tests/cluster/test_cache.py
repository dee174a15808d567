"""The list-and-watch cache against a server that misbehaves."""

import asyncio

import pytest
from aiohttp import web

from bot.cluster.client import api as transport
from bot.cluster.watch import cache, feed
from bot.config.schema import ClusterConfig
from bot.errors import UnreachableError
from tests.cluster.fake_api import FakeApi, write_kubeconfig
from tests.cluster.faults import hang, refusing
from tests.cluster.waiting import seen, warmed
from tests.lab.controlplane import free_port
from tests.scheduler.builders import box, node, pod, thing


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(cache, "HEARTBEAT_SECONDS", 0.2)
    monkeypatch.setattr(feed, "LONGEST_BACKOFF", 0.2)
    monkeypatch.setattr(feed, "RECHECK_SECONDS", 0.2)


def lists(api, plural):
    return sum(r.path.endswith(f"/{plural}") and "watch" not in r.query for r in api.requests)


async def test_changes_arrive_without_a_list_and_leave_an_earlier_view_alone(api, connect):
    clusters = await warmed(connect(watch=True))
    before = await clusters.source("lab").snapshot()
    await api.change("ADDED", node("b"))
    await api.change("MODIFIED", pod("waiting", "b", containers=[box(cpu="1")]))
    await api.change("DELETED", pod("running", "a"))
    after = await seen(clusters, lambda s: "b" in s.nodes and not s.nodes["a"].pods)
    assert (after.nodes["b"].requested, after.pending, after.stale_seconds) == ({"cpu": 1000}, (), 0)
    assert (list(before.nodes), len(before.pending), list(before.pods["shop"])) == (["a"], 1, ["running", "waiting"])
    assert lists(api, "pods") == 1


async def test_a_watch_goes_on_from_its_bookmark_and_lists_again_when_it_has_expired(api, connect):
    clusters = await warmed(connect(watch=True))
    await api.change("ADDED", node("b"))
    api.end_watches("pods")
    await seen(clusters, lambda _: api.watches["pods"])
    api.end_watches("pods")  # it has sent the bookmark with which it opens
    await seen(clusters, lambda _: api.watches["pods"])
    watches = [r for r in api.requests if r.path.endswith("/pods") and "watch" in r.query]
    assert watches[-1].query["resourceVersion"] == "2"
    assert lists(api, "pods") == 1

    api.end_watches("pods")
    await api.change("DELETED", pod("running", "a"))
    await api.change("ADDED", pod("missed", "a"))
    snapshot = await seen(clusters, lambda s: "missed" in s.pods["shop"])
    assert [held.name for held in snapshot.nodes["a"].pods] == ["missed"]
    assert lists(api, "pods") == 2


@pytest.mark.parametrize("down", [refusing("", 503), hang], ids=["refuses", "hangs"])
async def test_out_of_touch_it_says_how_old_it_is_and_then_catches_up(api, connect, monkeypatch, down):
    clusters = await warmed(connect(watch=True))
    monkeypatch.setattr(transport, "PATIENCE", 1.0)
    api.fault, silent = down, api.watches.pop("pods")  # that watch stays open, and hears nothing
    await api.change("ADDED", pod("missed"))
    stale = await seen(clusters, lambda s: s.stale_seconds)
    older = await seen(clusters, lambda s: s.stale_seconds > stale.stale_seconds + 0.5)
    assert older.now == pytest.approx(stale.now, abs=0.1)
    assert (len(older.pending), older.unread, len(silent)) == (1, {}, 1)
    with monkeypatch.context() as patch, pytest.raises(UnreachableError):
        patch.setattr(cache, "OLDEST_SECONDS", 1)
        await clusters.source("lab").snapshot()
    api.fault = None
    assert len((await seen(clusters, lambda s: not s.stale_seconds)).pending) == 2


async def test_a_server_that_has_just_hung_is_noticed_by_the_question(api, connect, monkeypatch):
    monkeypatch.setattr(cache, "HEARTBEAT_SECONDS", 600)
    monkeypatch.setattr("bot.cluster.client.events.PATIENCE", 0.5)
    source = (await warmed(connect(watch=True))).source("lab")
    api.fault = hang
    snapshot = await source.with_events(await source.snapshot(), ["shop"])
    assert snapshot.stale_seconds > 0
    assert "timed out" in snapshot.unread["Event"]


async def test_a_group_that_is_installed_later_and_removed_again(api, connect):
    clusters = await warmed(connect(watch=True))
    api.add(thing("ClusterQueue", "main"))
    api.served.add("kueue.x-k8s.io/v1beta1")
    await seen(clusters, lambda s: s.get("ClusterQueue", "main") and s.knows("ClusterQueue"))
    api.served.remove("kueue.x-k8s.io/v1beta1")
    api.end_watches("clusterqueues")
    await seen(clusters, lambda s: not (s.knows("ClusterQueue") or s.all("ClusterQueue") or s.unread))


async def test_a_permission_that_is_taken_away_and_given_back(api, connect):
    api.add(thing("Job", "one", "shop"))
    clusters = await warmed(connect(watch=True))
    api.fault = refusing("/jobs", 403)
    api.end_watches("jobs")
    snapshot = await seen(clusters, lambda s: s.unread and clusters.ages()["lab"] == 0)
    assert (snapshot.unread, snapshot.all("Job")) == ({"Job": "forbidden"}, [])
    api.fault = None
    assert (await seen(clusters, lambda s: s.knows("Job"))).get("Job", "one", "shop")


@pytest.mark.parametrize("reply", [refusing("", 403), hang], ids=["forbidden", "hangs"])
async def test_without_a_watch_questions_are_read_directly(api, connect, reply):
    async def no_watch(request):
        return await reply(request) if "watch" in request.query else None

    api.fault = no_watch
    clusters = connect(watch=True)
    await clusters.warm(["lab"])
    for count in (2, 3, 4):
        api.add(pod(f"unseen-{count}"))
        snapshot = await clusters.source("lab").snapshot()
        assert (len(snapshot.pending), snapshot.stale_seconds, snapshot.unread) == (count, 0, {})
        await asyncio.sleep(0.3)  # spreads the questions over the cache's retries
    assert clusters.ages() == {"lab": None}


async def test_one_dead_cluster_affects_no_other(connect, tmp_path):
    dead = write_kubeconfig(tmp_path / "dead", f"http://127.0.0.1:{free_port()}", "dead")
    clusters = connect(watch=True, dead=ClusterConfig(kubeconfig=dead), broken=ClusterConfig(kubeconfig=dead + "x"))
    await clusters.warm(["dead", "broken"])
    await warmed(clusters)
    assert clusters.ages() == {"dead": None, "broken": None, "lab": 0}
    with pytest.raises(UnreachableError, match="connection refused"):
        await clusters.source("dead").snapshot()


async def test_a_lease_watch_that_dies_silently_is_noticed_and_made_good(api, connect, monkeypatch):
    def lease(holder):
        return thing("Lease", "kube-scheduler", "kube-system", spec={"holderIdentity": holder})

    def holder(snapshot):
        found = snapshot.get("Lease", "kube-scheduler", "kube-system")
        return found and found.spec["holderIdentity"]

    async def accepts_and_falls_silent(request):
        if request.path.endswith("/leases") and "watch" in request.query:
            await web.StreamResponse().prepare(request)
            await asyncio.Event().wait()

    api.fault = accepts_and_falls_silent
    monkeypatch.setattr(feed, "LEASE_WATCH_SECONDS", 0.5)
    monkeypatch.setattr(feed, "OVERDUE_SECONDS", 0.2)
    api.add(lease("before"))
    clusters = await warmed(connect(watch=True))
    api.add(lease("after"))  # no watch hears of it
    await seen(clusters, lambda snapshot: holder(snapshot) == "after")
    assert lists(api, "pods") == 1


async def test_clusters_that_hang_hold_up_the_warming_of_others_only_for_their_turn(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "TURN_SECONDS", 0.1)
    monkeypatch.setattr(transport, "PATIENCE", 600)
    async with FakeApi() as hung:
        hung.fault = hang
        config = ClusterConfig(kubeconfig=write_kubeconfig(tmp_path / "hung", hung.url, *"abcdef"))
        clusters = connect(watch=True, **dict.fromkeys("abcdef", config))
        await clusters.warm("abcdef")
        assert (await warmed(clusters)).ages() == dict.fromkeys("abcdef") | {"lab": 0}
