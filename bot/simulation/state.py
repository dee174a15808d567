"""The cluster during one simulation: the API server's part. Only `settle` sees it."""

from collections.abc import Iterable

from msgspec.structs import replace

from bot.inventory import workloads
from bot.inventory.kinds.base import Action, Key, Workload
from bot.model.changes import Apply, CreatePod, Delete
from bot.model.node_index import NodeSet
from bot.model.objects import Node, Pod, Resource
from bot.model.raw import items, mapping
from bot.model.snapshot import NodeInfo, Snapshot
from bot.scheduler import claims
from bot.simulation import devices, pods, volumes
from bot.simulation.admission import rules
from bot.simulation.admission.quotas import Ledger

OVERDUE_SECONDS = 60  # a pod that is still there so long after its grace period is taken to be stuck


class Tracked:
    """A workload whose controller is played."""

    def __init__(self, live: Workload) -> None:
        self.live, self.resource = live, live.resource
        self.pods = {pod.name: pod for pod in live.pods + live.leaving}
        self.replica_sets = {one.name: one for one in live.replica_sets}
        self.refusal = ""  # of the controller's last request
        self.object_refusal = ""  # of the object itself or its new ReplicaSet
        self._models: dict[object, Pod] = {}

    @property
    def now(self) -> Workload:
        return workloads.workload(self.resource, self.pods.values(), self.replica_sets.values())

    def model(self, snapshot: Snapshot, labels: Iterable[tuple[str, str]] = ()) -> Pod:
        key = id(self.resource.spec), *labels
        if key not in self._models:
            self._models[key] = pods.model(workloads.workload(self.resource), snapshot, self.live, dict(labels))
        return self._models[key]

    def revise(self, resource: Resource) -> None:
        if resource.spec is not self.resource.spec:
            self._models.clear()
        self.resource = resource


