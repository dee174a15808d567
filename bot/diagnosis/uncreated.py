"""Pods that a workload wants and does not have: suspended, refused, or matched to no node."""

from functools import partial

from bot.diagnosis import creation, foreseen, kueue, placement, quotas, units
from bot.diagnosis.case import GRACE_SECONDS, Subject
from bot.diagnosis.workloads import is_stand_in
from bot.model.diagnosis import Finding, say


def since(subject: Subject) -> float:
    resource = subject.workload.resource
    condition = resource.condition("ReplicaFailure") or resource.condition("Suspended")
    return (condition and condition.since) or resource.created


def findings(subject: Subject) -> list[Finding]:
    workload = subject.workload
    if workload.resource.spec.get("suspend"):
        return [kueue.finding(subject) or Finding("", say("creation.suspended", workload=subject.title))]
    if workload.kind == "DaemonSet" and workload.desired == 0:
        return placement.for_idle_daemons(subject)
    if is_stand_in(workload.resource) or not creation.is_short(subject):
        return []
    if found := creation.findings(subject, creation.refusal(subject)):
        return _behind_a_refusal(subject, found)
    newest = max(resource.created for resource in (workload.resource, *workload.replica_sets))
    settled = subject.case.age(newest) > GRACE_SECONDS
    if workload.pending or not (settled or not workload.pods):
        return []
    leaving = [pod.name for pod in workload.leaving]
    facts = {"have": len(workload.pods), "desired": workload.desired, "leaving": leaving, "settled": settled}
    return [Finding("", say("creation.unexplained", workload=subject.title, **facts))]


def _behind_a_refusal(subject: Subject, refused: list[Finding]) -> list[Finding]:
    """A unit typo can be what is refused, and the pods may fit nowhere once they are made."""
    workload = subject.workload
    typos = units.findings(subject, refused=True)
    mended = placement.edited(subject, typos)
    about_amounts = all(f.code == "quota-exceeded" or f.phrase.facts.get("kind") == "limit_range" for f in refused)
    if typos and about_amounts and not (foreseen.refusal(subject, mended) or quotas.findings(subject, mended)):
        refused = []
    later = []
    if not workload.pods and workload.kind != "DaemonSet":
        later = placement.findings(subject, partial(placement.replacing, subject), [*typos, *refused])
    subject.nodes = subject.nodes or placement.own_pool(subject)
    return typos + refused + [finding for finding in later if finding.code not in ("", "unit-typo")]
