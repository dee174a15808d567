"""Everything that is Pending on a cluster, grouped by root cause, largest first."""

from collections import defaultdict

from msgspec.structs import replace

from bot.answers import caveats, commands, evidence, impact, release
from bot.diagnosis.capacity import room
from bot.diagnosis.context import Scope
from bot.diagnosis.diagnose import Examined, diagnose
from bot.inventory import workloads
from bot.inventory.kinds.base import Workload
from bot.model.diagnosis import Blame, Diagnosis, Finding, Step, WorkloadState, say
from bot.model.objects import Pod, Resource

MOST_WORKLOADS = 300


def _held_back(resource: Resource) -> bool:
    return resource.is_true("ReplicaFailure") or (resource.kind == "Job" and bool(resource.spec.get("suspend")))


def troubled(scope: Scope) -> list[Workload]:
    """The most Pending pods first."""
    snapshot, asked = scope.snapshot, scope.question.namespace
    held = {(e.namespace, e.kind, e.name) for e in snapshot.events if e.reason == "FailedCreate"}
    held |= {
        (r.namespace, r.kind, r.name) for kind in ("Deployment", "Job") for r in snapshot.all(kind) if _held_back(r)
    }
    spaces = {pod.namespace for pod in snapshot.pending} | {space for space, _, _ in held}

    def is_troubled(resource: Resource, pods: list[Pod]) -> bool:
        return (resource.namespace, resource.kind, resource.name) in held or any(pod.phase == "Pending" for pod in pods)

    found = [
        w
        for space in sorted(spaces & {asked} if asked else spaces)
        for w in workloads.in_namespace(snapshot, space, is_troubled)
    ]
    return sorted(found, key=lambda workload: -len(workload.pending))


def answer(scope: Scope) -> Diagnosis:
    if not scope.has_cluster:
        return release.Answer(scope, None).diagnosis
    every = troubled(scope)
    examined = (diagnose(scope.of(workload)) for workload in every[:MOST_WORKLOADS])
    found = [one for one in examined if one.state.state in ("pending", "pvc_pending", "not_created")]
    groups: dict[tuple[str, str], list[Examined]] = defaultdict(list)
    for one in found:
        for root in one.findings.found[:1]:
            groups[root.cause or root.phrase.key, root.shared or f"{one.state.namespace}/{one.state.name}"].append(one)
    ranked = sorted(
        groups.values(), key=lambda group: (not group[0].findings.found[0].cause, -sum(o.state.affected for o in group))
    )
    blamed = [_blame(group) for group in ranked]
    skipped = [
        WorkloadState(
            w.title, w.namespace, "pending", sum(pod.ready for pod in w.pods), w.desired, None, len(w.pending)
        )
        for w in every[MOST_WORKLOADS:]
    ]
    states = [one.state for one in found] + skipped
    notes = [
        *caveats.limits(scope),
        *([say("notes.many_workloads", shown=len(found), count=len(states))] if skipped else []),
    ]
    return Diagnosis(
        state=min((state.state for state in states), key=release.WORST.index, default="healthy"),
        workloads=tuple(states),
        causes=tuple(blame for blame in blamed if blame.finding.cause),
        steps=tuple(commands.added(Step(2, (_advice(blame),)), ranked[0][:1], None) for blame in blamed[:1]),
        decisions=ranked[0][0].findings.decisions if ranked else (),
        events=tuple(evidence.events([group[0] for group in ranked])),
        nodes=tuple(evidence.nodes(scope, [])),
        notes=tuple(notes),
        impact=impact.of_a_cluster(states),
    )


def _blame(group: list[Examined]) -> Blame:
    root, pods = room.together([one.findings.found[0] for one in group]), sum(one.state.affected for one in group)
    members = say("whole_cluster.members", pods=pods, workloads=[f"{o.state.namespace}/{o.state.name}" for o in group])
    return Blame(replace(root, evidence=(members,)), group[0].state.name, pods)


def _advice(blame: Blame) -> Finding:
    """A workload's own fault needs its files and a simulation, which only a question about that release gets."""
    if blame.finding.layer == 2 and (blame.finding.shared or not blame.finding.cause):
        return blame.finding
    return Finding(None, say("whole_cluster.ask_about", workload=(blame.workload or "").partition("/")[2]))
