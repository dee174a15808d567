"""Kueue, v1beta1 and v1beta2: Job or gated pod, Workload, LocalQueue, ClusterQueue."""

import re

from bot.diagnosis import kueue_checks, kueue_quota, names
from bot.diagnosis.case import Subject
from bot.model import selectors
from bot.model.diagnosis import Finding, say
from bot.model.objects import Owner, Resource
from bot.model.raw import dig

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
GATE = "kueue.x-k8s.io/admission"
# For when the queues themselves cannot be read: Kueue's own words.
_SAID = (
    ("queue-missing", r"doesn't exist|terminating or missing"),
    ("queue-inactive", r"is inactive|is stopped"),
    ("queue-quota", r"insufficient (unused )?quota|borrowing limit"),
    ("queue-flavor-mismatch", r"doesn't match node affinity|untolerated taint|unavailable in ClusterQueue"),
)


def queue_name(subject: Subject) -> str:
    resource = subject.workload.resource
    pods = (pod.labels.get(QUEUE_LABEL) for pod in subject.workload.pods)
    return str(
        resource.labels.get(QUEUE_LABEL) or subject.template.labels.get(QUEUE_LABEL) or next(filter(None, pods), "")
    )


def _waiting(subject: Subject) -> Resource | None:
    resource = subject.workload.resource
    owners = {
        Owner(resource.kind, resource.name),
        resource.owner,
        *(Owner("Pod", pod.name) for pod in subject.unscheduled),
    }
    own = [
        w
        for w in subject.snapshot.all("Workload", subject.namespace)
        if owners & set(w.owners) and not w.is_true("Finished")
    ]
    return min(own, key=lambda w: (w.is_true("Admitted"), -w.created), default=None)


def finding(subject: Subject) -> Finding | None:
    """None when Kueue has nothing to do with this workload."""
    snapshot, workload = subject.snapshot, _waiting(subject)
    name = (workload and workload.spec.get("queueName")) or queue_name(subject)
    if workload is None and not name:
        return None
    reserved = workload.condition("QuotaReserved") if workload else None
    said = reserved.message if reserved and not reserved.true else ""
    local = snapshot.get("LocalQueue", name, subject.namespace)
    target = (
        (workload and dig(workload.status, "admission", "clusterQueue"))
        or (local and local.spec.get("clusterQueue"))
        or ""
    )
    queue = snapshot.get("ClusterQueue", target)
    subject.decide("kueue", local=name, queue=target, reserved=bool(reserved and reserved.true), said=said)
    facts = {"workload": subject.title, "local": name, "queue": target, "said": said, "namespace": subject.namespace}
    if workload and (checks := kueue_checks.finding(subject, workload, queue, facts)):
        return checks
    if snapshot.lacks("LocalQueue", name, subject.namespace):
        return _no_local_queue(subject, name, facts)
    if local and snapshot.lacks("ClusterQueue", target):
        return Finding("queue-missing", say("kueue.no_cluster_queue", **facts), shared=target)
    if closed := _closed(subject, local, queue, facts):
        return closed
    if workload and workload.spec.get("active") is False:
        return Finding("", say("kueue.deactivated", name=workload.name, **facts))
    is_reserved = workload is not None and workload.is_true("QuotaReserved")
    if workload and queue and not is_reserved and (short := kueue_quota.finding(subject, workload, queue, said)):
        return short
    code = next((code for code, pattern in _SAID if re.search(pattern, said)), "")
    others = queue.status.get("pendingWorkloads", 0) - 1 if queue else 0
    if not code and queue and queue.spec.get("queueingStrategy") == "StrictFIFO" and others > 0:
        return Finding("queue-quota", say("kueue.in_line", ahead=others, **facts), shared=queue.name)
    admitted = workload is not None and workload.is_true("Admitted")
    phrase = say(
        "kueue.waiting", found=workload is not None, read=snapshot.knows("Workload"), admitted=admitted, **facts
    )
    return Finding(code, phrase, shared=target)


def _no_local_queue(subject: Subject, name: str, facts: dict[str, object]) -> Finding:
    present = sorted(queue.name for queue in subject.snapshot.all("LocalQueue", subject.namespace))
    source = subject.keys.line_naming(name, "queue")
    meant = names.meant(name, present) if source else None
    phrase = say("kueue.no_local_queue", present=present, meant=meant, **facts)
    return names.corrected(Finding("queue-missing", phrase, 2, source, simulated=False), name, meant)


def _closed(
    subject: Subject, local: Resource | None, queue: Resource | None, facts: dict[str, object]
) -> Finding | None:
    """A queue that is stopped, inactive, or not for this namespace."""
    for holder in filter(None, (queue, local)):
        active, policy = holder.condition("Active"), holder.spec.get("stopPolicy") or "None"
        if policy != "None" or (active and active.status == "False"):
            why = active.message if active and not active.true else ""
            phrase = say("kueue.inactive", holder=holder.title, policy=policy, why=why, **facts)
            return Finding("queue-inactive", phrase, shared=holder.name)
    space = subject.snapshot.get("Namespace", subject.namespace)
    if queue and space and not selectors.selector(queue.spec.get("namespaceSelector")).matches(space.labels):
        return Finding("queue-inactive", say("kueue.other_namespaces", **facts), shared=queue.name)
    return None
