"""A controller with its pods, found by owner references."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from bot.diagnosis.keys import is_within
from bot.model.objects import Owner, Pod, Resource
from bot.model.raw import Raw, dig, items, mapping
from bot.model.snapshot import Snapshot

CONTROLLERS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "Rollout", "ReplicaSet")
_DAEMON_GENERATION = "deprecated.daemonset.template.generation"


class Workload(Struct, frozen=True):
    """`resource` is made up from a pod when the controller is of a kind that is not read."""

    resource: Resource
    pods: tuple[Pod, ...] = ()  # neither finished nor terminating
    replica_sets: tuple[Resource, ...] = ()  # newest first
    leaving: tuple[Pod, ...] = ()

    @property
    def kind(self) -> str:
        return self.resource.kind

    @property
    def namespace(self) -> str:
        return self.resource.namespace

    @property
    def desired(self) -> int:
        spec, status = self.resource.spec, self.resource.status
        if self.kind == "DaemonSet":
            return max(int(status.get("desiredNumberScheduled") or 0), len({pod.node for pod in self.pods}))
        if self.kind == "Job":
            parallel = _number(spec.get("parallelism"))
            left = _number(spec.get("completions"), parallel) - int(status.get("succeeded") or 0)
            return max(0, min(parallel, left))
        return _number(spec.get("replicas"), 1 if self.kind in CONTROLLERS else len(self.pods) or 1)

    @property
    def pending(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.phase == "Pending"]

    @property
    def placed(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.node]

    @property
    def lacking(self) -> int:
        """The replicas that have no node and will not get one from a pod that is leaving."""
        return max(0, self.desired - len(self.placed) - len(self.leaving))

    def below_partition(self, pods: Iterable[Pod]) -> list[Pod]:
        """Those that a StatefulSet makes again from its old template."""
        partition = _number(dig(self.resource.spec, "updateStrategy", "rollingUpdate", "partition"), 0)
        first = _number(dig(self.resource.spec, "ordinals", "start"), 0)
        ordinals = ((pod, pod.name.rpartition("-")[2]) for pod in pods if partition)
        return [pod for pod, ordinal in ordinals if ordinal.isdecimal() and int(ordinal) < first + partition]

    def is_current(self, pod: Pod) -> bool:
        """Whether the pod was made from the template that the controller has now."""
        if self.resource.spec.get("paused") and pod.raw and not _has_template(pod.raw, self.resource):
            return False  # a paused Deployment makes no ReplicaSet for its new template
        if self.replica_sets and pod.owner and pod.owner.kind == "ReplicaSet":
            return pod.owner.name == self.replica_sets[0].name
        if self.kind == "Deployment" and self.pods:  # its ReplicaSets were not read
            return pod.owner == max(self.pods, key=lambda other: (other.created, not other.node)).owner
        if self.kind == "StatefulSet" and (revision := self.resource.status.get("updateRevision")):
            return bool(pod.labels.get("controller-revision-hash", revision) == revision)
        if self.kind == "DaemonSet" and (latest := self.resource.annotations.get(_DAEMON_GENERATION)):
            return pod.labels.get("pod-template-generation", latest) == latest
        return True


def _has_template(pod: Raw, controller: Resource) -> bool:
    wanted, spec = mapping(controller.spec, "template", "spec"), mapping(pod, "spec")
    containers = [{key: c.get(key) for key in ("name", "resources")} for c in items(wanted, "containers")]
    rest = {"containers": containers} | {key: wanted.get(key) for key in ("tolerations", "affinity")}
    return mapping(wanted, "nodeSelector") == mapping(spec, "nodeSelector") and is_within(rest, spec)


def _number(value: Any, default: int = 1) -> int:
    return value if isinstance(value, int) else default


def may_stop(kind: str, strategy: dict[str, Any], replicas: int) -> int:
    """How many old pods a rollout may stop before a new one is ready."""
    if kind not in ("Deployment", "DaemonSet") or strategy.get("type") in ("Recreate", "OnDelete"):
        return replicas
    daemon, rolling = kind == "DaemonSet", mapping(strategy, "rollingUpdate")

    def count(key: str, default: int | str, rounding: Callable[[float], int]) -> int:
        value = str(default if rolling.get(key) is None else rolling[key])
        number = int(value.rstrip("%")) if value.rstrip("%").isdigit() else 0
        return rounding(replicas * number / 100) if value.endswith("%") else number

    unavailable = count("maxUnavailable", 1 if daemon else "25%", math.ceil if daemon else math.floor)
    return unavailable or int(count("maxSurge", 0 if daemon else "25%", math.ceil) == 0)


def is_finished(resource: Resource) -> bool:
    return resource.kind == "Job" and (resource.is_true("Complete") or resource.is_true("Failed"))


def top_owner(pod: Pod, snapshot: Snapshot) -> Owner:
    owner = pod.owner or Owner("Pod", pod.name)
    if owner.kind == "ReplicaSet":
        if replica_set := snapshot.get("ReplicaSet", owner.name, pod.namespace):
            return replica_set.owner or owner
        if suffix := pod.labels.get("pod-template-hash"):
            return Owner("Deployment", owner.name.removesuffix(f"-{suffix}"))
    return Owner("Pod", pod.name) if owner.kind == "Node" else owner


def _revision(replica_set: Resource) -> tuple[int, float]:
    marks = (
        replica_set.annotations.get(f"{p}/revision", "") for p in ("deployment.kubernetes.io", "rollout.argoproj.io")
    )
    return max((int(mark) for mark in marks if mark.isdigit()), default=0), replica_set.created


def in_namespace(
    snapshot: Snapshot, namespace: str, wanted: Callable[[Resource, list[Pod]], bool] = lambda *_: True
) -> list[Workload]:
    pods: dict[Owner, list[Pod]] = defaultdict(list)
    tops: dict[Owner | None, Owner] = {}
    for pod in snapshot.pods_in(namespace):
        if not pod.finished:
            if pod.owner not in tops or pod.owner is None or pod.owner.kind == "Node":
                tops[pod.owner] = top_owner(pod, snapshot)
            pods[tops[pod.owner]].append(pod)
    sets: dict[Owner | None, list[Resource]] = defaultdict(list)
    for replica_set in snapshot.all("ReplicaSet", namespace):
        sets[replica_set.owner].append(replica_set)
    resources = {Owner(kind, r.name): r for kind in CONTROLLERS[:-1] for r in snapshot.all(kind, namespace)}
    resources |= {Owner(r.kind, r.name): r for r in sets[None]}
    resources |= {owner: _stand_in(owner, own) for owner, own in pods.items() if owner not in resources}
    return [
        Workload(
            resource,
            tuple(sorted((p for p in pods[owner] if p.deleting is None), key=lambda p: (len(p.name), p.name))),
            tuple(sorted(sets[owner], key=_revision, reverse=True)),
            tuple(p for p in pods[owner] if p.deleting is not None),
        )
        for owner, resource in resources.items()
        if wanted(resource, pods[owner]) and not is_finished(resource)
    ]


def _stand_in(owner: Owner, pods: list[Pod]) -> Resource:
    pod = next((pod for pod in pods if pod.raw), pods[0])
    spec = dict(mapping(pod.raw, "spec")) or {
        "nodeSelector": {r.key: r.values[0] for r in pod.spec.node_selector},
        "tolerations": [
            {"key": t.key, "operator": t.operator, "value": t.value, "effect": t.effect} for t in pod.spec.tolerations
        ],
        "containers": [{"name": "", "resources": {"requests": {k: f"{v}m" for k, v in pod.spec.requests}}}],
    }
    spec.pop("nodeName", None)
    count = max(Counter(pod.owner for pod in pods if pod.deleting is None).values(), default=0)  # of one revision
    return Resource(
        owner.kind,
        owner.name,
        pod.namespace,
        labels=pod.labels,
        annotations=mapping(pod.raw, "metadata", "annotations"),
        spec={"replicas": count, "parallelism": count, "template": {"metadata": {"labels": pod.labels}, "spec": spec}},
    )


def is_stand_in(resource: Resource) -> bool:
    return not resource.api_version


def pinned_node(pod: Pod) -> str | None:
    """The one node that a DaemonSet made this pod for."""
    terms = pod.spec.node_terms or ()
    names = {name for term in terms for field in term.fields if field.operator == "In" for name in field.values}
    return names.pop() if pod.is_daemon and len(names) == 1 else None
