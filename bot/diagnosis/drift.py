"""Where the repo's template differs from the live one, and whether admission explains that."""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from bot.diagnosis import kueue, sync
from bot.diagnosis.blueprint import Blueprint
from bot.diagnosis.case import Subject
from bot.diagnosis.keys import WHOLE, is_opaque, is_within
from bot.diagnosis.workloads import is_stand_in
from bot.model import podspec, selectors
from bot.model.diagnosis import Edit, say
from bot.model.objects import Pod
from bot.model.raw import dotted, items, mapping, walk

_PLAIN = ("schedulingGates", "priorityClassName", "serviceAccountName", "runtimeClassName", "hostNetwork")
_REFERENCES = ("secretRef", "secretKeyRef", "configMapRef", "configMapKeyRef", "configMap")


def _each(read: Callable[[dict[str, Any]], Any]) -> Callable[[Blueprint], Any]:
    return lambda b: {container.get("name"): read(container) for container in podspec.containers(b.spec)}


def _amounts(container: dict[str, Any]) -> object:
    return podspec.container_requests(container), podspec.amounts(mapping(container, "resources", "limits"))


def _scheduling(*names: str) -> Callable[[Blueprint], Any]:
    return lambda b: [
        getattr(podspec.pod_spec({k: v for k, v in b.spec.items() if k != "containers"}), name) for name in names
    ]


# How to read each field, so that the API server's defaults and spellings make no difference.
_READERS: dict[str, Callable[[Blueprint], Any]] = {
    "nodeSelector": lambda b: {k: str(v) for k, v in mapping(b.spec, "nodeSelector").items() if v is not None},
    "tolerations": lambda b: {
        replace(t, operator=t.operator or "Equal") for t in map(selectors.toleration, items(b.spec, "tolerations"))
    },
    "affinity": _scheduling("node_terms", "preferred_terms", "affinity", "anti_affinity"),
    "topologySpreadConstraints": _scheduling("spread"),
    "schedulerName": lambda b: b.spec.get("schedulerName") or podspec.DEFAULT_SCHEDULER,
    "resources": _each(_amounts),
    "images": _each(lambda c: c.get("image")),
    "ports": _each(lambda c: sorted(p["hostPort"] for p in items(c, "ports") if p.get("hostPort"))),
    "claims": lambda b: {value for path, value in walk(b.spec) if path[-1] == "claimName"},
    "references": lambda b: {
        str(v)
        for p, v in walk(b.spec)
        if p[-1] == "secretName" or (p[-1] == "name" and p[-2:-1] and p[-2] in _REFERENCES)
    },
}


def differences(live: Blueprint, wanted: Blueprint) -> list[str]:
    changed = [name for name, read in _READERS.items() if _differs(name, read(wanted), read(live))]
    return changed + [name for name in _PLAIN if (wanted.spec.get(name) or None) != (live.spec.get(name) or None)]


def changed_since(subject: Subject, pod: Pod) -> list[str]:
    """The fields of the live template that this Pending pod does not have."""
    return differences(Blueprint(mapping(pod.raw, "spec")), subject.live_template)


def from_repo(subject: Subject) -> tuple[list[str], Blueprint]:
    """The fields in which the repo is ahead of the cluster, and the live template as a sync would leave it."""
    live, resource = subject.live_template, subject.workload.resource
    if subject.rendered and subject.rendered.manifest.kind not in (resource.kind, "CronJob"):
        return [], live
    # A pod that stands in for its template has been through admission, so only the values are held against it.
    wanted = subject.drawn if subject.drawn and not is_stand_in(resource) else _from_values(subject)
    changed = differences(live, wanted)
    changed += [] if is_within(wanted.strategy, live.strategy) else ["strategy"]
    changed += [] if is_within(_own_labels(wanted), live.labels) else ["labels"]
    admitted = [name for name in changed if _by_admission(subject, name, wanted)]
    if admitted:
        subject.notes.append(say("notes.changed_on_admission", workload=subject.title, fields=admitted))
    unknown = [
        name for name in changed if is_opaque(_READERS[name](wanted) if name in _READERS else wanted.field(name))
    ]
    changed = [name for name in changed if name not in admitted + unknown]
    kept = {name: live.spec.get(name) for name in admitted + unknown if name in live.spec}
    return changed, Blueprint(
        wanted.spec | kept,
        live.labels | _own_labels(wanted),
        wanted.strategy if "strategy" in changed else live.strategy,
        live.claim_templates,
        live.claims if "claims" not in changed else wanted.claims,
    )


