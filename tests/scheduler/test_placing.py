"""`place` keeps its counts from one pod to the next. It must agree with judging each pod afresh."""

import pytest
from msgspec.structs import replace

from bot.cluster.index import build
from bot.cluster.kinds import KINDS
from bot.scheduler.claims import NO_PROVISIONER
from bot.scheduler.filters import Filters
from bot.simulation.scheduling import place
from tests.lab.random_cluster import RandomCluster
from tests.scheduler.builders import box, claim, cluster, pod, storage_class, volume


def random_snapshot(seed, minor=34):
    made = RandomCluster(seed, minor, nodes=8, pending=25)
    objects = made.nodes + made.storage.objects + made.bound + made.nominated + made.pending
    return build(objects, now=0, version=f"v1.{minor}.0", kinds=[kind.name for kind in KINDS])


@pytest.mark.parametrize("seed", range(1, 13))
def test_placing_replicas_agrees_with_fresh_judges(seed):
    snapshot = random_snapshot(seed, 23 if seed % 4 == 0 else 34)
    nodes, placed = snapshot.index.everything, 0
    for model in (p for p in snapshot.pending if p.name.startswith("pending")):
        light = replace(model.spec, requests=(("cpu", 50),))
        replicas = [replace(model, name=f"replica-{n}", spec=light, claims=()) for n in range(6)]
        placement, world = place(replicas, snapshot, nodes, pack=seed % 2), snapshot
        for replica in placement.placed:
            assert Filters(replace(replica, node=""), world).verdicts([replica.node]) == {replica.node: []}
            world = world.with_pods([replica])
        for replica in placement.left:
            assert all(Filters(replica, world).verdicts().values())
        placed += len(placement.placed)
    assert placed


@pytest.mark.parametrize("seed", range(6))
def test_fits_is_the_verdict(seed):
    snapshot = random_snapshot(seed)
    for judge in (Filters(waiting, snapshot) for waiting in snapshot.pending):
        assert {n: judge.fits(i) for n, i in snapshot.nodes.items()} == {n: not v for n, v in judge.verdicts().items()}


@pytest.mark.parametrize("seed", range(1, 17))
def test_a_group_of_nodes_has_the_verdict_of_each_of_its_nodes(seed):
    snapshot = random_snapshot(seed, 23 if seed % 4 == 0 else 34)
    for filters in (Filters(waiting, snapshot) for waiting in snapshot.pending):
        grouped = {name: g.rejections for g in filters.everywhere for name in snapshot.index.names(g.nodes)}
        for name, found in filters.verdicts().items():
            assert {(r.plugin, r.gist) for r in grouped[name]} == {(r.plugin, r.gist) for r in found}


def placed_on(*objects):
    snapshot = cluster(*objects)
    return [replica.node for replica in place(snapshot.pending, snapshot, snapshot.index.of(["a", "b"])).placed]


def test_replicas_take_a_static_volume_each():
    storage = [storage_class(provisioner=NO_PROVISIONER), volume(zone="b"), claim("one"), claim("two")]
    assert placed_on(*storage, pod("one", claims=["one"]), pod("two", claims=["two"])) == ["b"]


def test_replicas_that_share_a_claim_follow_its_volume():
    storage = [storage_class(provisioner=NO_PROVISIONER), volume("in-a", "a"), volume("in-b", "b"), claim()]
    assert placed_on(*storage, pod("one", claims=["data"]), pod("two", claims=["data"])) == ["a", "a"]


def test_a_replica_is_not_kept_out_by_its_own_nomination():
    large = {"containers": [box(cpu="2")]}
    assert placed_on(pod("one", **large), pod("two", status={"nominatedNodeName": "b"}, **large)) == ["a", "b"]
