"""Why a workload's replica has no node at the end of a simulation."""

from bot.diagnosis import pool_table
from bot.diagnosis.context import Scope
from bot.inventory.kinds.base import Workload
from bot.model.diagnosis import Phrase, say
from bot.model.node_index import NodeSet
from bot.model.objects import Pod
from bot.model.snapshot import Snapshot
from bot.scheduler.filters import Filters


def why_left(workload: Workload, after: Snapshot, scope: Scope, gone: NodeSet = 0) -> Phrase:
    refusal = workload.resource.condition("ReplicaFailure")
    pod = next((pod for pod in workload.current or workload.pods if not pod.node), None)
    if workload.kind == "Pod":
        return say("ahead.no_controller")
    if pod is None:
        return say("ahead.refused", said=refusal.message) if refusal and refusal.true else say("ahead.not_made")
    return why_unscheduled(pod, after, scope, gone)


def why_unscheduled(pod: Pod, after: Snapshot, scope: Scope, gone: NodeSet) -> Phrase:
    nodes = scope.index.selected(pod.spec) & scope.pools.admitting(pod.spec.tolerations) & ~gone
    if not nodes:
        return say("ahead.no_node_left" if gone else "ahead.no_node")
    blockers = pool_table.tally(Filters(pod, after).groups(nodes))
    return say("ahead.blocked", pool=scope.pools.title(nodes), nodes=nodes.bit_count(), blockers=blockers[:3])
