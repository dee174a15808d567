"""A Kueue Workload that its admission checks hold back."""

from bot.diagnosis.context import Context
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.objects import Resource
from bot.model.raw import items, mapping


def _required(queue: Resource, workload: Resource) -> set[str]:
    assigned = {
        f for s in items(workload.status, "admission", "podSetAssignments") for f in mapping(s, "flavors").values()
    }
    rules = items(queue.spec, "admissionChecksStrategy", "admissionChecks")
    named = {str(rule.get("name")) for rule in rules if not rule.get("onFlavors") or assigned & set(rule["onFlavors"])}
    return named | set(queue.spec.get("admissionChecks") or ())


def finding(context: Context, workload: Resource, queue: Resource | None, facts: dict[str, object]) -> Finding | None:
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
        return Finding(Cause.ADMISSION_CHECK_OUT_OF_SYNC, phrase, shared=queue.name)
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
    controllers = {c.name: c.spec.get("controllerName", "") for c in context.snapshot.all("AdmissionCheck")}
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
    return Finding(Cause.ADMISSION_CHECK_PENDING, phrase, shared=str(listed[0][0]))