def _own_labels(template: Blueprint) -> dict[str, Any]:
    """Without those that only say which tool or chart version made the pod."""
    stamps = ("chart", "heritage", "version", "managed-by")
    return {key: value for key, value in template.labels.items() if not key.endswith(stamps)}


def fewer_replicas(subject: Subject) -> int | None:
    """The repo's count, if it is lower than the cluster's and no horizontal autoscaler is seen to explain that."""
    wanted = (
        subject.rendered.manifest.spec.get("replicas") if subject.rendered and subject.workload.resource.uid else None
    )
    scaled = any(value and re.search("autoscal|hpa|keda", dotted(path), re.I) for path, value in subject.keys.leaves)
    lower = isinstance(wanted, int) and wanted < subject.workload.desired
    return wanted if lower and not scaled and not sync.is_synced(subject.case) else None


def _differs(name: str, wanted: Any, live: Any) -> bool:
    if name in ("resources", "images", "ports"):  # a container that only the cluster has was injected
        return any(live.get(container) != value for container, value in wanted.items())
    return bool(not wanted <= live if name == "references" else wanted != live)


def _from_values(subject: Subject) -> Blueprint:
    """Without a render, a value is taken to be read if the live template has something in its place, or if it
    stands beside a selector that the template has."""
    keys, live = subject.keys, subject.live_template
    edits = []
    selector, written = keys.path("nodeSelector"), keys.own("nodeSelector")
    beside = selector[:-1] if selector and written and is_within(written, live.field("nodeSelector")) else None
    for field in ("nodeSelector", "tolerations", "strategy") if subject.case.rendering is None or subject.drawn else ():
        own, path = keys.own(field), keys.path(field)
        is_read = live.field(field) or (path and path[:-1] == beside)
        if not (own and is_read) or is_opaque(own) or is_within(own, live.field(field)):
            continue
        if field == "strategy":
            edits += [Edit(field, value, (key,)) for key, value in mapping(own).items()]
        elif isinstance(own, dict):
            edits.append(Edit(field, {key: value for key, value in own.items() if value is not None}))
        elif isinstance(own, list):
            edits.append(Edit(field, own))
    return live.edited(edits) if edits else live


def _by_admission(subject: Subject, name: str, wanted: Blueprint) -> bool:
    """Kueue writes its flavor into a Job, and GKE Autopilot adjusts a workload's resources and tolerations."""
    live = subject.live_template
    autopilot = "autopilot.gke.io/resource-adjustment" in subject.workload.resource.annotations
    if name in ("resources", "schedulerName"):
        return autopilot or (name == "schedulerName" and str(live.spec.get(name)).startswith("gke.io/"))
    added = name in WHOLE and is_within(wanted.field(name) or type(live.field(name) or {})(), live.field(name))
    synced = sync.is_synced(subject.case) and bool(wanted.field(name))
    return added and (autopilot or bool(kueue.queue_name(subject)) or (synced and name == "tolerations"))


def admission_changes(subject: Subject) -> list[str]:
    """The fields in which a current Pending pod differs from its own template: a webhook's or LimitRange's work."""
    pod = next((pod for pod in subject.unscheduled if subject.workload.is_current(pod)), None)
    if pod is None or pod.is_daemon:
        return []
    template = podspec.pod_spec(subject.live_template.spec)
    pairs = {
        "resources": (template.requests, pod.spec.requests),
        "nodeSelector": (set(template.node_selector), set(pod.spec.node_selector)),
        "affinity": (template.node_terms, pod.spec.node_terms),
    }
    return [name for name, (before, after) in pairs.items() if before != after]
