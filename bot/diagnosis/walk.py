"""The decision tree for one workload: never created, unscheduled, not started, or on the wrong node."""

from msgspec import Struct

from bot.diagnosis import (
    ahead,
    creation,
    drift,
    kueue,
    placement,
    quotas,
    rollout,
    startup,
    storage,
    uncreated,
    unscheduled,
    wrong_node,
)
from bot.diagnosis.case import Subject
from bot.model.diagnosis import Finding, WorkloadState
from bot.model.objects import Pod
from bot.model.report import State
from bot.scheduler.judge import Judge, Verdicts


class Outcome(Struct, frozen=True):
    subject: Subject
    state: WorkloadState
    findings: list[Finding]
    verdicts: Verdicts = {}  # of the first unscheduled pod, on every node


def walk(subject: Subject) -> Outcome:
    workload = subject.workload
    subject.decide(
        "pods",
        pending=len(workload.pending),
        unscheduled=len(subject.unscheduled),
        have=len(workload.pods),
        desired=workload.desired,
    )
    state: State = "healthy"
    affected, found, verdicts = workload.pending, [], {}
    if subject.unscheduled:
        verdicts = Judge(subject.unscheduled[0], subject.snapshot).verdicts()
        found += unscheduled.findings(subject, verdicts)
    if bound := [pod for pod in workload.pending if pod.node]:
        subject.nodes = subject.nodes or placement.own_pool(subject)
        found += _not_started(subject, bound) if any(map(workload.is_current, bound)) or not found else []
    if workload.pending:
        state = _pending_state(workload.pending, found)
    if lacking := uncreated.findings(subject):
        state, found = state if workload.pending else "not_created", found + lacking
    if state == "healthy":
        misplaced = wrong_node.examine(subject)
        affected, found = misplaced.pods, misplaced.findings
    found, strays = ahead.weigh(subject, found, running=not (workload.pending or lacking))
    affected = affected or strays
    if state != "healthy" and any(f.edits for f in found) and not any(f.code == "quota-exceeded" for f in found):
        found += quotas.findings(subject, placement.edited(subject, found))
    if any(f.edits for f in found) and not any(f.code == "create-rejected" for f in found):
        found += creation.missing_objects(subject, "", after_sync=True)
    state = "wrong_node" if state == "healthy" and affected else state
    since = min((pod.created for pod in affected), default=uncreated.since(subject) if lacking else None)
    ready = sum(pod.ready for pod in workload.pods)
    count = len(affected) or (max(1, workload.desired - len(workload.pods)) if lacking else 0)
    status = WorkloadState(subject.title, subject.namespace, state, ready, workload.desired, since or None, count)
    return Outcome(subject, status, found, verdicts)


def _pending_state(pods: list[Pod], found: list[Finding]) -> State:
    if all(kueue.GATE in pod.spec.gates for pod in pods):
        return "not_created"
    return "pvc_pending" if found and found[0].code in storage.CLAIM_CODES else "pending"


def _not_started(subject: Subject, pods: list[Pod]) -> list[Finding]:
    """An old revision's pod is stale only if the template has since changed what stops it."""
    if current := [pod for pod in pods if subject.workload.is_current(pod)]:
        return startup.findings(subject, current)
    changed = drift.changed_since(subject, pods[0])
    found = [finding for finding in startup.findings(subject, pods) if finding.code]
    settled = not found or "resources" in changed or any(ahead.touches(finding, changed) for finding in found)
    return [rollout.stale(subject, pods)] if settled else found
