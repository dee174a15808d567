"""Before a merge: would every replica of the repo's version schedule, once the running pods are replaced?"""

from msgspec.structs import replace

from bot.diagnosis import (
    autoscalers,
    creation,
    placement,
    planned,
    replicas,
    repo_only,
    scheduler_health,
    simulation,
    storage,
    tree,
    verify,
)
from bot.diagnosis.blueprint import Blueprint
from bot.diagnosis.case import Case, Subject
from bot.diagnosis.walk import Outcome
from bot.model.diagnosis import Diagnosis, Finding, WorkloadState, say
from bot.scheduler import claims

_ROOM = ("insufficient-resources", "too-many-pods", "pod-anti-affinity", "host-port")


def diagnose(case: Case) -> Diagnosis:
    """The causes are the faults. Whatever an autoscaler will settle, or is not known, is no fault."""
    found = []
    for subject in planned.subjects(case):
        findings = _on_cluster(subject) if case.live else repo_only.findings(subject)
        faulty, desired = any(finding.code for finding in findings), subject.workload.desired
        state = WorkloadState(subject.title, subject.namespace, "pending" if faulty else "healthy", 0, desired)
        found.append(Outcome(subject, state, findings))
    case.promised = []
    diagnosis = tree.assemble(case, sorted(found, key=lambda outcome: outcome.state.state == "healthy"))
    return diagnosis if any(outcome.findings for outcome in found) else replace(diagnosis, steps=())


def _on_cluster(subject: Subject) -> list[Finding]:
    subject.snapshot = subject.snapshot.changed(remove=subject.workload.leaving, add=subject.case.promised)

    def make(template: Blueprint) -> replicas.Replicas:
        return replicas.every(subject, template, subject.snapshot)

    wanted = make(subject.template)
    found = repo_only.names_in_values(subject, classes=False)
    if not wanted.pods:
        return found + placement.findings(subject, make)
    unused = [
        c
        for raw in subject.template.claims
        if (c := wanted.snapshot.get(claims.CLAIM, raw["metadata"]["name"], subject.namespace))
    ]
    stored = storage.findings(subject, wanted.pods, wanted.snapshot) or (
        [] if subject.drawn else storage.of_claims(subject, unused)
    )
    found += [finding for finding in stored if finding.code]
    pod = wanted.pods[0]
    found += creation.findings(subject, "") + scheduler_health.unserved(subject, pod.spec.scheduler)
    found += [scheduler_health.gated(subject, pod)] if pod.spec.gates else []
    found += placement.findings(subject, make, found)
    subject.case.promised += simulation.place(wanted.pods, wanted.snapshot, subject.nodes).placed
    grows = bool(subject.nodes) and autoscalers.can_grow(subject, wanted.pods[0], subject.nodes)
    soft = {"no-nodes", "scale-up-in-progress", *(_ROOM if grows else ())} if subject.snapshot.nodes else set()
    found = [replace(finding, code="") if finding.code in soft else finding for finding in found]
    subject.snapshot = subject.case.snapshot
    return found or ([] if grows else _next_rollout(subject))


def _next_rollout(subject: Subject) -> list[Finding]:
    """A warning only: the change may leave the pod template alone, and then nothing rolls."""
    live = next((w for w in subject.case.workloads if w.resource.title == subject.title), None)
    if live is None or verify.can_roll_out(Subject(subject.case, live), subject.template, subject.nodes):
        return []
    return [Finding("", say("rollout.would_deadlock", workload=subject.title), source=subject.keys.beside("strategy"))]
