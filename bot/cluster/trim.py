"""Cuts an object down to what a diagnosis reads, the same from every source.

What is cut here (env values, commands, Helm values, foreign annotations) is never held in memory or written to a
snapshot. Small equal parts are shared between objects, so nothing that comes from here may be changed.
"""

import sys
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec

from bot.cluster import sharing
from bot.model import managers
from bot.model.raw import Raw, items, mapping
from bot.redact import LABEL_MAPS

MAX_DEPTH = 100
# Moments that have happened, as opposed to deadlines.
PAST = frozenset(
    "creationTimestamp firstTimestamp lastTimestamp deprecatedLastTimestamp eventTime lastObservedTime renewTime "  # noqa: SIM905
    "acquireTime lastTransitionTime lastUpdateTime lastHeartbeatTime lastProbeTime startTime startedAt finishedAt "
    "completionTime lastScheduleTime lastSuccessfulTime timeAdded reconciledAt refreshTime abortedAt".split()
)
_COUNTS = frozenset(
    "replicas readyReplicas availableReplicas updatedReplicas desiredNumberScheduled numberReady parallelism "  # noqa: SIM905
    "completions succeeded failed restartCount count deprecatedCount leaseDurationSeconds priority".split()
)
_TEXTS = frozenset({"name", "namespace", "uid", "nodeName", "reason", "message", "note", "phase", "storageClassName"})
_METADATA = ("name", "namespace", "uid", "labels", "annotations", "ownerReferences", "generation", "finalizers")
_LIFETIME = ("creationTimestamp", "deletionTimestamp")
_ANNOTATIONS = (
    "argocd.argoproj.io/",
    "autopilot.gke.io/",
    "cluster-autoscaler.kubernetes.io/",
    "container.apparmor.security.beta.kubernetes.io/",
    "container.seccomp.security.alpha.kubernetes.io/",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "helm.sh/hook",
    "karpenter.sh/",
    "kueue.x-k8s.io/",
    "meta.helm.sh/",
    "pv.kubernetes.io/",
    "rollout.argoproj.io/",
    "scheduler.alpha.kubernetes.io/",
    "seccomp.security.alpha.kubernetes.io/",
    "storage.alpha.kubernetes.io/",
    "storageclass.beta.kubernetes.io/",
    "storageclass.kubernetes.io/",
    "volume.beta.kubernetes.io/",
    "volume.kubernetes.io/",
)
_DROPPED = frozenset(
    "command args livenessProbe readinessProbe startupProbe lifecycle managedFields volumeAttributes mountOptions "  # noqa: SIM905
    "options opaque parameters images terminationMessagePath terminationMessagePolicy imageID containerID".split()
)
_OPERATION = dict.fromkeys(("phase", "message", "startedAt", "finishedAt"))
_SOURCE = dict.fromkeys(("path", "chart", "targetRevision")) | {"helm": {"releaseName": None}}
_CONTAINER = dict.fromkeys(("name", "image", "resources", "restartPolicy"))
_PLACEMENT = "nodeSelector tolerations affinity topologySpreadConstraints priorityClassName schedulerName"
_PAST_TEMPLATE = {
    "metadata": {"labels": None},
    "spec": dict.fromkeys(_PLACEMENT.split()) | {"containers": _CONTAINER, "initContainers": _CONTAINER},
}
# For these kinds only the named fields are kept; None keeps a field whole.
_ONLY: dict[str, Raw] = {
    "ReplicaSet": {"spec": {"replicas": None, "template": _PAST_TEMPLATE}, "status": None},
    "ControllerRevision": {"revision": None, "data": {"spec": {"template": _PAST_TEMPLATE}}},
    "ServiceAccount": {},
    "ConfigMap": {"data": {"status": None}},
    "Application": {
        "spec": {"destination": None, "syncPolicy": {"automated": None}, "source": _SOURCE, "sources": _SOURCE},
        "status": {
            "sync": {"status": None, "revision": None},
            "health": None,
            "conditions": None,
            "operationState": _OPERATION,
            "reconciledAt": None,
        },
    },
    "HelmRelease": {
        "spec": dict.fromkeys(("suspend", "releaseName", "targetNamespace")),
        "status": {"conditions": None},
    },
    "ExternalSecret": {"spec": {"target": {"name": None}, "secretStoreRef": None}, "status": None},
    "VolumeAttachment": {
        "spec": None,
        "status": dict.fromkeys(("attached", "attachError", "detachError")),
    },
}
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_decode, _encode = msgspec.json.decode, msgspec.json.encode


