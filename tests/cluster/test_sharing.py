"""Replicas share their records, which go when the last of them does."""

import json
import weakref

from bot.cluster import decode
from bot.cluster.index import Index
from tests.scheduler.builders import node, pod


def replica(name, revision):
    raw = pod(name, "a")
    raw["metadata"] |= {"labels": {"revision": revision}, "ownerReferences": [{"kind": "ReplicaSet", "name": revision}]}
    raw["spec"]["nodeSelector"] = {"revision": revision}
    return decode.record("Pod", "v1", json.dumps(raw).encode())


def parts(record):
    return record.labels, record.owner, record.spec


def test_a_late_replica_shares_with_an_early_one():
    early = replica("early", "kept")
    between = [replica("other", f"passing-{n}") for n in range(20_000)]
    assert all(a is b for a, b in zip(parts(early), parts(replica("late", "kept")), strict=True))
    assert between[-1].labels == {"revision": "passing-19999"}


def test_nothing_of_a_replaced_revision_is_kept():
    index = Index()
    index.put(decode.record_from(node("a", "a")))
    for name in ("one", "two"):
        index.put(replica(name, "old"))

    def view():
        return index.snapshot(now=0, version="v1.34.3", kinds=(), unread={})

    held = [weakref.ref(part) for part in parts(view().pods["shop"]["one"])]
    index.drop("Pod", "shop", "one")
    assert list(view().pods["shop"]) == ["two"] and all(reference() is not None for reference in held)
    index.drop("Pod", "shop", "two")
    assert not view().pods and [reference() for reference in held] == [None] * 3
