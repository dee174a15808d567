"""A drain, or the loss of nodes, played forward.

The nodes stay in the cluster, cordoned or unreachable, as they do in life: a spread rule still counts their zone.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from bot.answers.ahead import budgets
from bot.answers.ahead.limits import why_left
from bot.diagnosis.context import Scope
from bot.inventory.kinds.base import Key, Workload
from bot.model.ahead import Outage, Stranded
from bot.model.changes import Apply, Change, Delete
from bot.model.diagnosis import Phrase, say
from bot.model.node_index import NodeSet
from bot.model.objects import Condition, Node
from bot.model.selectors import Taint
from bot.model.snapshot import Snapshot
from bot.report.wording import Wording
from bot.simulation.settle import Settled, settle

BOTH_WAYS_PODS = 2000  # up to this many, the pods are placed both spread and packed
MOST_EXPLAINED = 50
_CORDONED = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
_UNREACHABLE = tuple(Taint("node.kubernetes.io/unreachable", "", effect) for effect in ("NoSchedule", "NoExecute"))


def play(words: Wording, scope: Scope, place: str, nodes: NodeSet, is_drain: bool) -> tuple[Outage, list[Phrase]]:
    """With what the simulation could not be sure of."""
    snapshot = scope.snapshot
    infos = snapshot.infos(nodes)
    leaving = [pod for info in infos for pod in info.pods if not pod.is_daemon and pod.deleting is None]
    changes: list[Change] = [Apply(replace(info, node=_out_of_use(info.node, is_drain))) for info in infos]
    changes += map(Delete, leaving)
    settled = settle(snapshot, changes)
    short, doubts = _short(settled, snapshot), list(settled.gaps)
    if len(leaving) <= BOTH_WAYS_PODS:
        packed = _short(settle(snapshot, changes, pack=True), snapshot)
        if at_risk := [settled.before[key].title for key in packed.keys() - short.keys() if key in settled.before]:
            doubts.append(say("ahead.at_risk", workloads=sorted(at_risk)))

    running = {key: _running(settled.workloads[key], settled.snapshot) for key in short}
    stranded = []
    for rank, key in enumerate(sorted(short, key=lambda key: (key[1] == "Pod", running[key] > 0, -short[key], key))):
        after = settled.workloads[key]
        why = words.sentence(why_left(after, settled.snapshot, scope, nodes)) if rank < MOST_EXPLAINED else ""
        stranded.append(Stranded(after.title, after.namespace, short[key], running[key], after.desired, why))
    held = budgets.blocking(snapshot, leaving, short) if is_drain else budgets.broken(snapshot, leaving)
    outage = Outage(place, len(infos), len(leaving), tuple(stranded), tuple(held))
    return outage, [*doubts, *_remarks(settled, is_drain)]


def _out_of_use(node: Node, is_drain: bool) -> Node:
    if is_drain:
        return replace(node, cordoned=True, taints=tuple(dict.fromkeys([*node.taints, _CORDONED])))
    return replace(node, ready=Condition("Unknown"), taints=tuple(dict.fromkeys([*node.taints, *_UNREACHABLE])))


def _running(workload: Workload, snapshot: Snapshot) -> int:
    return sum(pod.node in snapshot.nodes and not snapshot.nodes[pod.node].node.is_down for pod in workload.pods)


def _short(settled: Settled, before: Snapshot) -> dict[Key, int]:
    """How many fewer pods each workload has on working nodes than it had."""
    lost = {
        key: min(_running(settled.before[key], before), after.desired) - _running(after, settled.snapshot)
        for key, after in settled.workloads.items()
    }
    return {key: count for key, count in lost.items() if count > 0}


def _remarks(settled: Settled, is_drain: bool) -> Iterable[Phrase]:
    moved = settled.before.values()
    if settled.evicted:
        yield say("ahead.preempts", pods=[pod.key for pod in settled.evicted])
    if unknown := sorted({w.kind for w in moved if not w.has_controller_model}):
        yield say("ahead.unknown_controller", kinds=unknown)
    if not is_drain and (stateful := [w.title for w in moved if w.kind == "StatefulSet"]):
        yield say("ahead.stateful", workloads=stateful)
