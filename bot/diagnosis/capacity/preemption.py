"""A pod that has been promised a node, and waits for the pods that it evicted to stop."""

from bot.diagnosis.context import Context
from bot.diagnosis.findings import Observation
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.objects import Pod
from bot.simulation.scheduling import place


def in_progress(context: Context, pod: Pod) -> list[Observation]:
    snapshot, info = context.snapshot, context.snapshot.nodes.get(pod.nominated)
    victims = [p for p in info.pods if p.deleting is not None and p.spec.priority < pod.spec.priority] if info else []
    if not victims or place([pod], snapshot.with_pods(drop=victims), snapshot.index.of([pod.nominated])).left:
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
