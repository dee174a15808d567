"""A ResourceQuota's figures against the pods that a workload still needs."""

from collections import Counter

from bot.diagnosis import replicas
from bot.diagnosis.blueprint import Blueprint
from bot.diagnosis.case import Subject
from bot.diagnosis.foreseen import SHORT_NAMES, unscoped_quotas
from bot.diagnosis.workloads import may_stop
from bot.model import podspec, quantity
from bot.model.diagnosis import Finding, say
from bot.model.objects import Resource
from bot.model.raw import dig, items, mapping


def usage(subject: Subject, template: Blueprint) -> dict[str, int]:
    """What one pod counts for against a quota."""
    spec = mapping(replicas.model(subject, template).raw, "spec")
    limits = {
        side: [{**c, "resources": {"requests": mapping(c, "resources", "limits")}} for c in items(spec, side)]
        for side in ("containers", "initContainers")
    }
    used = {f"requests.{name}": amount for name, amount in podspec.pod_requests(spec).items()}
    return used | {f"limits.{name}": amount for name, amount in podspec.pod_requests(limits).items()} | {"pods": 1000}


def _freed(subject: Subject, one: dict[str, int]) -> Counter[str]:
    """Before a merge, the running pods make way. Their limits are not on record, and are taken for the new ones."""
    freed: Counter[str] = Counter()
    for pod in () if subject.workload.resource.uid else subject.workload.leaving:
        freed.update(one | {f"requests.{name}": amount for name, amount in pod.spec.requests})
    return freed


def shortfalls(subject: Subject, template: Blueprint, quota: Resource, count: int) -> list[dict[str, str]]:
    hard, used = podspec.amounts(mapping(quota.spec, "hard")), podspec.amounts(mapping(quota.status, "used"))
    one, found = usage(subject, template), []
    freed = _freed(subject, one)
    for name, limit in hard.items():
        asked, taken = one.get(SHORT_NAMES.get(name, name), 0), max(0, used[name] - freed[SHORT_NAMES.get(name, name)])
        if asked and count and taken + asked * count > limit:
            figures = {"asked": asked, "used": taken, "limit": limit, "needed": taken + asked * count}
            figures["fitting"] = max(limit - taken, 0) // count
            found.append({"resource": name} | {key: quantity.show(name, amount) for key, amount in figures.items()})
    return found


def to_create(subject: Subject, template: Blueprint) -> int:
    """The pods that must exist beside the present ones. A rollout that stops none first needs one more."""
    workload = subject.workload
    surge = bool(workload.pods) and may_stop(workload.kind, template.strategy, workload.desired) == 0
    return max(int(surge), workload.desired - len(workload.pods))


def findings(subject: Subject, template: Blueprint) -> list[Finding]:
    count = to_create(subject, template)
    over = [quota for quota in unscoped_quotas(subject) if shortfalls(subject, template, quota, count)]
    return [exceeded(subject, template, over[0].name, "")] if over else []


def exceeded(subject: Subject, template: Blueprint, name: str, said: str) -> Finding:
    quota, count = subject.snapshot.get("ResourceQuota", name, subject.namespace), max(1, to_create(subject, template))
    over = shortfalls(subject, template, quota, count) if quota else []
    first = over[0]["resource"] if over else ""
    side, _, resource = SHORT_NAMES.get(first, first).partition(".")
    container = str(dig(subject.template.spec, "containers", 0, "name"))
    source = subject.keys.at(subject.keys.request(container, resource, [side])) if resource else None
    phrase = say(
        "creation.quota",
        quota=name,
        namespace=subject.namespace,
        over=over,
        said=said,
        count=count,
        workload=subject.title,
    )
    return Finding("quota-exceeded", phrase, 2, source, fields=("resources",), shared=f"{subject.namespace}/{name}")
