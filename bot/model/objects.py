"""Kubernetes objects as records. Pods, nodes and events are typed; the rarer kinds share `Resource`."""

from typing import Any

from msgspec import Struct

from bot.model import managers, podspec, quantity, selectors
from bot.model.podspec import PodSpec
from bot.model.raw import Raw, dig, items, mapping, moment
from bot.model.selectors import Labels, Taint

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"


def time_of(value: Any) -> float | None:
    """None for what is no timestamp, or is Go's zero time."""
    try:
        seconds = moment(value)
    except (ValueError, TypeError, OverflowError):
        return None
    return seconds if seconds and 0 < seconds < 2e11 else None


class Owner(Struct, frozen=True, weakref=True):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class Condition(Struct, frozen=True):
    status: str
    reason: str = ""
    message: str = ""
    since: float | None = None

    @property
    def true(self) -> bool:
        return self.status == "True"


def condition(status: Raw, kind: str) -> Condition | None:
    for raw in items(status, "conditions"):
        if raw.get("type") == kind:
            since = time_of(raw.get("lastTransitionTime"))
            return Condition(str(raw.get("status")), raw.get("reason") or "", raw.get("message") or "", since)
    return None


class Crash(Struct, frozen=True, gc=False):
    """The container that keeps a started pod from being ready."""

    container: str
    exit_code: int | None  # None when it has never ended, and only fails its readiness probe
    reason: str  # why it ended, such as OOMKilled
    restarts: int
    waiting: str  # why it is not running now, such as CrashLoopBackOff


def crash_of(spec: Raw, status: Raw) -> Crash | None:
    """The first container or sidecar that is not ready. One that has stopped goes before one that is running."""
    sidecars = [c.get("name") for c in items(spec, "initContainers") if c.get("restartPolicy") == "Always"]
    states = items(status, "containerStatuses")
    states += [state for state in items(status, "initContainerStatuses") if state.get("name") in sidecars]
    unready = [state for state in states if not state.get("ready")]
    if not unready:
        return None
    stopped = (state for state in unready if dig(state, "state", "waiting") or dig(state, "state", "terminated"))
    first = next(stopped, unready[0])
    ended = mapping(first, "state", "terminated") or mapping(first, "lastState", "terminated")
    return Crash(
        container=first.get("name") or "",
        exit_code=ended.get("exitCode"),
        reason=ended.get("reason") or "",
        restarts=first.get("restartCount") or 0,
        waiting=dig(first, "state", "waiting", "reason") or "",
    )


class Pod(Struct, frozen=True, gc=False):
    """`raw` is the whole object for a Pending pod, and None for the rest."""

    name: str
    namespace: str
    labels: Labels
    spec: PodSpec
    node: str = ""
    phase: str = "Pending"
    uid: str = ""
    owner: Owner | None = None
    claims: tuple[str, ...] = ()
    ready: bool = False
    created: float = 0
    scheduled: float | None = None
    deleting: float | None = None  # when the grace period ends
    nominated: str = ""
    trouble: str = ""  # CrashLoopBackOff, Evicted, OOMKilled and the like
    raw: Raw | None = None
    crash: Crash | None = None  # None for a pod that is Pending, ready or Succeeded
    volcano_group: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def occupies(self) -> bool:
        """Whether the scheduler counts it on a node. A terminating pod still counts; a finished one does not."""
        return bool(self.node) and not self.finished

    @property
    def is_daemon(self) -> bool:
        return self.owner is not None and self.owner.kind in ("DaemonSet", "Node")

    def condition(self, kind: str) -> Condition | None:
        return condition(mapping(self.raw, "status"), kind)


