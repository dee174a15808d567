"""`whypending snapshot`: nothing secret goes in, and all that a diagnosis reads does."""

import json
from pathlib import Path

import pytest

from bot.cluster.file import read_snapshot
from bot.cluster.file.reader import FileReader
from bot.model.raw import moment
from bot.scheduler.filters import Filters
from tests.cluster.recording import recorded
from tests.scheduler.builders import node, pod, storage_class, thing

CASES = Path(__file__).parents[1] / "cases"
SECRET = "hunter2-plain-words"


async def test_no_secret_is_written(tmp_path):
    reference = {"name": "B", "valueFrom": {"secretKeyRef": {"name": "db-login", "key": "password"}}}
    probe = {"httpGet": {"httpHeaders": [{"name": "X", "value": SECRET}]}}
    container = {
        "name": "c",
        "env": [{"name": "A", "value": SECRET}, reference],
        "args": [SECRET],
        "livenessProbe": probe,
    }
    notes = {"kubectl.kubernetes.io/last-applied-configuration": SECRET, "example.com/anything": SECRET}
    template = {"template": {"metadata": {"annotations": notes}, "spec": {"containers": [container]}}}
    helm = {"source": {"repoURL": SECRET, "helm": {"values": SECRET, "parameters": [{"value": SECRET}]}}}
    objects = [
        node("a", labels={"lifecycle": "spot", "needs-token": "yes"}),
        pod("running", "a", containers=[container]),
        pod(containers=[container], nodeSelector={"lifecycle": "spot", "needs-token": "yes"}),
        thing("Deployment", "web", "shop", annotations=notes, spec=template),
        thing("Workload", "w", "shop", spec={"podSets": [template]}),
        thing("Secret", "s", "shop", data={"a": SECRET}),
        thing("ConfigMap", "c", "shop", data={"status": SECRET}),
        thing("Application", "app", "argocd", spec=helm, status={"history": [helm], "sync": {"comparedTo": helm}}),
        thing("HelmRelease", "hr", "flux", spec={"values": {"a": SECRET}}),
        thing("ExternalSecret", "es", "shop", spec={"target": {"template": {"data": {"a": SECRET}}}}),
        thing("PersistentVolume", "pv", spec={"csi": {"volumeAttributes": {"a": SECRET}}, "mountOptions": [SECRET]}),
        storage_class(parameters={"restuserkey": SECRET}),
        thing("Event", "e", "shop", annotations=notes, message=f"cannot pull https://bot:{SECRET}@registry/x"),
    ]
    (tmp_path / "in").write_text(json.dumps({"items": objects}))
    path = await recorded(FileReader(str(tmp_path / "in")), tmp_path / "out")
    assert SECRET not in path.read_text()
    snapshot = read_snapshot(path)
    assert snapshot.pending[0].raw["spec"]["containers"][0]["env"] == [{"name": "A"}, reference]
    assert len(snapshot.pending[0].spec.node_selector) == 2
    assert Filters(snapshot.pending[0], snapshot).verdicts() == {"a": []}


@pytest.mark.parametrize("name", ["k8s-supply-prd-ase1", "k8s-batch-prd-ase1", "k8s-data-prd-ase1"])
async def test_a_recording_equals_its_source(tmp_path, name):
    source = CASES / f"{name}.json.gz"
    before, after = read_snapshot(source), read_snapshot(await recorded(FileReader(str(source)), tmp_path / "out"))
    for field in ("now", "version", "nodes", "pods", "events", "objects"):
        assert getattr(after, field) == getattr(before, field), field


def test_the_first_format_still_opens():
    snapshot = read_snapshot(Path(__file__).with_name("first_format.json"))
    assert (snapshot.now, snapshot.version) == (moment("2030-01-31T12:00:00Z"), "v1.34.3")
    assert (snapshot.unread, snapshot.lacks("StorageClass", "any")) == ({"Lease": "forbidden"}, True)
    (waiting,) = snapshot.pending
    assert [r.plugin for r in Filters(waiting, snapshot).verdicts()["a"]] == ["NodeResourcesFit"]
    assert snapshot.events_of(waiting)[0].reason == "FailedScheduling"
