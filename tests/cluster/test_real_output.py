"""What real controllers write and what the real kubectl prints, read in each way."""

import subprocess
import time

import pytest

from bot.cluster.file import read_snapshot
from tests.cluster.recording import recorded
from tests.cluster.waiting import warmed
from tests.lab.controlplane import ControlPlane
from tests.lab.install import tool

pytestmark = pytest.mark.lab


def kubectl(plane, command):
    arguments = [tool("kubectl"), "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.dir / "cache", "-n", "shop"]
    return subprocess.run([*arguments, *command.split()], check=True, capture_output=True).stdout


@pytest.fixture(scope="module")
def plane():
    """With no scheduler and no node, the pods stay Pending."""
    with ControlPlane() as plane:
        plane.start_controllers()
        plane.namespace("shop")
        for kind, name in (("Deployment", "web"), ("StatefulSet", "db")):
            container = {"name": "main", "image": "pause", "env": [{"name": "PASS", "value": "hunter2"}]}
            template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
            spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
            plane.create(
                {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec}
            )
        wait_for_pods(plane, 2)
        kubectl(plane, 'patch deployment web -p {"spec":{"template":{"spec":{"nodeSelector":{"pool":"a"}}}}}')
        wait_for_pods(plane, 3)
        yield plane


def wait_for_pods(plane, count):
    while len(plane.call("GET", "/api/v1/namespaces/shop/pods")["items"]) < count:
        time.sleep(0.1)


async def test_managers_and_revisions_are_the_same_from_every_source(plane, open_clusters, tmp_path):
    source = open_clusters(plane.kubeconfig).source("lab")
    cached = await (await warmed(open_clusters(plane.kubeconfig, watch=True))).source("lab").snapshot()
    recording = await recorded(source, tmp_path / "recorded")
    assert "hunter2" not in recording.read_text()
    for snapshot in (await source.snapshot(), cached, read_snapshot(recording)):
        managers = {manager.name: manager.fields for manager in snapshot.get("Deployment", "web", "shop").managers}
        assert managers["kubectl-patch"] == {"nodeSelector"}
        first, second = snapshot.all("ReplicaSet", "shop")
        assert first.spec["otherFields"] == second.spec["otherFields"]
        assert first.spec["template"]["spec"] != second.spec["template"]["spec"]
        (revision,) = snapshot.all("ControllerRevision", "shop")
        assert revision.spec["data"]["spec"]["template"]["spec"]["containers"][0]["image"] == "pause"


@pytest.mark.parametrize(
    "commands",
    [
        ["cluster-info dump --all-namespaces"],
        ["cluster-info dump --all-namespaces -o yaml"],
        ["get pods -A -o yaml", "get deployment web -o yaml", "get nodes -o yaml"],
        ["get pods -A -o json", "get deployment web -o json", "get nodes -o json"],
    ],
)
def test_what_kubectl_prints_reads_like_one_list(plane, tmp_path, commands):
    (tmp_path / "one").write_bytes(kubectl(plane, "get pods,deployments -A -o json"))
    (tmp_path / "other").write_bytes(b"".join(kubectl(plane, command) for command in commands))
    one, other = read_snapshot(tmp_path / "one"), read_snapshot(tmp_path / "other")
    assert (len(other.pending), other.pending, other.unread) == (3, one.pending, {})
    assert other.get("Deployment", "web", "shop").spec == one.get("Deployment", "web", "shop").spec
