"""Each row: the rule, the objects, the nodes that are rejected, and the minor version if it is not the newest."""

import pytest

from bot.model.objects import ZONE
from bot.model.podspec import REQUIRED
from bot.scheduler.plugins.node_resources_fit import Insufficient
from tests.scheduler.builders import box, node, nominee, pod, rejected, rules, verdicts, within

FENCE = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}
FENCED = node("a", taints=[FENCE])
CORDONED = node("a", unschedulable=True)
RESIZING = {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}]}
INFEASIBLE = {
    "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}],
    "conditions": [{"type": "PodResizePending", "reason": "Infeasible"}],
}


def requiring(*terms, **more):
    return pod(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}, **more)


def asking(name="new", cpu="1", **more):
    return pod(name, containers=[box(cpu=cpu)], **more)


def listening(name="new", on="", **port):
    return pod(name, on, containers=[box(ports=[{"hostPort": 80, **port}])])


NO_GPU = [pod("old", "a", containers=[box(gpu="1")]), pod(containers=[box(gpu="0")])]
OVERCOMMITTED = [asking("old", "3", on="a"), pod(containers=[box(memory="1Mi")])]
SIDECAR_PORT = [listening("old", "a"), pod(initContainers=[box(ports=[{"hostPort": 80}], sidecar=True)])]
CASES = {
    "NodeUnschedulable": [
        ("a cordon", [CORDONED, pod()], "a"),
        ("tolerated", [CORDONED, pod(tolerations=[{"key": "node.kubernetes.io/unschedulable"}])], ""),
    ],
    "NodeName": [("only the named node", [pod(on="b")], "a")],
    "TaintToleration": [
        ("untolerated", [FENCED, pod()], "a"),
        ("tolerated", [FENCED, pod(tolerations=[FENCE])], ""),
        ("another value", [FENCED, pod(tolerations=[FENCE | {"value": "web"}])], "a"),
        ("another effect", [FENCED, pod(tolerations=[FENCE | {"effect": "NoExecute"}])], "a"),
        ("no key tolerates all", [FENCED, pod(tolerations=[{"operator": "Exists"}])], ""),
        ("a preference", [node("a", taints=[FENCE | {"effect": "PreferNoSchedule"}]), pod()], ""),
    ],
    "NodeAffinity": [
        ("a selector", [pod(nodeSelector={ZONE: "a"})], "b"),
        ("one term is enough", [requiring(within(ZONE, "In", "c"), within(ZONE, "In", "b"))], "a"),
        ("selector and terms", [requiring(within(ZONE, "In", "b"), nodeSelector={ZONE: "a"})], "ab"),
        ("NotIn takes an absent label", [requiring(within("rack", "NotIn", "1"))], ""),
        ("Gt compares numbers", [node("a", labels={"rack": "10"}), requiring(within("rack", "Gt", "9"))], "b"),
        ("an empty term", [requiring({})], "ab"),
        ("a field", [requiring({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]})], "b"),
    ],
    "NodePorts": [
        ("taken", [listening("old", "a"), listening()], "a"),
        ("another protocol", [listening("old", "a", protocol="UDP"), listening()], ""),
        ("another address", [listening("old", "a", hostIP="127.0.0.2"), listening(hostIP="127.0.0.1")], ""),
        ("every address", [listening("old", "a", hostIP="127.0.0.2"), listening()], "a"),
        (
            "the host's network",
            [listening("old", "a"), pod(hostNetwork=True, containers=[box(ports=[{"containerPort": 80}])])],
            "a",
        ),
        ("a sidecar's", SIDECAR_PORT, "a"),
        ("a sidecar's, before it counted", SIDECAR_PORT, "", 30),
    ],
    "NodeResourcesFit": [
        ("exactly full", [asking("old", on="a"), asking()], ""),
        ("a thousandth over", [asking("old", on="a"), asking(cpu="1001m")], "a"),
        ("a finished pod", [asking("old", "2", on="a", status={"phase": "Failed"}), asking()], ""),
        ("a terminating pod", [asking("old", "2", on="a", deleting=True), asking()], "a"),
        ("the pod count", [node("a", room={"pods": "1"}), pod("old", "a"), pod()], "a"),
        ("the largest init container", [asking(initContainers=[box(cpu="2"), box(cpu="2")])], ""),
        ("a sidecar adds", [asking(initContainers=[box(cpu="1500m", sidecar=True)])], "ab"),
        ("a sidecar before an init container", [pod(initContainers=[box(cpu="1", sidecar=True), box(cpu="2")])], "ab"),
        ("a sidecar after one", [pod(initContainers=[box(cpu="2"), box(cpu="1", sidecar=True)])], ""),
        ("overhead", [asking(cpu="2", overhead={"cpu": "1m"})], "ab"),
        ("pod-level requests", [asking(resources={"requests": {"cpu": "3"}})], "ab"),
        ("a limit alone", [pod(containers=[{"resources": {"limits": {"cpu": "3"}}}])], "ab"),
        ("an extended resource", [node("a", room={"gpu": "1"}), pod(containers=[box(gpu="1")])], "b"),
        ("a resize holds the larger size", [asking("old", on="a", status=RESIZING), asking()], "a"),
        ("an infeasible resize", [asking("old", "9", on="a", status=INFEASIBLE), asking()], ""),
        ("none asked of an overcommitted node", OVERCOMMITTED, ""),
        ("the same, when that mattered", OVERCOMMITTED, "a", 24),
        ("a named zero", NO_GPU, ""),
        ("a named zero, when that mattered", NO_GPU, "a", 24),
        ("a nominated pod", [nominee("a", containers=[box(cpu="2")]), asking()], "a"),
        ("one of lower priority", [nominee("a", containers=[box(cpu="2")]), asking(priority=1)], ""),
    ],
}


@pytest.mark.parametrize(("plugin", "objects", "nodes", "minor"), rules(CASES))
def test_the_rule(plugin, objects, nodes, minor):
    assert rejected(plugin, objects, minor) == nodes


def test_every_blocker_is_named_with_its_evidence():
    two = node("a", taints=[FENCE, FENCE | {"key": "spot"}])
    new = pod(containers=[box(cpu="1500m", ports=[{"hostPort": 80}])])
    old = pod("old", "a", containers=[box(cpu="1", ports=[{"hostPort": 80}])])
    first, second, port, room = verdicts(two, old, new)["a"]
    assert (first.taint.key, second.taint.key, port.holder.name) == ("dedicated", "spot", "old")
    assert room == Insufficient("cpu", asked=1500, free=1000, allocatable=2000)
