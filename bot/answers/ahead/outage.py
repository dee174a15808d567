"""A drain, or the loss of nodes, played forward.

The nodes stay in the cluster, cordoned or unreachable, as they do in life: a spread rule still counts their zone.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from bot.answers.ahead import budgets
from bot.answers.ahead.bulk import Bulk
from bot.answers.ahead.limits import why_left, why_unscheduled
from bot.diagnosis.context import Scope
from bot.inventory import workloads
from bot.inventory.kinds.base import Key, Workload
from bot.model.ahead import Outage, Stranded
from bot.model.changes import Apply, Change, Delete
from bot.model.diagnosis import Phrase, say
from bot.model.node_index import NodeSet
from bot.model.objects import Condition, Node, Pod
from bot.model.selectors import Taint
from bot.model.snapshot import NodeInfo, Snapshot
from bot.report.wording import Wording
from bot.simulation.settle import Settled, settle

MOST_SETTLED = 1000  # pods; more are placed in bulk
MOST_EXPLAINED = 50
_CORDONED = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
_UNREACHABLE = tuple(Taint("node.kubernetes.io/unreachable", "", effect) for effect in ("NoSchedule", "NoExecute"))


class _Short(NamedTuple):
    """A workload that ends with fewer pods on working nodes than it had."""

    pods: int
    running: int
    desired: int
    why: Callable[[], Phrase]


def play(words: Wording, scope: Scope, place: str, nodes: NodeSet, is_drain: bool) -> tuple[Outage, list[Phrase]]:
    """With what the simulation could not be sure of."""
    snapshot = scope.snapshot
    infos = [replace(info, node=_out_of_use(info.node, is_drain)) for info in snapshot.infos(nodes)]
    leaving = [pod for info in infos for pod in info.pods if not pod.is_daemon and pod.deleting is None]
    if len(leaving) > MOST_SETTLED:
        short, remarks = _in_bulk(scope, infos, nodes), [say("ahead.in_bulk")]
    else:
        short, remarks = _settled(scope, [*map(Apply, infos), *map(Delete, leaving)], nodes)
    stateful = {pod.owner.name for pod in leaving if pod.owner and pod.owner.kind == "StatefulSet"}
    if stateful and not is_drain:
        remarks.append(say("ahead.stateful", workloads=sorted(stateful)))

    stranded = []
    worst_first = sorted(short, key=lambda key: (key[1] == "Pod", short[key].running > 0, -short[key].pods, key))
    for rank, (namespace, kind, name) in enumerate(worst_first):
        it = short[namespace, kind, name]
        why = words.sentence(it.why()) if rank < MOST_EXPLAINED else ""
        stranded.append(Stranded(f"{kind}/{name}", namespace, it.pods, it.running, it.desired, why))
    counts = {key: it.pods for key, it in short.items()}
    held = budgets.blocking(snapshot, leaving, counts) if is_drain else budgets.broken(snapshot, leaving)
    return Outage(place, len(infos), len(leaving), tuple(stranded), tuple(held)), remarks


def _out_of_use(node: Node, is_drain: bool) -> Node:
    if is_drain:
        return replace(node, cordoned=True, taints=tuple(dict.fromkeys([*node.taints, _CORDONED])))
    return replace(node, ready=Condition("Unknown"), taints=tuple(dict.fromkeys([*node.taints, *_UNREACHABLE])))


def _settled(scope: Scope, changes: list[Change], gone: NodeSet) -> tuple[dict[Key, _Short], list[Phrase]]:
    settled = settle(scope.snapshot, changes)
    short, remarks = _short(settled, scope, gone), list(settled.gaps)
    if at_risk := _short(settle(scope.snapshot, changes, pack=True), scope, gone).keys() - short.keys():
        remarks.append(say("ahead.at_risk", workloads=sorted(f"{kind}/{name}" for _, kind, name in at_risk)))
    if settled.evicted:
        remarks.append(say("ahead.preempts", pods=[pod.key for pod in settled.evicted]))
    if unknown := sorted({w.kind for w in settled.before.values() if not w.has_controller_model}):
        remarks.append(say("ahead.unknown_controller", kinds=unknown))
    return short, remarks


def _short(settled: Settled, scope: Scope, gone: NodeSet) -> dict[Key, _Short]:
    found = {}
    for key, after in settled.workloads.items():
        running = _running(after, settled.snapshot)
        if (lost := min(_running(settled.before[key], scope.snapshot), after.desired) - running) > 0:
            found[key] = _Short(lost, running, after.desired, partial(why_left, after, settled.snapshot, scope, gone))
    return found


def _running(workload: Workload, snapshot: Snapshot) -> int:
    return sum(pod.node in snapshot.nodes and not snapshot.nodes[pod.node].node.is_down for pod in workload.pods)


def _in_bulk(scope: Scope, infos: list[NodeInfo], gone: NodeSet) -> dict[Key, _Short]:
    snapshot = scope.snapshot
    bulk, running, left = Bulk(snapshot.with_nodes(infos), gone), Counter[Key](), defaultdict[Key, list[Pod]](list)
    for placed, homeless in bulk.groups:
        key = workloads.key_of((placed or homeless)[0], snapshot)
        running[key] += len(placed)
        left[key] += homeless

    def why(pod: Pod) -> Phrase:
        if pod.owner is None:
            return say("ahead.no_controller")
        return why_unscheduled(replace(pod, node=""), bulk.seen_by(pod), scope, gone)

    def desired(key: Key) -> int:
        owner = snapshot.get(key[1], key[2], key[0])
        return workloads.workload(owner).desired if owner else running[key] + len(left[key])

    return {key: _Short(len(own), running[key], desired(key), partial(why, own[0])) for key, own in left.items() if own}
