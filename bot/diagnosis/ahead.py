"""Where the repo is ahead of the cluster, its version is judged too: a missing sync is a cause only if it helps."""

from functools import partial

from msgspec.structs import replace

from bot.diagnosis import drift, placement, sync
from bot.diagnosis.blueprint import Blueprint, blueprint
from bot.diagnosis.case import Subject
from bot.model import podspec
from bot.model.diagnosis import Finding, say
from bot.model.objects import Pod
from bot.scheduler import node_affinity


def touches(finding: Finding, fields: list[str]) -> bool:
    return any(field.partition("/")[0] in fields for field in finding.fields)


def weigh(subject: Subject, found: list[Finding], running: bool) -> tuple[list[Finding], list[Pod]]:
    """The findings that stand, and the `running` pods that the repo's selector would have elsewhere."""
    if subject.case.release is None or subject.case.release.unread:  # values from elsewhere would look like drift
        return found, []
    fields, wanted = drift.from_repo(subject)
    if (replicas := drift.fewer_replicas(subject)) is not None:
        fields = [*fields, "replicas"]
    subject.decide("sync", fields=fields, rendered=subject.drawn is not None)
    if not fields:
        return found, []
    subject.use(wanted)
    strays = _strays(subject, wanted) if running else []
    remaining = [finding for finding in found if not touches(finding, fields) and not strays]
    if subject.unscheduled:
        early = [finding for finding in remaining if finding.code.startswith(("schedul", "queue", "stale", "device"))]
        remaining = early + [finding for finding in _with_replicas(subject, replicas) if finding.code]
    elif running and (broken := _would_break(subject)):
        subject.notes.append(say("notes.sync_would_break", cause=broken.phrase))
        subject.use(subject.live_template)
        return found, []
    settled = [finding for finding in found if finding.code and finding.code not in {f.code for f in remaining}]
    if not settled and not strays:
        subject.notes.append(say("notes.drift", workload=subject.title, fields=fields))
        return remaining or found, []
    first = fields[0] if fields[0] != "resources" else f"resources/{podspec.containers(wanted.spec)[0].get('name')}"
    behind = _left_by_cron_job(subject, fields, wanted) or sync.finding(
        subject.case, subject.title, fields, subject.keys.beside(first), enough=not remaining
    )
    return [replace(behind, evidence=tuple(f.phrase for f in settled if f.layer != 3)), *remaining], strays


def _left_by_cron_job(subject: Subject, fields: list[str], wanted: Blueprint) -> Finding | None:
    """A Job keeps its template, so the sync may well have reached its CronJob."""
    owner = subject.workload.resource.owner
    parent = (
        subject.snapshot.get("CronJob", owner.name, subject.namespace) if owner and owner.kind == "CronJob" else None
    )
    if parent is None or set(fields) & set(drift.differences(blueprint(parent), wanted)):
        return None
    forbids = parent.spec.get("concurrencyPolicy") == "Forbid"
    facts = {"workload": subject.title, "namespace": subject.namespace, "parent": parent.name, "fields": fields}
    return Finding("stale-revision", say("rollout.old_job", forbids=forbids, **facts))


def _with_replicas(subject: Subject, replicas: int | None) -> list[Finding]:
    live = subject.workload
    if replicas is not None:
        subject.workload = replace(
            live, resource=replace(live.resource, spec=live.resource.spec | {"replicas": replicas})
        )
    try:
        return placement.of_unscheduled(subject)
    finally:
        subject.workload = live


def _would_break(subject: Subject) -> Finding | None:
    return next((f for f in placement.findings(subject, partial(placement.replacing, subject)) if f.code), None)


def _strays(subject: Subject, wanted: Blueprint) -> list[Pod]:
    spec, infos = podspec.pod_spec(wanted.spec), subject.snapshot.nodes
    return [
        pod for pod in subject.workload.placed if pod.node in infos and node_affinity.unmet(spec, infos[pod.node].node)
    ]
