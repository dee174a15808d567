"""Pods that nobody can see Pending: a CronJob's next run, an aborted update's, and those that an operator may lack."""

from msgspec.structs import replace

from bot.diagnosis.context import Context
from bot.diagnosis.findings import Findings, Note, Observations
from bot.diagnosis.placement import pool
from bot.diagnosis.storage import chain
from bot.inventory.kinds.base import MOST_REPLICAS
from bot.model import causes
from bot.model.diagnosis import say
from bot.simulation.pods import copies


def examine(context: Context) -> Observations:
    workload = context.workload
    if maker := workload.maker:
        yield Note(say("operators.unread", maker=str(maker.owner)))
    if (coming := workload.next_pods(context.snapshot)) is None:
        return
    yield Note(coming.phrase)
    pods = copies(context.model, min(coming.count, MOST_REPLICAS))
    seen = Findings.of([*chain.examine(context, pods), *pool.examine(context, pods)] if pods else ())
    yield from seen.remarks()
    for finding in seen.found:
        # A pool that is full now may well have room at the next run.
        if finding.cause and (coming.failed or finding.cause not in causes.NO_ROOM | causes.AUTOSCALING):
            yield replace(finding, evidence=(coming.phrase, *finding.evidence))
