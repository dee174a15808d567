"""The fast path for pods that are no longer Pending, which are nearly all of them.

Only the fields that `pod_from` reads are decoded, and what replicas have in common is worked out once and shared.
The result equals `pod_from`'s; a pod that does not fit these shapes goes the slow way.
"""

import sys
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from bot.cluster.kinds import sharing
from bot.cluster.kinds.fields import LabelMap
from bot.model import podspec
from bot.model.objects import VOLCANO_GROUP, Owner, Pod, crash_of, owner_of, time_of
from bot.model.podspec import PodSpec
from bot.model.selectors import Labels

_NULL = msgspec.Raw(b"null")


class _Part(Struct, gc=False, omit_defaults=True):
    pass


class _Annotations(_Part):
    volcano_group: str = msgspec.field(default="", name=VOLCANO_GROUP)


class _Metadata(_Part):
    name: str
    namespace: str = "default"
    uid: str = ""
    labels: msgspec.Raw = _NULL
    annotations: _Annotations | None = None
    ownerReferences: msgspec.Raw = _NULL
    creationTimestamp: str | None = None
    deletionTimestamp: str | None = None


class _Container(_Part):
    name: str = ""
    resources: msgspec.Raw = _NULL
    ports: msgspec.Raw = _NULL
    restartPolicy: str = ""


class _Volume(_Part):
    name: str = ""
    persistentVolumeClaim: dict[str, Any] | None = None
    ephemeral: dict[str, Any] | None = None
    gcePersistentDisk: Any = None
    awsElasticBlockStore: Any = None
    iscsi: Any = None
    rbd: Any = None


class _Spec(_Part):
    nodeName: str = ""
    containers: tuple[_Container, ...] = ()
    initContainers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()
    affinity: msgspec.Raw = _NULL
    nodeSelector: msgspec.Raw = _NULL
    tolerations: msgspec.Raw = _NULL
    topologySpreadConstraints: msgspec.Raw = _NULL
    resources: msgspec.Raw = _NULL
    overhead: msgspec.Raw = _NULL
    schedulingGates: msgspec.Raw = _NULL
    resourceClaims: msgspec.Raw = _NULL
    schedulingGroup: msgspec.Raw = _NULL
    workloadRef: msgspec.Raw = _NULL
    hostNetwork: bool = False
    priority: int = 0
    schedulerName: str = ""
    priorityClassName: str = ""
    preemptionPolicy: str = ""
    activeDeadlineSeconds: int | None = None


class _Condition(_Part):
    type: str
    status: str
    reason: str = ""
    lastTransitionTime: str | None = None


class _Reason(_Part):
    reason: str = ""
    exitCode: int | None = None


class _State(_Part):
    waiting: _Reason | None = None
    terminated: _Reason | None = None


class _ContainerStatus(_Part):
    name: str = ""
    ready: bool = False
    restartCount: int = 0
    state: _State | None = None
    lastState: _State | None = None
    resources: msgspec.Raw = _NULL
    allocatedResources: msgspec.Raw = _NULL


class _Status(_Part):
    phase: str = "Pending"
    reason: str = ""
    nominatedNodeName: str = ""
    conditions: tuple[_Condition, ...] = ()
    containerStatuses: tuple[_ContainerStatus, ...] = ()
    initContainerStatuses: tuple[_ContainerStatus, ...] = ()
    resources: msgspec.Raw = _NULL
    allocatedResources: msgspec.Raw = _NULL


class _Pod(_Part):
    metadata: _Metadata
    spec: _Spec
    status: _Status


_POD = msgspec.json.Decoder(_Pod)
_encode = msgspec.json.Encoder().encode


def _started(content: bytes | msgspec.Raw) -> _Pod | None:
    try:
        pod = _POD.decode(content)
    except msgspec.ValidationError:
        return None
    return pod if pod.metadata.name and pod.metadata.namespace and pod.status.phase not in ("", "Pending") else None