def pod_from(raw: Raw) -> Pod:
    meta, spec, status = raw["metadata"], mapping(raw, "spec"), mapping(raw, "status")
    phase, node = status.get("phase") or "Pending", spec.get("nodeName") or ""
    ready, scheduled = condition(status, "Ready"), condition(status, "PodScheduled")
    return Pod(
        name=meta["name"],
        namespace=meta.get("namespace") or "default",
        labels=mapping(meta, "labels"),
        spec=podspec.pod_spec(spec, status),
        node=node,
        phase=phase,
        uid=meta.get("uid") or "",
        owner=owner_of(meta),
        claims=tuple(
            str(dig(volume, "persistentVolumeClaim", "claimName") or f"{meta['name']}-{volume.get('name')}")
            for volume in items(spec, "volumes")
            if volume.get("persistentVolumeClaim") or volume.get("ephemeral")
        ),
        ready=bool(ready and ready.true),
        created=time_of(meta.get("creationTimestamp")) or 0,
        scheduled=scheduled.since if scheduled and node else None,
        deleting=time_of(meta.get("deletionTimestamp")),
        nominated=str(status.get("nominatedNodeName") or ""),
        trouble=status.get("reason") or _waiting_reason(status),
        raw=raw if phase == "Pending" else None,
        crash=None if phase in ("Pending", "Succeeded") or (ready and ready.true) else crash_of(spec, status),
        volcano_group=dig(meta, "annotations", VOLCANO_GROUP) or "",
    )


def _waiting_reason(status: Raw) -> str:
    reasons = (dig(container, "state", "waiting", "reason") for container in items(status, "containerStatuses"))
    return next(filter(None, reasons), "")


def owner_of(meta: Raw) -> Owner | None:
    references = sorted(items(meta, "ownerReferences"), key=lambda reference: not reference.get("controller"))
    return Owner(str(references[0].get("kind")), str(references[0].get("name"))) if references else None


class Node(Struct, frozen=True):
    name: str
    labels: Labels
    allocatable: dict[str, int]
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    ready: Condition | None = None
    pressure: tuple[str, ...] = ()  # the conditions other than Ready that are True
    created: float = 0
    version: str = ""
    tainted_at: dict[str, float] = {}  # by key, for the taints that Kubernetes has dated
    features: tuple[str, ...] = ()  # that its kubelet declares
    copy_of: str = ""  # for a node that a simulation adds: the one whose devices and drivers it would have too
    unhealthy: dict[str, int] = {}  # the devices that it has and does not offer, in the unit of `allocatable`

    @property
    def zone(self) -> str:
        return self.labels.get(ZONE) or self.labels.get("failure-domain.beta.kubernetes.io/zone", "")

    @property
    def is_down(self) -> bool:
        return self.ready is not None and not self.ready.true


def node_from(raw: Raw) -> Node:
    meta, status = raw["metadata"], mapping(raw, "status")
    allocatable = podspec.amounts(mapping(status, "allocatable") or mapping(status, "capacity"))
    devices = podspec.amounts({name: amount for name, amount in mapping(status, "capacity").items() if "/" in name})
    lost = {name: amount - allocatable[name] for name, amount in devices.items() if name in allocatable}
    return Node(
        name=meta["name"],
        labels=mapping(meta, "labels"),
        allocatable={name: quantity.whole(name, amount) for name, amount in allocatable.items()},
        taints=selectors.taints(items(raw, "spec", "taints")),
        cordoned=bool(dig(raw, "spec", "unschedulable")),
        ready=condition(status, "Ready"),
        pressure=tuple(
            c["type"]
            for c in items(status, "conditions")
            if c.get("status") == "True" and str(c.get("type")).endswith(("Pressure", "NetworkUnavailable"))
        ),
        created=time_of(meta.get("creationTimestamp")) or 0,
        version=str(dig(status, "nodeInfo", "kubeletVersion") or ""),
        tainted_at={str(t.get("key")): at for t in items(raw, "spec", "taints") if (at := time_of(t.get("timeAdded")))},
        features=tuple(status.get("declaredFeatures") or ()),
        unhealthy={name: quantity.whole(name, amount) for name, amount in lost.items() if amount > 0},
    )


