"""Makes changes to a copy of a cluster, and plays it forward until nothing moves.

Each round, the controllers act, the scheduler binds what it can, and the kubelets start what is bound. A refusal is
recorded as a cluster records it, so the outcome can be diagnosed as a live cluster is.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from bot.inventory import workloads
from bot.inventory.kinds.base import MOST_REPLICAS, Key, Workload
from bot.model import podspec, templates
from bot.model.changes import Apply, Change, Delete
from bot.model.diagnosis import Phrase, say
from bot.model.node_index import union
from bot.model.objects import Node, Pod, Resource
from bot.model.raw import items, mapping
from bot.model.snapshot import NodeInfo, Snapshot
from bot.scheduler import claims
from bot.scheduler.filters import Filters
from bot.simulation import devices, gaps, preemption, volumes
from bot.simulation.scheduling import place
from bot.simulation.state import State, Tracked

MOST_ROUNDS = 1000
SIMULATED = "Simulated"  # the reason of a condition that a simulation has set
_LEAST_MEMORY = 6 * 2**20 * 1000  # container runtimes refuse a lower limit


class Settled(Struct, frozen=True):
    snapshot: Snapshot
    workloads: Mapping[Key, Workload]  # every one that moved, as it ends
    before: Mapping[Key, Workload]  # the same ones, as they were
    evicted: tuple[Pod, ...]  # by preemption
    gaps: tuple[Phrase, ...]


def settle(snapshot: Snapshot, changes: Sequence[Change], pack: bool = False) -> Settled:
    """With `pack`, every choice that is left to scoring or to timing goes the other way."""
    run = _Run(snapshot, pack)
    run.make(changes)
    for _ in range(MOST_ROUNDS):
        writes = run.state.writes
        run.reconcile()
        run.schedule()
        run.start()
        if run.state.writes == writes:
            return run.outcome()
    run.gaps.append(say("gaps.endless", rounds=MOST_ROUNDS))
    return run.outcome()


def _is_workload(resource: Resource) -> bool:
    return resource.kind in workloads.KINDS or bool(podspec.containers(templates.pod_spec(resource)))


class _Run:
    def __init__(self, snapshot: Snapshot, pack: bool) -> None:
        self.state, self.pack = State(snapshot), pack
        self.state.freed = snapshot.index.everything if pack else 0
        self.applied: list[Tracked] = []
        self.evicted: list[Pod] = []
        self.gaps: list[Phrase] = []

    def make(self, changes: Sequence[Change]) -> None:
        state = self.state
        for (verb, kind), run in groupby(changes, lambda change: (type(change), type(change.object))):
            alike = list(run)
            if kind is NodeInfo:
                state.put_nodes([change.object for change in alike if isinstance(change.object, NodeInfo)])
            elif kind is Node:
                state.drop_nodes([change.object for change in alike if isinstance(change.object, Node)])
            elif kind is Pod:
                state.evict([change.object for change in alike if isinstance(change.object, Pod)])
            for change in alike if kind is Resource else ():
                assert isinstance(change.object, Resource)
                if verb is Delete:
                    state.drop_object(change.object)
                else:
                    self._apply(change.object, isinstance(change, Apply) and change.restart)

    def _apply(self, resource: Resource, restart: bool) -> None:
        state, key = self.state, (resource.namespace, resource.kind, resource.name)
        if not _is_workload(resource):
            if refusal := state.put_object(resource):
                self.gaps.append(say("gaps.refused", object=resource.title, said=refusal))
            return
        state.track([key])
        if key not in state.tracked:
            state.tracked[key], restart = Tracked(workloads.workload(resource)), True
        tracked = state.tracked[key]
        self.applied += [] if tracked in self.applied else [tracked]
        state.carry_out(tracked, tracked.now.revise(resource, restart))

    def reconcile(self) -> None:
        state = self.state
        for tracked in list(state.tracked.values())[:: -1 if self.pack else 1]:
            workload = tracked.now
            if workload.desired <= MOST_REPLICAS:
                state.carry_out(tracked, workload.reconcile(state.snapshot, tracked.model(state.snapshot)))

    def _own_pods(self) -> Iterator[Pod]:
        for tracked in list(self.state.tracked.values())[:: -1 if self.pack else 1]:
            yield from tracked.pods.values()

    def _rivals(self, waiting: list[Pod]) -> Iterator[Pod]:
        """Other Pending pods that want the same nodes. The scheduler retries a pod only when a node may have room."""
        state, snapshot, own = self.state, self.state.snapshot, set(map(id, waiting))
        wanted = state.freed & union(snapshot.index.allowed(t.model(snapshot).spec) for t in state.tracked.values())
        for alike in state.before.unscheduled if wanted else ():
            spec, present = alike[0].spec, snapshot.pods.get(alike[0].namespace, {})
            nodes = snapshot.index.allowed(spec) & state.freed
            if not nodes & wanted or spec.gates or spec.scheduler not in gaps.DEFAULT_SCHEDULERS:
                continue
            for name, asked in () if devices.are_wanted(alike[0], snapshot) else spec.requests:
                nodes &= ~snapshot.room.short_of(name, asked)
            others = [pod for pod in alike if present.get(pod.name) is pod and id(pod) not in own] if nodes else []
            if others and (others[0].claims or others[0].nominated or Filters(others[0], snapshot).passing(nodes)):
                yield from others

    def schedule(self) -> None:
        state = self.state
        waiting = [pod for pod in self._own_pods() if not pod.node and pod.deleting is None]
        for claim in (claim for pod in waiting for claim in claims.claims_of(pod, state.snapshot)):
            state.snapshot = state.snapshot.with_objects(volumes.bind_at_once(claim, state.snapshot))
        for pod in (pod for pod in waiting if pod.spec.devices):
            state.snapshot = state.snapshot.with_objects(devices.late_claims(pod, state.snapshot, state.before))
        queue = [(pod, state.freed) for pod in self._rivals(waiting)]
        queue += [(pod, state.snapshot.index.everything) for pod in waiting if not pod.spec.gates]
        queue.sort(key=lambda entry: -entry[0].spec.priority)
        state.freed, own, left = 0, set(map(id, waiting)), []
        for nodes, entries in groupby(queue, lambda entry: entry[1]):
            placement = place([pod for pod, _ in entries], state.snapshot, nodes, self.pack)
            state.put(placement.placed, placement.snapshot)
            self.gaps += [say("devices.doubt", why=one.why, detail=one.detail) for one in placement.doubts[:1]]
            left += [pod for pod in placement.left if id(pod) in own]
        for pod in {pod.spec: pod for pod in reversed(left)}.values():
            if found := preemption.victims(pod, state.snapshot):
                self.evicted += [victim for victim in found[1] if victim.deleting is None]
                state.evict(found[1])
                state.put([replace(pod, nominated=found[0])])

    def start(self) -> None:
        state = self.state
        starting = [pod for pod in self._own_pods() if pod.node and pod.phase == "Pending" and self._can_start(pod)]
        state.put(replace(pod, phase="Running", ready=True) for pod in starting if not pod.claims)
        for pod in starting:
            if pod.claims and not volumes.held_elsewhere(pod, state.snapshot):
                state.put([replace(pod, phase="Running", ready=True)])

    def _can_start(self, pod: Pod) -> bool:
        """A live pod that had its node and had not started has a reason of its own, unless it waited for a disk."""
        before, info = self.state.before, self.state.snapshot.nodes.get(pod.node)
        if info is None or info.node.is_down:
            return False
        if before.pods.get(pod.namespace, {}).get(pod.name) is pod:
            return volumes.held_elsewhere(pod, before) is not None
        limits = (
            podspec.amounts(mapping(c, "resources", "limits")) for c in podspec.containers(mapping(pod.raw, "spec"))
        )
        return not any(0 < limit["memory"] < _LEAST_MEMORY for limit in limits)

    def outcome(self) -> Settled:
        state = self.state
        ended = {key: _with_refusal(tracked) for key, tracked in state.tracked.items()}
        for tracked in self.applied:
            workload = ended[tracked.live.key]
            self.gaps += gaps.of_workload(tracked.live, workload, tracked.model(state.snapshot), state.before)
            self.gaps += gaps.of_a_full_quota(tracked.model(state.snapshot), ended.keys(), state.before)
            if workload.desired > MOST_REPLICAS:
                self.gaps.append(say("gaps.too_many", most=MOST_REPLICAS))
            for pod in workload.current[:1]:
                for claim in claims.claims_of(pod, state.snapshot):
                    if claims.volume_name(claim) and not state.before.get(claims.VOLUME, claims.volume_name(claim)):
                        self.gaps += gaps.of_new_volume(claim, pod, state.snapshot)
        before = {key: tracked.live for key, tracked in state.tracked.items()}
        return Settled(state.ledger.written(state.snapshot), ended, before, tuple(self.evicted), tuple(self.gaps))


def _with_refusal(tracked: Tracked) -> Workload:
    """The condition is set either way, so that it outranks the refusals in the live cluster's events."""
    said, resource = tracked.object_refusal or tracked.refusal, tracked.resource
    failure = {"type": "ReplicaFailure", "status": str(bool(said)), "reason": SIMULATED, "message": said}
    kept = [condition for condition in items(resource.status, "conditions") if condition.get("type") != failure["type"]]
    return replace(tracked.now, resource=replace(resource, status={**resource.status, "conditions": [*kept, failure]}))
