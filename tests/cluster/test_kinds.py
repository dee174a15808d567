"""What is kept of each kind, the same from a file, from the cache and through a recording."""

import json

import pytest

from bot.cluster import decode
from bot.cluster.file import read_snapshot
from bot.cluster.file.record import cleaned
from bot.model.objects import Crash, Manager
from bot.model.podspec import pod_limits
from bot.model.raw import moment
from tests.scheduler.builders import pod, thing

AT = "2030-01-31T12:00:00Z"


def read(raw):
    """Its record, which a recording must give again."""
    kind, content = raw["kind"], json.dumps(raw).encode()
    record, recording = decode.record(kind, "v1", content), cleaned(kind, "v1", content)
    assert decode.record(kind, "v1", recording) == record
    assert b"hunter2" not in recording
    return record


def limited(name, cpu, **more):
    return {"name": name, "resources": {"limits": {"cpu": cpu}}, **more}


@pytest.mark.parametrize(
    ("spec", "limits"),
    [
        ({"containers": [limited("a", "1"), limited("b", "500m"), {"name": "c"}]}, {"cpu": 1500}),
        ({"initContainers": [limited("i", "3")]}, {"cpu": 3000}),
        ({"initContainers": [limited("s", "1", restartPolicy="Always"), limited("i", "3")]}, {"cpu": 4000}),
        ({"overhead": {"cpu": "100m", "memory": "1Mi"}}, {"cpu": 1100}),
        ({"resources": {"limits": {"cpu": "5"}}}, {"cpu": 5000}),
    ],
)
def test_limits_add_up_as_a_quota_counts_them(spec, limits):
    spec = {"containers": [limited("a", "1")]} | spec
    assert pod_limits(spec) == dict(read(pod(on="a", **spec)).spec.limits) == limits


@pytest.mark.parametrize("node", ["a", ""])
def test_what_a_quotas_scopes_read(node):
    spec = read(pod(on=node, priorityClassName="low", preemptionPolicy="Never", activeDeadlineSeconds=5)).spec
    assert (spec.priority_class, spec.preempts, spec.has_deadline) == ("low", False, True)


KILLED = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
LOOPING = {"restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": KILLED}
RUNNING = {"state": {"running": {}}}


@pytest.mark.parametrize(
    ("main", "sidecar", "crash"),
    [
        (LOOPING, {"ready": True}, Crash("main", 137, "OOMKilled", 4, "CrashLoopBackOff")),
        ({"state": KILLED}, {"ready": True}, Crash("main", 137, "OOMKilled", 0, "")),
        (RUNNING, {"ready": True}, Crash("main", None, "", 0, "")),
        (RUNNING, LOOPING, Crash("proxy", 137, "OOMKilled", 4, "CrashLoopBackOff")),
        ({"ready": True, "lastState": KILLED}, {"ready": True}, None),
    ],
)
def test_the_container_that_keeps_a_pod_from_being_ready(main, sidecar, crash):
    status = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "False"}],
        "containerStatuses": [{"name": "main", **main}],
        "initContainerStatuses": [{"name": "setup", "state": KILLED}, {"name": "proxy", **sidecar}],
    }
    raw = pod(on="a", status=status, initContainers=[{"name": "setup"}, {"name": "proxy", "restartPolicy": "Always"}])
    assert read(raw).crash == decode.record_from(raw).crash == crash


def test_who_set_a_workloads_fields():
    container = {'k:{"name":"main"}': {"f:image": {}, "f:env": {'k:{"name":"hunter2"}': {}}}}
    edited = {"f:spec": {"f:template": {"f:spec": {"f:nodeSelector": {}, "f:containers": container}}}}
    raw = thing("Deployment", "web", "shop")
    raw["metadata"]["generation"] = 7
    raw["metadata"]["managedFields"] = [
        {"manager": "kubectl-edit", "operation": "Update", "time": AT, "fieldsV1": edited},
        {"manager": "hpa", "operation": "Update", "subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
        {"manager": "controller", "operation": "Update", "subresource": "status", "fieldsV1": {"f:status": {}}},
    ]
    assert read(raw).generation == 7
    assert read(raw).managers == (
        Manager("kubectl-edit", "Update", "", moment(AT), frozenset({"nodeSelector", "containers", "images"})),
        Manager("hpa", "Update", "scale", None, frozenset({"replicas"})),
    )


@pytest.mark.parametrize("kind", ["ReplicaSet", "ControllerRevision"])
def test_a_revision_keeps_where_its_pods_go_and_a_digest_of_the_rest(kind):
    def revision(pool, password):
        container = {"name": "main", "env": [{"name": "PASS", "value": password}]}
        body = {"spec": {"template": {"spec": {"nodeSelector": {"pool": pool}, "containers": [container]}}}}
        raw = thing(kind, "web-1", "shop", **(body if kind == "ReplicaSet" else {"data": body, "revision": 1}))
        raw["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "web"}]
        spec = read(raw).spec
        return (spec if kind == "ReplicaSet" else spec["data"]["spec"])["template"]["spec"], spec["otherFields"]

    first, moved, rotated = revision("a", "hunter2"), revision("b", "hunter2"), revision("a", "hunter22")
    assert first[0] == {"nodeSelector": {"pool": "a"}, "containers": [{"name": "main"}]}
    assert first[0] is rotated[0]
    assert first[1] == moved[1] != rotated[1]


def test_what_pod_security_reads_is_kept():
    container = {"name": "main", "securityContext": {"privileged": True}, "ports": [{"hostPort": 80}]}
    spec = {
        "containers": [container],
        "volumes": [{"name": "a", "hostPath": {"path": "/"}}, {"name": "b", "cephfs": {}}],
        "securityContext": {"runAsUser": 0},
        "hostPID": True,
        "os": {"name": "linux"},
    }
    metadata = {"annotations": {"container.apparmor.security.beta.kubernetes.io/main": "unconfined"}}
    template = {"metadata": metadata, "spec": spec}
    assert read(thing("Deployment", "web", "shop", spec={"template": template})).spec["template"] == template
    assert read(pod(**spec)).raw["spec"].items() >= spec.items()


def test_a_field_is_checked_by_its_kind_and_not_by_its_name(tmp_path):
    status = {"flavors": [{"name": "default", "resources": ["cpu", "memory"]}]}  # as Kueue v1beta1 writes it
    queue = thing("LocalQueue", "media", "shop", spec={"clusterQueue": "shared"}, status=status)
    odd = thing("NodePool", "odd", spec={"template": {"spec": {"taints": "all"}}})
    (tmp_path / "snapshot").write_text(json.dumps([queue, odd]))
    snapshot = read_snapshot(tmp_path / "snapshot")
    assert snapshot.get("LocalQueue", "media", "shop").spec == {"clusterQueue": "shared"}
    assert snapshot.unread == {"NodePool": "left out NodePool odd: `spec.template.spec.taints` must be a list"}
