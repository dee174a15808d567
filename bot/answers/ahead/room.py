"""What is free in each pool, and how many more replicas of a workload fit."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from bot.answers.ahead.limits import why_left
from bot.diagnosis.context import Scope
from bot.inventory import workloads
from bot.inventory.kinds.base import Workload
from bot.model.ahead import PoolRoom, Replicas
from bot.model.changes import Apply
from bot.model.diagnosis import Phrase, say
from bot.model.node_index import NodeSet
from bot.model.snapshot import NodeInfo
from bot.report.wording import Wording
from bot.simulation import pods
from bot.simulation.settle import settle

MOST_MORE = 300  # replicas that are tried, unless more are asked about
MOST_ASKED = 2000


def pool(scope: Scope, name: str, nodes: NodeSet, requests: Mapping[str, int]) -> PoolRoom:
    usable = [info for info in scope.snapshot.infos(nodes) if _takes_pods(info, scope)]
    devices = {name for info in usable for name, amount in info.node.allocatable.items() if amount and "gpu" in name}
    resources = dict.fromkeys(["cpu", "memory", *sorted(devices), *requests])
    free = {resource: [max(info.free(resource), 0) for info in usable] for resource in resources}
    return PoolRoom(
        name,
        nodes.bit_count(),
        len(usable),
        {resource: sum(info.node.allocatable.get(resource, 0) for info in usable) for resource in resources},
        {resource: sum(amounts) for resource, amounts in free.items()},
        {resource: max(amounts, default=0) for resource, amounts in free.items()},
        sum(info.has_room_for(requests.items()) for info in usable) if requests else None,
    )


def heaviest(scope: Scope, nodes: NodeSet, resource: str) -> list[tuple[str, int]]:
    """The three workloads that request the most of it on these nodes."""
    requested = Counter[str]()
    for pod in (pod for info in scope.snapshot.infos(nodes) for pod in info.pods):
        owner = workloads.top_owner(pod, scope.snapshot)
        requested[f"{pod.namespace}/{owner.name}"] += dict(pod.spec.requests).get(resource, 0)
    return (+requested).most_common(3)


def _takes_pods(info: NodeInfo, scope: Scope) -> bool:
    passing = (taint.repels and not scope.pools.is_pool_taint(taint) for taint in info.node.taints)
    return not (info.node.cordoned or info.node.is_down or any(passing))


def scalable(workload: Workload) -> bool:
    return workload.has_controller_model and workload.kind in ("Deployment", "StatefulSet", "Rollout")


def replicas(words: Wording, scope: Scope, workload: Workload, wanted: int) -> tuple[Replicas, list[Phrase]]:
    """Scales it beyond what could fit, and counts the replicas that get a node."""
    snapshot, resource = scope.snapshot, workload.resource
    tried = min(_upper_bound(scope, workload) + 1, max(MOST_MORE, min(wanted, MOST_ASKED)))
    scaled = replace(resource, spec={**resource.spec, "replicas": workload.desired + tried})
    settled = settle(snapshot, [Apply(scaled)])
    after = settled.workloads[workload.key]
    more = max(len([pod for pod in after.current if pod.node]) - workload.desired, 0)
    limit = words.sentence(why_left(after, settled.snapshot, scope)) if more < tried else ""
    remarks = list(settled.gaps)
    if settled.evicted:
        remarks.append(say("ahead.preempts", pods=[pod.key for pod in settled.evicted]))
    if scaler := workloads.horizontal_autoscaler(workload, snapshot):
        remarks.append(say("ahead.autoscaled", name=scaler.name, most=scaler.spec.get("maxReplicas")))
    running = len(workload.placed)
    return Replicas(workload.title, workload.namespace, workload.desired, running, more, not limit, limit), remarks


def _upper_bound(scope: Scope, workload: Workload) -> int:
    """By resources alone, with every node empty: the pod may preempt."""
    spec = pods.model(workload, scope.snapshot).spec
    asked = [("pods", 1000), *((name, amount) for name, amount in spec.requests if amount)]
    nodes = (info.node for info in scope.snapshot.infos(scope.index.allowed(spec)))
    return sum(min(node.allocatable.get(name, 0) // amount for name, amount in asked) for node in nodes)
