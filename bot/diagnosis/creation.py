"""Pods that the API server refused to create: a quota, a LimitRange, Pod Security, a webhook, a missing object."""

import re

from msgspec.structs import replace

from bot.diagnosis import foreseen, names, quotas
from bot.diagnosis.case import Subject
from bot.diagnosis.foreseen import SHORT_NAMES
from bot.model import podspec
from bot.model.diagnosis import Edit, Finding, say
from bot.model.raw import mapping

_POD_SECURITY_KEYS = ("hostNetwork", "hostPID", "hostIPC", "privileged", "hostPort", "hostPath", "runAsUser")
_REFUSERS = {
    "scopes": "match these scopes",
    "pod_security": "violates PodSecurity",
    "webhook": "webhook|ValidatingAdmissionPolicy",
    "limit_range": r"(maximum|minimum) \S+ usage per|limit to request ratio",
}


def is_short(subject: Subject) -> bool:
    """Whether the controller has fewer pods than it wants, and is not just waiting for one to start."""
    workload = subject.workload
    if workload.resource.is_true("ReplicaFailure"):
        return True
    if workload.replica_sets:
        newest = workload.replica_sets[0]
        return sum(map(workload.is_current, workload.pods)) < (newest.spec.get("replicas") or 0)
    in_order = workload.kind == "StatefulSet" and workload.resource.spec.get("podManagementPolicy") != "Parallel"
    return len(workload.pods) < workload.desired and not (in_order and any(not pod.ready for pod in workload.pods))


def refusal(subject: Subject) -> str:
    """What the API server last said: from the controller's condition, which is cleared once it is solved."""
    workload, snapshot = subject.workload, subject.snapshot
    owners = [*workload.replica_sets[:1], workload.resource]
    for owner in owners:
        if (failure := owner.condition("ReplicaFailure")) and failure.true:
            return failure.message
    events = [e for e in snapshot.events_of(owners[0]) if e.reason in ("FailedCreate", "SuccessfulCreate")]
    latest = max(events, key=lambda event: (event.at, event.warning), default=None)
    return latest.message if latest and latest.reason == "FailedCreate" else ""


def findings(subject: Subject, said: str) -> list[Finding]:
    """`said` may be empty, as when the events have expired: the same checks are then made on the objects."""
    subject.decide("creation", said=said, have=len(subject.workload.pods), desired=subject.workload.desired)
    seen = bool(said)
    said = said or foreseen.refusal(subject, subject.template)
    said = re.sub(r"^.*?is forbidden: ", "", said.removeprefix("Error creating: "), count=1, flags=re.S)
    if match := re.search(r"exceeded quota: ([\w.-]+)", said):
        return [quotas.exceeded(subject, subject.template, match[1], said)]
    if match := re.search(r"failed quota: ([\w.-]+): must specify (.*)", said):
        wanted = re.findall(r"(?:limits|requests)\.[\w./-]+|\b(?:cpu|memory)\b", match[2])
        return [_unspecified(subject, match[1], wanted, said)]
    if not said or re.search(r"service ?account|PriorityClass with name|RuntimeClass", said, re.I):
        found = missing_objects(subject, said) + ([] if said else quotas.findings(subject, subject.template))
        if found or not said:
            return found
    return [_rejected(subject, said, seen)]


def _rejected(subject: Subject, said: str, seen: bool) -> Finding:
    kind = next((kind for kind, pattern in _REFUSERS.items() if re.search(pattern, said)), "other")
    keys = subject.keys
    path = None
    if kind == "pod_security":
        path = keys.holding(lambda p, v: bool(v) and p[-1] in _POD_SECURITY_KEYS and str(p[-1]) in said)
    elif kind == "scopes":
        path = keys.naming(subject.template.spec.get("priorityClassName"), "priority")
    elif kind == "limit_range" and (match := re.search(r"imum (\S+) usage per \w+ is \S+ but (limit|request)", said)):
        path = keys.holding(lambda p, _: p[-2:] == (f"{match[2]}s", match[1]))
    phrase = say(
        "creation.rejected", seen=seen, kind=kind, said=said, workload=subject.title, namespace=subject.namespace
    )
    fields = ("resources", "hostNetwork", "priorityClassName", "ports")
    return Finding("create-rejected", phrase, 2, keys.at(path), fields=fields, shared=kind)


def missing_objects(subject: Subject, said: str, after_sync: bool = False) -> list[Finding]:
    """`after_sync`: for the pods that a change would make, when what the chart renders is there too."""
    found = []
    for field, kind, space in (
        ("serviceAccountName", "ServiceAccount", subject.namespace),
        ("priorityClassName", "PriorityClass", ""),
        ("runtimeClassName", "RuntimeClass", ""),
    ):
        name = subject.template.spec.get(field)
        rendering = subject.case.rendering
        is_new = not subject.workload.resource.uid
        comes_with_it = is_new
        if rendering:
            comes_with_it = (is_new or after_sync) and any((r.kind, r.name) == (kind, name) for r in rendering.others)
        if name and name != "default" and not comes_with_it and subject.snapshot.lacks(kind, name, space):
            source = subject.keys.line_naming(name, "account", "class")
            meant = names.meant(name, (r.name for r in subject.snapshot.all(kind, space))) if source else None
            phrase = say("creation.missing", kind=kind, name=name, meant=meant, said=said, workload=subject.title)
            finding = Finding("create-rejected", phrase, 2, source, fields=(field,), shared=name)
            found.append(names.corrected(finding, name, meant))
    return found


def _unspecified(subject: Subject, quota: str, wanted: list[str], said: str) -> Finding:
    """A missing limit is set to the request, which reserves nothing more. With neither, no figure is offered."""
    wanted = list(dict.fromkeys(SHORT_NAMES.get(name, name) for name in wanted))
    edits, unknown = [], False
    for container in podspec.containers(subject.template.spec):
        given = mapping(container, "resources", "limits") | mapping(container, "resources", "requests")
        for side, _, resource in (name.partition(".") for name in wanted):
            if resource not in given:
                unknown = True
            elif side == "limits" and resource not in mapping(container, "resources", "limits"):
                edits.append(Edit(f"resources/{container.get('name')}", given[resource], (side, resource)))
    named = {name for group in re.findall(r"for: ([\w,-]+)", said) for name in group.split(",")}
    injected = not (edits or unknown) or any(not subject.template.container(name) for name in named - {""})
    fixable = bool(edits) and not unknown and not injected
    setting = [(".".join(map(str, edit.below)), edit.value) for edit in edits] if fixable else []
    phrase = say(
        "creation.unspecified",
        quota=quota,
        wanted=wanted,
        injected=injected,
        setting=setting,
        said=said,
        namespace=subject.namespace,
        workload=subject.title,
    )
    source = None if injected else subject.keys.beside(*(edit.field for edit in edits))
    advice = Finding("create-rejected", phrase, 2, source, fields=("resources",), shared=quota)
    return replace(advice, layer=1, edits=tuple(edits)) if fixable else advice