class Event(Struct, frozen=True):
    """From either API form: core/v1 or events.k8s.io/v1."""

    kind: str
    namespace: str
    name: str
    uid: str
    reason: str
    message: str
    source: str
    warning: bool
    at: float
    count: int = 1


def event_from(raw: Raw) -> Event:
    about = mapping(raw, "involvedObject") or mapping(raw, "regarding")
    times = [dig(raw, "series", "lastObservedTime")]
    times += [raw.get(field) for field in ("lastTimestamp", "deprecatedLastTimestamp", "eventTime")]
    source = dig(raw, "source", "component") or dig(raw, "deprecatedSource", "component")
    count = dig(raw, "series", "count") or raw.get("count") or raw.get("deprecatedCount")
    return Event(
        kind=str(about.get("kind") or ""),
        namespace=str(about.get("namespace") or ""),
        name=str(about.get("name") or ""),
        uid=str(about.get("uid") or ""),
        reason=str(raw.get("reason") or ""),
        message=str(raw.get("message") or raw.get("note") or ""),
        source=str(source or raw.get("reportingComponent") or raw.get("reportingController") or ""),
        warning=raw.get("type") == "Warning",
        at=max(filter(None, map(time_of, times)), default=time_of(dig(raw, "metadata", "creationTimestamp")) or 0),
        count=count if isinstance(count, int) and count > 0 else 1,
    )


class Manager(Struct, frozen=True, gc=False):
    """A client that has set some of a workload's fields, such as `helm` or `kubectl-edit`.

    `fields` holds "replicas", "strategy", the names of pod spec fields, and "resources", "images" and "ports" for
    those parts of any container.
    """

    name: str
    operation: str
    subresource: str
    at: float | None
    fields: frozenset[str]


def _managers(meta: Raw) -> tuple[Manager, ...]:
    return tuple(
        Manager(
            name=entry.get("manager") or "",
            operation=entry.get("operation") or "",
            subresource=entry.get("subresource") or "",
            at=time_of(entry.get("time")),
            fields=managers.owned(mapping(entry, "fieldsV1")),
        )
        for entry in items(meta, "managedFields")
        if entry.get("subresource") != "status"
    )


class Resource(Struct, frozen=True):
    """Any other kind. One with no `spec`, such as a StorageClass or a ConfigMap, has its top-level fields there."""

    kind: str
    name: str
    namespace: str = ""
    api_version: str = ""
    uid: str = ""
    labels: Labels = {}
    annotations: Labels = {}
    owner: Owner | None = None
    owners: tuple[Owner, ...] = ()
    created: float = 0
    deleting: float | None = None
    spec: Raw = {}
    status: Raw = {}
    generation: int = 0
    managers: tuple[Manager, ...] = ()  # of a workload only

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"

    def condition(self, kind: str) -> Condition | None:
        return condition(self.status, kind)

    def is_true(self, kind: str) -> bool:
        """Whether it has this condition, with the status True."""
        found = self.condition(kind)
        return found is not None and found.true


def resource_from(raw: Raw) -> Resource:
    meta = raw["metadata"]
    envelope = ("apiVersion", "kind", "metadata", "status", "spec")
    return Resource(
        kind=raw["kind"],
        name=meta["name"],
        namespace=meta.get("namespace") or "",
        api_version=raw.get("apiVersion") or "",
        uid=meta.get("uid") or "",
        labels=mapping(meta, "labels"),
        annotations=mapping(meta, "annotations"),
        owner=owner_of(meta),
        owners=tuple(Owner(str(r.get("kind")), str(r.get("name"))) for r in items(meta, "ownerReferences")),
        created=time_of(meta.get("creationTimestamp")) or 0,
        deleting=time_of(meta.get("deletionTimestamp")),
        spec=mapping(raw, "spec") or {key: value for key, value in raw.items() if key not in envelope},
        status=mapping(raw, "status"),
        generation=meta.get("generation") or 0,
        managers=_managers(meta) if raw["kind"] in managers.MANAGED_KINDS else (),
    )