def reduced(content: bytes | msgspec.Raw) -> bytes | None:
    """A started pod's JSON with only the fields that are read."""
    if (pod := _started(content)) is None:
        return None
    pod.spec.volumes = tuple(volume for volume in pod.spec.volumes if volume != _Volume(volume.name))
    if pod.metadata.annotations == _Annotations():
        pod.metadata.annotations = None
    read = ("Ready", "PodScheduled", "PodResizePending")
    pod.status.conditions = tuple(condition for condition in pod.status.conditions if condition.type in read)
    return _encode(pod)


def decode(content: bytes | msgspec.Raw) -> Pod | None:
    if (pod := _started(content)) is None:
        return None
    meta, spec, status = pod.metadata, pod.spec, pod.status
    node, ready, scheduled, trouble = sys.intern(spec.nodeName), False, None, status.reason
    resizing = []
    for condition in reversed(status.conditions):
        if condition.type == "Ready":
            ready = condition.status == "True"
        elif condition.type == "PodScheduled" and node:
            scheduled = _time(condition.lastTransitionTime)
        elif condition.type == "PodResizePending":
            resizing.append(condition)
    for container in status.containerStatuses:
        if not trouble and container.state and container.state.waiting:
            trouble = container.state.waiting.reason
    crash = None if ready or status.phase == "Succeeded" else crash_of(*msgspec.json.decode(_encode((spec, status))))
    claims: list[str] = []
    disks: list[_Volume] = []
    for volume in spec.volumes:
        if volume.persistentVolumeClaim or volume.ephemeral:
            claims.append(str((volume.persistentVolumeClaim or {}).get("claimName") or f"{meta.name}-{volume.name}"))
        elif volume.gcePersistentDisk or volume.awsElasticBlockStore or volume.iscsi or volume.rbd:
            disks.append(volume)
    # What is left of the spec and the status is the same for every replica.
    spec.nodeName, spec.volumes = "", tuple(disks)
    for container in status.containerStatuses + status.initContainerStatuses:
        container.ready, container.restartCount, container.state, container.lastState = False, 0, None, None
    sizes = _Status("", "", "", tuple(resizing), status.containerStatuses, status.initContainerStatuses)
    sizes.resources, sizes.allocatedResources = status.resources, status.allocatedResources
    return Pod(
        meta.name,
        sys.intern(meta.namespace),
        _labels(bytes(meta.labels)),
        _pod_spec(_encode((spec, sizes))),
        node,
        sys.intern(status.phase),
        meta.uid,
        _owner(bytes(meta.ownerReferences)),
        tuple(claims),
        ready,
        _time(meta.creationTimestamp) or 0,
        scheduled,
        _time(meta.deletionTimestamp),
        status.nominatedNodeName,
        sys.intern(trouble),
        crash=crash,
        volcano_group=meta.annotations.volcano_group if meta.annotations else "",
    )


_time = lru_cache(maxsize=1024)(time_of)


@sharing.while_in_use
def _labels(encoded: bytes) -> Labels:
    labels = LabelMap.read(msgspec.json.decode(encoded) or {})
    return LabelMap({sys.intern(key): sys.intern(value) for key, value in labels.items()})


@sharing.while_in_use
def _owner(encoded: bytes) -> Owner | None:
    return owner_of({"ownerReferences": msgspec.json.decode(encoded)})


@sharing.while_in_use
def _pod_spec(encoded: bytes) -> PodSpec:
    spec, status = msgspec.json.decode(encoded)
    if "nodeSelector" in spec:
        spec["nodeSelector"] = LabelMap.read(spec["nodeSelector"] or {})
    return PodSpec(*map(_common, msgspec.structs.astuple(podspec.pod_spec(spec, status))))


@lru_cache(maxsize=1024, typed=True)
def _common(part: Any) -> Any:
    """Different workloads still have most parts of a spec in common, such as the default tolerations."""
    return part
