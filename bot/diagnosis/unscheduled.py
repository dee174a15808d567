"""Pods that have no node: held by a queue or a gate, turned away by the filters, or not looked at."""

from bot.diagnosis import capacity, contradiction, drift, kueue, placement, rollout, scheduler_health, storage
from bot.diagnosis.case import GRACE_SECONDS, Subject
from bot.model.diagnosis import Finding, say
from bot.model.objects import Pod
from bot.scheduler import claims
from bot.scheduler.judge import Verdicts

RETRY_SECONDS = 5 * 60  # the scheduler retries an unschedulable pod at least this often


def findings(subject: Subject, verdicts: Verdicts) -> list[Finding]:
    pod, workload = subject.unscheduled[0], subject.workload
    if kueue.GATE in pod.spec.gates and (queued := kueue.finding(subject)):
        return [queued]
    if changed := drift.admission_changes(subject):
        subject.notes.append(say("notes.changed_on_admission", workload=subject.title, fields=changed))
    if odd := contradiction.unexplained(pod, subject.snapshot, verdicts):
        subject.doubt = say("proof.contradicted")
        subject.notes.append(say("notes.contradiction", reasons=odd))
    found = placement.of_unscheduled(subject)
    if (waiting := storage.waiting_for_their_pod(subject)) and not any(f.code in storage.CLAIM_CODES for f in found):
        subject.notes.append(say("notes.claims_wait", claims=waiting))
    if pod.spec.gates:
        return [scheduler_health.gated(subject, pod), *found]
    if storage.is_being_provisioned(pod, subject.snapshot):
        return found
    would_fit = [] in verdicts.values()
    if not would_fit and not workload.is_current(pod):
        if not found:
            return [rollout.stale(subject, subject.unscheduled)]
        # A fix to the template brings its own step of deleting the old pod; advice does not.
        mended = {"resources", "nodeSelector", "affinity"} & set(drift.changed_since(subject, pod))
        if workload.kind == "StatefulSet" and mended and all(finding.layer == 2 for finding in found):
            found.append(rollout.stale(subject, subject.unscheduled))
    found += capacity.device_claims(subject, pod, would_fit and pod.condition("PodScheduled") is not None)
    if health := scheduler_health.finding(subject, pod, would_fit and not found):
        return [health, *(finding for finding in found if finding.code)]
    return found or [_unexplained(subject, pod, verdicts, odd)]


def _unexplained(subject: Subject, pod: Pod, verdicts: Verdicts, odd: list[str]) -> Finding:
    fitting = [name for name, rejections in verdicts.items() if not rejections]
    said, case = contradiction.said(pod), subject.case
    facts = {"pod": pod.name, "fitting": fitting, "said": said, "age": case.age(pod.created), "odd": odd}
    if not said:
        return Finding("", say("scheduler.young", **facts))
    nodes = (subject.snapshot.nodes[name].node for name in fitting)
    fresh = any(case.age(max(node.created, (node.ready and node.ready.since) or 0)) < RETRY_SECONDS for node in nodes)
    if fitting and (fresh or pod.nominated in fitting or case.age(pod.created) <= GRACE_SECONDS):
        return Finding("", say("scheduler.about_to_fit", **facts))
    unread = [kind for kind in (claims.CLAIM, claims.VOLUME, claims.CLASS) if not subject.snapshot.knows(kind)]
    if pod.claims and unread:
        return Finding("", say("scheduler.storage_unread", unread=unread, **facts))
    return Finding("", say("scheduler.disagrees", unread=sorted(subject.snapshot.unread), **facts), 3)
