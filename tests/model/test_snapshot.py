"""An overlay, and an index that is kept current, must both equal a snapshot that is built from nothing."""

from random import Random

import pytest

from bot.cluster.decode import record_from
from bot.cluster.index import Index, build
from tests.lab.random_cluster import RandomCluster

ABOUT = {"now": 0, "version": "v1.34.3", "kinds": (), "unread": {}}


def essence(snapshot):
    def filled(spaces):
        return {space: dict(names) for space, names in spaces.items() if names}

    nodes = [(i.node, sorted(p.key for p in i.pods), dict(i.requested)) for i in snapshot.nodes.values()]
    objects = {kind: filled(spaces) for kind, spaces in snapshot.objects.items()}
    index = snapshot.index
    sets = {(key, value): own for key, values in index.labelled.items() for value, own in values.items()}
    sets |= index.tainted | {"all": index.everything, "cordoned": index.cordoned, "down": index.down}
    sets |= {amount: snapshot.room.short_of("cpu", amount) & index.everything for amount in (1, 500, 2000)}
    return (
        {name: index.names(own) for name, own in sets.items()},
        nodes,
        filled(snapshot.pods),
        filled(snapshot.repelling),
        list(snapshot.pending),
        objects,
    )


@pytest.mark.parametrize("seed", range(10))
def test_an_overlay_equals_a_rebuilt_snapshot(seed):
    made, rng = RandomCluster(seed, 34), Random(seed)
    started = [pod for pod in made.bound if pod["status"]["phase"] != "Pending"]
    added, kept = started[:15], started[15:] + made.pending
    gone = rng.sample(kept, 20)
    base = build(made.nodes + kept, **ABOUT)
    before = essence(base)
    overlay = base.with_pods(list(map(record_from, added)), drop=map(record_from, gone))
    assert essence(overlay) == essence(build(made.nodes + added + [p for p in kept if p not in gone], **ABOUT))
    assert essence(base) == before


@pytest.mark.parametrize("seed", range(10))
def test_an_index_stays_right_and_its_old_snapshots_stay_as_they_were(seed):
    rng, index, held, seen = Random(seed), Index(), {}, []
    versions = [RandomCluster(seed + n, 34, nodes=6, pending=8) for n in (0, 100)]
    objects = [obj for made in versions for obj in made.nodes + made.bound + made.pending + made.storage.objects[:20]]
    for _ in range(12):
        for obj in rng.sample(objects, 40):
            key = obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
            if rng.random() < 0.3:
                held.pop(key, None)
                index.drop(*key)
            else:
                held[key] = obj
                index.put(record_from(obj))
        seen.append((index.snapshot(**ABOUT), essence(build(held.values(), **ABOUT))))
    for snapshot, expected in seen:
        assert essence(snapshot) == expected
