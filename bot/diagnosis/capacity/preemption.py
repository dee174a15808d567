"""A pod that waits for the pods that it evicted to stop, and why another evicts none."""

from collections import Counter

from bot.diagnosis.blockers import SAMPLE_NODES, Blocked
from bot.diagnosis.context import Context
from bot.diagnosis.findings import Observation
from bot.inventory.workloads import top_owner
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, Phrase, say
from bot.model.node_index import NodeSet
from bot.model.objects import Pod
from bot.simulation import preemption
from bot.simulation.scheduling import place


def in_progress(context: Context, pod: Pod) -> list[Observation]:
    """From 1.35 on a pod that only waits to be bound is nominated too, so the node must have no room for it yet."""
    snapshot, info = context.snapshot, context.snapshot.nodes.get(pod.nominated)
    victims = [p for p in info.pods if p.deleting is not None and p.spec.priority < pod.spec.priority] if info else []
    node = snapshot.index.of([pod.nominated])
    if not victims or place([pod], snapshot, node).placed or place([pod], snapshot.with_pods(drop=victims), node).left:
        return []
    slowest = max(victims, key=lambda victim: victim.deleting or 0)
    phrase = say(
        "capacity.preempting",
        pod=pod.name,
        node=pod.nominated,
        victims=[victim.key for victim in victims],
        slowest=slowest.key,
        deadline=slowest.deleting,
        overdue=context.age(slowest.deleting),
    )
    decision = context.decided("preemption", node=pod.nominated, victims=len(victims))
    return [decision, Finding(Cause.PREEMPTION_IN_PROGRESS, phrase, shared=pod.nominated)]


def why_not(blocked: Blocked, nodes: NodeSet) -> Phrase | None:
    """Only for a pod that was given a priority: nobody expects another to preempt."""
    spec, snapshot = blocked.pod.spec, blocked.snapshot
    if spec.preempts and not (spec.priority or spec.priority_class):
        return None
    found = next(preemption.candidates(blocked.pod, snapshot), None)
    if found and spec.preempts:
        return None
    others = [pod for info in snapshot.infos(nodes) for pod in info.pods]
    kept = (pod for pod in others[: SAMPLE_NODES * 100] if pod.spec.priority >= spec.priority and not pod.is_daemon)
    keeping = Counter(f"{pod.namespace}/{top_owner(pod, snapshot).name}" for pod in kept)
    any_lower = any(pod.spec.priority < spec.priority for pod in others)
    return say(
        "capacity.no_preemption",
        why="never" if not spec.preempts else "too_little" if any_lower else "no_lower",
        priority=spec.priority,
        victims=[victim.key for victim in found[1]] if found else [],
        keeping=[name for name, _ in keeping.most_common()],
    )