class State:
    def __init__(self, snapshot: Snapshot) -> None:
        self.before = self.snapshot = snapshot
        self.tracked: dict[Key, Tracked] = {}
        self.ledger = Ledger()
        self.freed: NodeSet = 0  # nodes that may have gained room since the other waiting pods were last tried
        self.writes = 0
        self._serial = 0

    def track(self, keys: Iterable[Key]) -> None:
        new = {key for key in keys if key not in self.tracked}

        def is_new(resource: Resource, _: list[Pod]) -> bool:
            return (resource.namespace, resource.kind, resource.name) in new

        for namespace in sorted({key[0] for key in new}):
            for live in workloads.in_namespace(self.before, namespace, is_new):
                self.tracked[live.key] = Tracked(live)
                self.remove(pod for pod in live.leaving if self.before.now - (pod.deleting or 0) < OVERDUE_SECONDS)

    def put(self, changed: Iterable[Pod], snapshot: Snapshot | None = None) -> None:
        """`snapshot` has them already."""
        changed = list(changed)
        for pod in changed:
            if tracked := self.tracked.get(workloads.key_of(pod, self.snapshot)):
                tracked.pods[pod.name] = pod
        self.snapshot = snapshot or self.snapshot.with_pods(changed)
        self.writes += len(changed)

    def remove(self, doomed: Iterable[Pod]) -> None:
        gone = [held for pod in doomed if (held := self.snapshot.pods.get(pod.namespace, {}).get(pod.name))]
        for pod in gone:
            self.ledger.refund(pod, self.snapshot)
            if tracked := self.tracked.get(workloads.key_of(pod, self.snapshot)):
                tracked.pods.pop(pod.name, None)
        self.snapshot = devices.without(gone, self.snapshot)
        self.freed |= self.snapshot.index.of(pod.node for pod in gone)
        self.writes += len(gone)

    def evict(self, victims: list[Pod]) -> None:
        """Their controllers are played from here on."""
        self.track(workloads.key_of(pod, self.snapshot) for pod in victims)
        self.remove(victims)

    def put_nodes(self, infos: list[NodeInfo]) -> None:
        present = self.snapshot.nodes
        self.snapshot = self.snapshot.with_nodes([replace(present.get(i.node.name, i), node=i.node) for i in infos])
        self.freed |= self.snapshot.index.of(info.node.name for info in infos)

    def drop_nodes(self, nodes: list[Node]) -> None:
        names = [node.name for node in nodes if node.name in self.snapshot.nodes]
        self.evict([pod for name in names for pod in self.snapshot.nodes[name].pods])
        self.snapshot = self.snapshot.with_nodes(drop=names)

    def drop_object(self, resource: Resource) -> None:
        self.ledger.refund(resource, self.snapshot)
        self.snapshot = self.snapshot.with_objects(drop=[resource])

    def put_object(self, resource: Resource) -> str:
        """Returns the refusal, if there is one."""
        snapshot = self.snapshot
        if not (resource.uid or snapshot.get(resource.kind, resource.name, resource.namespace)):
            refusal = devices.refusal(resource)
            if resource.kind == claims.CLAIM:
                resource = volumes.new_claim(resource, snapshot)
                refusal = next(rules.claim_refusals(claims.size(resource), resource.namespace, snapshot), "")
            if refusal := refusal or self.ledger.charge(resource, snapshot):
                return refusal
        self.snapshot = snapshot.with_objects([resource])
        self.writes += 1
        return ""

    def carry_out(self, tracked: Tracked, actions: Iterable[Action]) -> None:
        """One pass of a controller. It makes no more pods after the first that is refused."""
        actions, tracked.refusal = list(actions), ""
        for resource in (a.object for a in actions if isinstance(a, Apply) and isinstance(a.object, Resource)):
            if refusal := self.put_object(resource):
                tracked.object_refusal = refusal
            elif (resource.kind, resource.name) == (tracked.resource.kind, tracked.resource.name):
                tracked.revise(resource)
            else:
                tracked.replica_sets[resource.name] = resource
        self.remove(a.object for a in actions if isinstance(a, Delete) and isinstance(a.object, Pod))
        made, refused = [], set()
        for request in (action for action in actions if isinstance(action, CreatePod)):
            if request.owner not in refused:
                pod, refusal = self._create(tracked, request)
                made += [] if refusal else [pod]
                refused |= {request.owner} if refusal else set()
                tracked.refusal = tracked.refusal or refusal
        self.put(made)

    def _create(self, tracked: Tracked, request: CreatePod) -> tuple[Pod, str]:
        self._serial += 1
        name = f"{request.name}new{self._serial}" if request.name.endswith("-") else request.name
        model = tracked.model(self.snapshot, request.labels.items())
        earlier = (pod for pod in tracked.live.pods if request.outdated and pod.owner == request.owner)
        like = next(earlier, model)
        own = [*request.claims, *_ephemeral_claims(name, like)]
        mounted = (model.claims if request.claims else like.claims) + tuple(claim.name for claim in own)
        pod = Pod(
            name,
            like.namespace,
            like.labels,
            like.spec,
            owner=request.owner,
            claims=mounted,
            created=model.created,
            raw=like.raw,
        )
        pod = pods.pinned(pod, request.node) if request.node else pod
        for claim in own:
            if not self.snapshot.get(claim.kind, claim.name, claim.namespace) and (refusal := self.put_object(claim)):
                return pod, refusal
        refusal = next(rules.refusals(pod, self.snapshot), "") if like is model else ""
        return pod, refusal or self.ledger.charge(pod, self.snapshot)


def _ephemeral_claims(name: str, model: Pod) -> list[Resource]:
    return [
        Resource(claims.CLAIM, f"{name}-{volume.get('name')}", model.namespace, spec=spec)
        for volume in items(model.raw, "spec", "volumes")
        if (spec := mapping(volume, "ephemeral", "volumeClaimTemplate", "spec"))
    ]