def trimmed(kind: str, api_version: str, content: bytes | msgspec.Raw) -> Raw:
    """Raises ValueError or msgspec's DecodeError for what is no Kubernetes object."""
    fields = _FIELDS.decode(content)
    meta = _FIELDS.decode(fields.pop("metadata", b"{}"))
    metadata = {key: _decode(meta[key]) for key in _METADATA + _LIFETIME if key in meta}
    if kind != "Event" and not metadata.get("name"):
        raise ValueError("it has no metadata.name")
    body = {key: _decode(value) for key, value in fields.items() if key not in ("kind", "apiVersion")}
    # A ReplicaSet that nothing owns is a workload itself, and needs its template.
    if kind in _ONLY and (kind != "ReplicaSet" or metadata.get("ownerReferences")):
        body = _pick(body, _ONLY[kind])
    raw = {"apiVersion": sys.intern(api_version), "kind": kind, **_mapping("", {"metadata": metadata, **body}, 0)}
    if kind in managers.MANAGED_KINDS and "managedFields" in meta:
        entries = [
            entry | {"fieldsV1": managers.outline(mapping(entry, "fieldsV1"))}
            for entry in items(_decode(meta["managedFields"]))
            if entry.get("subresource") != "status"
        ]
        raw["metadata"] = raw["metadata"] | {"managedFields": entries}
    if kind in ("ReplicaSet", "ControllerRevision"):
        template = mapping(raw.get("data", raw), "spec", "template")
        if "spec" in template:
            template["spec"] = _past_spec(_encode(template["spec"]))
    return raw


class _Shared(dict[str, Any]):
    __slots__ = ("__weakref__",)


@sharing.while_in_use
def _past_spec(encoded: bytes) -> Raw:
    return _Shared(_mapping("spec", _decode(encoded), 0))


def _pick(value: Any, wanted: Raw | None) -> Any:
    if wanted is None:
        return value
    if isinstance(value, list):
        return [_pick(item, wanted) for item in value]
    return {key: _pick(value[key], wanted[key]) for key in wanted if key in value} if isinstance(value, dict) else None


def labels(value: Any) -> dict[str, str]:
    """YAML written by hand has `true` and `1` where Kubernetes has strings."""
    pairs = value.items() if isinstance(value, dict) else ()
    return {sys.intern(key): sys.intern(_text(item)) for key, item in pairs}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else _encode(value).decode()


def _tidy(key: str, value: Any, depth: int) -> Any:
    if type(value) is str:
        return sys.intern(value) if len(value) < 32 else value
    if type(value) is not dict and type(value) is not list:
        return value
    if depth > MAX_DEPTH:
        raise RecursionError
    encoded = _encode(value)
    return _shared(key, encoded) if len(encoded) <= 240 else _container(key, value, depth)


@lru_cache(maxsize=8192)
def _shared(key: str, encoded: bytes) -> Any:
    return _container(key, _decode(encoded), 0)


def _container(key: str, value: Any, depth: int) -> Any:
    if type(value) is list:
        return [_tidy(key, item, depth + 1) for item in value]
    if key in LABEL_MAPS and not any(type(item) in (dict, list) for item in value.values()):
        return labels(value)
    if key == "annotations":
        return {name: text[:1024] for name, text in labels(value).items() if name.startswith(_ANNOTATIONS)}
    return _mapping(key, value, depth)


def _mapping(parent: str, value: Raw, depth: int) -> Raw:
    kept = {}
    for key, item in value.items():
        if item is None or key in _DROPPED or (parent == "env" and key not in ("name", "valueFrom")):
            continue
        if key in _TEXTS and type(item) is not str:
            item = _text(item)
        elif key in _COUNTS and type(item) is not int:
            if not (isinstance(item, str) and item.isascii() and item.isdigit()):
                continue
            item = int(item)
        elif (key in PAST or key == "deletionTimestamp") and not _is_time(item):
            continue
        kept[key] = _tidy(key, item, depth + 1)
    return kept


def _is_time(value: Any) -> bool:
    try:
        return 1970 < datetime.fromisoformat(value).year < 9999
    except (ValueError, TypeError):
        return False
