"""Kueue, v1beta1 and v1beta2: Job or gated pod, Workload, LocalQueue, ClusterQueue, admission checks."""

import re

from bot.diagnosis import kueue_quota, names
from bot.diagnosis.case import Subject
from bot.model import selectors
from bot.model.diagnosis import Edit, Finding, say
from bot.model.objects import Owner, Resource
from bot.model.raw import dig, items, mapping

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
    if workload and (checks := _checks(subject, workload, queue, facts)):
        return checks
    if snapshot.lacks("LocalQueue", name, subject.namespace):
        present = sorted(q.name for q in snapshot.all("LocalQueue", subject.namespace))
        source = subject.keys.line_naming(name, "queue")
        meant = names.meant(name, present) if source else None
        edits = (Edit("name", meant, old=name),) if meant else ()
        return Finding(
            "queue-missing",
            say("kueue.no_local_queue", present=present, meant=meant, **facts),
            1 if meant else 2,
            source,
            edits,
            simulated=False,
        )
    if local and snapshot.lacks("ClusterQueue", target):
        return Finding("queue-missing", say("kueue.no_cluster_queue", **facts), shared=target)
    for holder in filter(None, (queue, local)):
        active, policy = holder.condition("Active"), holder.spec.get("stopPolicy") or "None"
        if policy != "None" or (active and active.status == "False"):
            why = active.message if active and not active.true else ""
            phrase = say("kueue.inactive", holder=holder.title, policy=policy, why=why, **facts)
            return Finding("queue-inactive", phrase, shared=holder.name)
    space = snapshot.get("Namespace", subject.namespace)
    if queue and space and not selectors.selector(queue.spec.get("namespaceSelector")).matches(space.labels):
        return Finding("queue-inactive", say("kueue.other_namespaces", **facts), shared=queue.name)
    if workload and workload.spec.get("active") is False:
        return Finding("", say("kueue.deactivated", name=workload.name, **facts))
    if (
        workload
        and queue
        and not workload.is_true("QuotaReserved")
        and (short := kueue_quota.finding(subject, workload, queue, said))
    ):
        return short
    code = next((code for code, pattern in _SAID if re.search(pattern, said)), "")
    if (
        not code
        and queue
        and queue.spec.get("queueingStrategy") == "StrictFIFO"
        and queue.status.get("pendingWorkloads", 0) > 1
    ):
        return Finding(
            "queue-quota", say("kueue.in_line", ahead=queue.status["pendingWorkloads"] - 1, **facts), shared=queue.name
        )
    phrase = say(
        "kueue.waiting",
        found=workload is not None,
        read=snapshot.knows("Workload"),
        admitted=bool(workload and workload.is_true("Admitted")),
        **facts,
    )
    return Finding(code, phrase, shared=target)


def _required(queue: Resource, workload: Resource) -> set[str]:
    assigned = {
        f for s in items(workload.status, "admission", "podSetAssignments") for f in mapping(s, "flavors").values()
    }
    rules = items(queue.spec, "admissionChecksStrategy", "admissionChecks")
    named = {str(rule.get("name")) for rule in rules if not rule.get("onFlavors") or assigned & set(rule["onFlavors"])}
    return named | set(queue.spec.get("admissionChecks") or ())


def _checks(subject: Subject, workload: Resource, queue: Resource | None, facts: dict[str, object]) -> Finding | None:
    states = {str(check.get("name")): check for check in items(workload.status, "admissionChecks")}
    reserved = workload.is_true("QuotaReserved")
    if workload.is_true("Admitted"):
        return None
    if reserved and queue and (required := _required(queue, workload)) != set(states):
        # kubernetes-sigs/kueue#1127
        phrase = say(
            "kueue.out_of_sync",
            absent=sorted(required - set(states)),
            extra=sorted(set(states) - required),
            name=workload.name,
            **facts,
        )
        return Finding("admission-check-out-of-sync", phrase, shared=queue.name)
    evicted = workload.condition("Evicted")
    by_check = (
        evicted
        and evicted.true
        and ("AdmissionCheck" in evicted.reason + evicted.message or "admission check" in evicted.message)
    )
    waiting = [
        c
        for c in states.values()
        if c.get("state") in ("Rejected", "Retry") or ((reserved or by_check) and c.get("state") != "Ready")
    ]
    if not waiting:
        return None
    controllers = {c.name: c.spec.get("controllerName", "") for c in subject.snapshot.all("AdmissionCheck")}
    listed = [
        (c.get("name"), c.get("state"), c.get("message") or "", controllers.get(c.get("name", ""), "")) for c in waiting
    ]
    rejected = any(c.get("state") == "Rejected" for c in waiting) or workload.spec.get("active") is False
    phrase = say(
        "kueue.checks",
        checks=listed,
        rejected=rejected,
        evicted=evicted.message if evicted and by_check else "",
        **facts,
    )
    return Finding("admission-check-pending", phrase, shared=str(listed[0][0]))
