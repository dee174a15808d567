"""Pods that a workload wants and does not have: suspended, refused, or matched to no node."""

from bot.diagnosis.capacity import units
from bot.diagnosis.context import GRACE_SECONDS, Context
from bot.diagnosis.creation import kueue, refusals
from bot.diagnosis.findings import Findings, Note, Observations, Target
from bot.diagnosis.placement import pool, selector
from bot.diagnosis.scheduling import gang
from bot.inventory.kinds.base import MOST_REPLICAS
from bot.inventory.kinds.pod_group import PodGroup
from bot.model.diagnosis import Finding, say
from bot.simulation.pods import copies
from bot.simulation.settle import SIMULATED


def since(context: Context) -> float:
    resource = context.workload.resource
    condition = resource.condition("ReplicaFailure") or resource.condition("Suspended")
    return (condition and condition.since) or resource.created


def examine(context: Context) -> Observations:
    workload = context.workload
    if isinstance(workload, PodGroup):
        yield gang.not_let_in(context)
    elif workload.resource.spec.get("suspend") and workload.kind != "CronJob":
        yield from list(kueue.examine(context)) or [Finding(None, say("creation.suspended", workload=context.title))]
    elif workload.one_for_each_node and workload.desired == 0:
        # Older controllers write no status while they cannot create a pod.
        is_refused = refusals.on_record(context) and context.index.allowed(context.model.spec)
        yield from _short(context) if is_refused else _idle_daemons(context)
    elif workload.resource.is_true("ReplicaFailure") or (workload.lacks_pods and not workload.is_stand_in):
        yield from _short(context)


def _idle_daemons(context: Context) -> Observations:
    """A DaemonSet makes no pod for a node that it does not select or tolerate.

    One that is meant for hardware which this cluster lacks is idle by design, so only a slip that has a fix is a fault.
    """
    aim = Findings.of(pool.find(context, context.model) if selector.aims_at_a_pool(context) else ())
    if all(finding.edits for finding in aim.found):
        yield from aim
    else:
        yield Note(say("notes.idle_daemons", workload=context.title, cause=aim.found[0].phrase))


def _once_made(context: Context) -> Observations:
    """The pods may fit nowhere once they are made. While older ones hold the room, only their pool is looked at."""
    wanted = copies(context.model, min(context.workload.desired, MOST_REPLICAS) or 1)
    later = Findings.of(pool.find(context, context.model) if context.workload.pods else pool.examine(context, wanted))
    yield from later.remarks()
    yield from (finding for finding in later.found if finding.cause and finding.is_simulated)


def _short(context: Context) -> Observations:
    workload, said = context.workload, refusals.on_record(context)
    yield context.decided("creation", said=said, have=len(workload.pods), desired=workload.desired)
    failure = workload.resource.condition("ReplicaFailure")
    seen = bool(said) and not (failure and failure.reason == SIMULATED)
    if said := said or refusals.foreseen(context):
        typos = units.findings(context, refused=True)
        yield Target(context.own_pool)
        yield from typos + refusals.findings(context, said, seen)
        if not (typos or workload.current or workload.one_for_each_node):
            yield from _once_made(context)
        return
    settled = context.age(max(one.created for one in (workload.resource, *workload.replica_sets))) > GRACE_SECONDS
    if not workload.pending and (settled or not workload.pods):
        leaving = [pod.name for pod in workload.leaving]
        facts = {"have": len(workload.pods), "desired": workload.desired, "leaving": leaving, "settled": settled}
        yield Finding(None, say("creation.unexplained", workload=context.title, **facts))
