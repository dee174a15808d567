"""Snapshot files, as people make them and as they get damaged."""

import contextlib
import copy
import gzip
import json
from random import Random

import pytest
import yaml

from bot.cluster.file import documents, read_snapshot
from bot.cluster.file.reader import FileReader
from bot.errors import InputError, UnreachableError
from bot.model.raw import moment, walk
from bot.scheduler.filters import Filters
from tests.lab.random_cluster import RandomCluster
from tests.scheduler.builders import box, node, pod, thing

NODE, POD = node("a", "a") | {"apiVersion": "v1"}, pod("né") | {"apiVersion": "v1"}
LIST = {"apiVersion": "v1", "kind": "List", "items": [NODE, POD]}
TEXT = json.dumps(LIST, indent=2, ensure_ascii=False)


def typed(obj):
    return {"apiVersion": "v1", "kind": f"{obj['kind']}List", "items": [{k: v for k, v in obj.items() if k != "kind"}]}


@pytest.fixture
def read(tmp_path):
    def read(content):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / "snapshot").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_snapshot(tmp_path / "snapshot")

    return read


LOG = "==== START logs for container c of pod shop/a ====\n{oops: [\n---\nno newline"
LOG += "==== END logs for container c of pod shop/a ====\n"
FORMS = {
    "YAML lists appended": "".join(yaml.safe_dump(LIST | {"items": [item]}) for item in (NODE, POD)),
    "YAML objects appended": yaml.safe_dump(NODE) + yaml.safe_dump(POD),
    "UTF-16 files joined": b"".join(yaml.safe_dump(item).encode("utf-16") for item in (NODE, POD)),
    "cluster-info dump": f"{json.dumps(typed(NODE))}\n{LOG}{json.dumps(typed(POD))}\n{LOG}",
    "cluster-info dump with CRLF": f"{json.dumps(typed(NODE))}\n{LOG}{json.dumps(typed(POD))}".replace("\n", "\r\n"),
    "cluster-info dump as YAML": f"{yaml.safe_dump(typed(NODE))}{LOG}---\n{yaml.safe_dump(typed(POD))}{LOG}",
    "gzip": gzip.compress(TEXT.encode()),
    "a byte order mark": TEXT.encode("utf-8-sig"),
    "UTF-16 with CRLF": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": TEXT.encode("utf-16-le"),
    "YAML": yaml.safe_dump(LIST),
    "YAML in UTF-16, gzipped": gzip.compress(yaml.safe_dump(LIST).encode("utf-16")),
    "YAML documents": "---\n" + yaml.safe_dump_all([NODE, None, POD]),
    "JSON documents": f"{json.dumps(NODE, indent=2)}\n{json.dumps(POD)}\n",
    "JSON documents with dashes": f"{json.dumps(NODE)}\n---\n{json.dumps(POD)}",
    "typed lists": json.dumps(typed(NODE)) + json.dumps(typed(POD)),
    "lists in a list": LIST | {"items": [typed(NODE), typed(POD)]},
    "a kind in lower case": [NODE | {"kind": "node"}, POD],
    "an array": [NODE, POD],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(read, form):
    plain, other = read(TEXT), read(FORMS[form])
    assert (other.nodes, other.pending, other.kinds) == (plain.nodes, plain.pending, {"Node", "Pod"})


def test_yaml_written_by_hand(read):
    snapshot = read("""
        capturedAt: 2030-01-01T00:00:00Z
        items:
        - &node {kind: Node, metadata: {name: 1, labels: {spot: true, v: 1.30, on: no}},
                 status: {allocatable: {cpu: 0.5}}}
        - {<<: *node, metadata: {name: b}}
    """)
    assert snapshot.nodes["1"].node.labels == {"spot": "true", "v": "1.30", "on": "no"}
    assert (snapshot.nodes["b"].free("cpu"), snapshot.now) == (500, moment("2030-01-01T00:00:00Z"))


def test_the_defaults_come_from_the_objects(read):
    lease = thing("Lease", "a", "kube-node-lease", spec={"renewTime": "2020-01-01T03:00:00.500000+02:00"})
    late = thing("Workload", "w", "shop", status={"requeueState": {"requeueAt": "2031-01-01T00:00:00Z"}})
    versions = ["v1.23.6-gke.1", "v1.24.3", "v1.23.6-gke.1"]
    nodes = [thing("Node", str(n), status={"nodeInfo": {"kubeletVersion": v}}) for n, v in enumerate(versions)]
    old = pod(deleting=True, status={"startTime": "2020-01-01T00:30:00Z"})
    snapshot = read({"items": [*nodes, old, lease, late]})
    assert (snapshot.now, snapshot.minor) == (moment("2020-01-01T01:00:00.5Z"), 23)


def test_what_is_known_to_be_absent(read):
    foreign = [
        thing("Node", "longhorn") | {"apiVersion": "longhorn.io/v1"},
        thing("Job", "j", "shop") | {"apiVersion": "batch.volcano.sh/v1alpha1"},
    ]
    snapshot = read(LIST | {"items": [NODE, *foreign], "kinds": ["pods", "StorageClass"]})
    assert (list(snapshot.nodes), snapshot.kinds) == (["a"], {"Node", "Pod", "StorageClass"})


def test_both_forms_of_an_event(read):
    about, at = {"kind": "Pod", "name": "né", "namespace": "shop"}, "2020-01-01T00:00:00Z"
    core = thing("Event", "1", "shop", involvedObject=about, message="no room", lastTimestamp=at, count=2)
    new = thing("Event", "2", "shop", regarding=about, note="no room", series={"count": 2, "lastObservedTime": at})
    first, second = read({"items": [core, new | {"apiVersion": "events.k8s.io/v1"}]}).events
    assert first == second


async def test_a_file_without_pods_is_no_empty_cluster_and_is_read_again_only_when_it_changes(tmp_path):
    path = tmp_path / "snapshot"
    source = FileReader(str(path))
    with pytest.raises(InputError, match="cannot be read"):
        await source.snapshot()
    path.write_text(json.dumps(NODE))
    with pytest.raises(UnreachableError, match="holds no pods"):
        await source.snapshot()
    path.write_text(TEXT)
    assert await source.snapshot() is await source.snapshot()


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
DEEP = json.loads("[" * 300 + "]" * 300)
CORRUPT = {
    "is empty": (" \n", None),
    "JSON: it is cut short": (TEXT[:200], TEXT[:200].rstrip().count("\n") + 1),
    "JSON: expected": ('{\n"items": [\n{"kind" "Pod"}]}', 3),
    "not valid YAML": ("items:\n- a: b\n c: [", 3),
    "gzip data is corrupt: it is cut short": (gzip.compress(TEXT.encode())[:-20], None),
    "not text": (b"\x89PNG\x00\x01\x02", None),
    "not a snapshot: expected": ("NAME   READY   STATUS\nweb-0  0/1     Pending\n", None),
    "not a snapshot: it has no": ({"kind": "Status", "code": 403}, None),
    "`items` in a snapshot must be a list": ({"items": 3}, None),
    "item 2 of the snapshot is not": ({"items": [NODE, 7]}, None),
    "item 1 of the snapshot has no `kind`": ({"items": [{"metadata": {}}]}, None),
    "invalid `kind`: 'Node.'": ({"items": [NODE | {"kind": "Node."}]}, None),
    "`spec.tolerations` must be a list": ({"items": [pod(tolerations="all")]}, None),
    "`capturedAt`": (LIST | {"capturedAt": "yesterday"}, None),
    "invalid Pod shop/new: 'lots' is not": ({"items": [pod(containers=[box(cpu="lots")])]}, None),
    "invalid Node without a name": ({"items": [{"kind": "Node"}]}, None),
    "snapshot is nested more than": ('{"items":' + "[" * 100_000, None),
    "it is nested more than": ({"items": [pod(securityContext={"deep": DEEP})]}, None),
    "levels deep": ("a: " + "[" * 150 + "]" * 150, 1),
    "aliases expand": (BOMB, 19),
    "too large": (gzip.compress(bytes(1 << 20)) * 2000, None),
}


@pytest.mark.parametrize("said", CORRUPT)
def test_a_corrupt_file_gets_one_message(read, said):
    content, line = CORRUPT[said]
    with pytest.raises(InputError) as raised:
        read(content)
    assert said in raised.value.cause
    assert (raised.value.file.endswith("snapshot"), raised.value.line) == (True, line)


def test_the_size_limit_holds_for_a_plain_file_too(read, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="too large"):
        read(TEXT)


def test_a_quota_that_is_no_quantity_makes_its_queue_unsure(read):
    def queue(name, quota):
        flavor = {"name": "default", "resources": [{"name": "cpu", "nominalQuota": quota}]}
        return thing("ClusterQueue", name, spec={"resourceGroups": [{"flavors": [flavor]}]})

    snapshot = read({"items": [queue("sound", "4"), queue("odd", "lots")]})
    assert [found.name for found in snapshot.all("ClusterQueue")] == ["sound"]
    assert "odd: 'lots'" in snapshot.unread["ClusterQueue"]


def test_an_odd_field_is_passed_over_and_an_odd_object_makes_its_kind_unsure(read):
    late = pod(status={"conditions": [{"type": "PodScheduled", "lastTransitionTime": "soon"}]})
    late["metadata"]["creationTimestamp"] = 17
    snapshot = read({"items": [NODE, late, thing("PersistentVolume", "odd", spec={"capacity": {"storage": "big"}})]})
    assert (snapshot.pending[0].created, snapshot.kinds) == (0, {"Node", "Pod"})
    assert "PersistentVolume odd: 'big'" in snapshot.unread["PersistentVolume"]


@pytest.mark.parametrize("seed", range(8))
def test_a_field_of_any_type_gives_verdicts_or_one_message(read, seed):
    rng, made, judged = Random(seed), RandomCluster(seed, 34, nodes=3, pending=6), 0
    sound = made.nodes + made.bound + made.nominated + made.pending + made.storage.objects
    for _ in range(25):
        objects = copy.deepcopy(sound)
        for victim in rng.sample(objects, 12):
            *way, last = rng.choice([path for path, _ in walk(victim) if path[0] != "kind"])
            for step in way:
                victim = victim[step]
            victim[last] = rng.choice([None, 7, "text", True, [], ["x"], [[1]], {"a": {}}, -1.5])
        with contextlib.suppress(InputError):
            snapshot = read({"items": objects})
            judged += sum(len(Filters(waiting, snapshot).verdicts()) for waiting in snapshot.pending)
    assert judged
