"""The whole diagnosis of one release: each workload's walk, joined into one answer."""

from collections.abc import Iterable, Sequence

from bot.diagnosis import absent, caveats, checks, planned, pool_table, remarks, repo_only, steps, walk
from bot.diagnosis.case import Case, Subject
from bot.diagnosis.walk import Outcome
from bot.model.diagnosis import Cause, Diagnosis, Finding, Phrase, Step, say
from bot.model.objects import Event, Resource
from bot.model.report import State
from bot.model.snapshot import NodeInfo

WORST: tuple[State, ...] = ("pending", "pvc_pending", "not_created", "wrong_node", "unknown", "healthy")
MOST_WORKLOADS = 40


def diagnose(case: Case) -> Diagnosis:
    return assemble(case, outcomes(case), "healthy" if case.live else "unknown")


def outcomes(case: Case) -> list[Outcome]:
    if not case.live:
        return [
            absent.unseen(subject, "unknown", repo_only.findings(subject))
            for subject in planned.subjects(case)
            if case.release
        ]
    troubled = sorted(
        case.workloads, key=lambda workload: (not workload.pending, len(workload.pods) >= workload.desired)
    )
    found = [walk.walk(Subject(case, workload)) for workload in troubled[:MOST_WORKLOADS]]
    found += absent.without_pods(case, found)
    return sorted(found, key=lambda outcome: WORST.index(outcome.state.state))


def _distinct(phrases: Iterable[Phrase]) -> tuple[Phrase, ...]:
    found: list[Phrase] = []
    for phrase in phrases:  # their facts cannot be hashed
        if phrase not in found:
            found.append(phrase)
    return tuple(found)


def assemble(case: Case, found: Sequence[Outcome], otherwise: State = "healthy") -> Diagnosis:
    state = found[0].state.state if found else otherwise
    causes: list[Cause] = []
    every: list[Step] = []
    for outcome in found:
        # A name in the values that several workloads share is one fault.
        known = [(cause.finding.phrase, cause.finding.source) for cause in causes if not outcome.subject.workload.pods]
        fresh = [finding for finding in outcome.findings if (finding.phrase, finding.source) not in known]
        name = None if outcome.subject.workload.kind == "Values" else outcome.state.name
        causes += [Cause(finding, name, outcome.state.affected) for finding in fresh if finding.code]
        every += steps.for_subject(outcome.subject, fresh)
    if not case.live and not every:
        advice = say("repo_only.needs_operator", cluster=case.cluster, examined=case.release is not None)
        every = [Step(2, (Finding("", advice),))]
    examined = [(outcome.subject, outcome.findings) for outcome in found]
    if not examined and case.release:
        examined = [(subject, []) for subject in planned.subjects(case)]
    judged = next((outcome for outcome in found if outcome.verdicts), None)
    notes = [*(note for outcome in found for note in outcome.subject.notes), *caveats.limits(case)]
    if every and (not causes or any(step.layer == 3 for step in every)):
        notes += caveats.context(case)
    if case.name and len(case.workloads) > MOST_WORKLOADS:
        notes.append(say("notes.many_workloads", shown=MOST_WORKLOADS, count=len(case.workloads)))
    return Diagnosis(
        state=state,
        workloads=tuple(o.state for o in found if case.live and o.subject.workload.kind != "Values"),
        causes=tuple(causes),
        steps=tuple(steps.joined(sorted(every, key=steps.urgency))),
        checks=checks.six(examined) if case.release else (),
        decisions=tuple(decision for outcome in found[:5] for decision in outcome.subject.decisions),
        pools=pool_table.table(case.pools, judged.verdicts, judged.subject.nodes) if judged else (),
        events=tuple(events(found)),
        nodes=tuple(nodes(case, found)),
        values=tuple(checks.scheduling_block(examined[0][0])) if examined else (),
        notes=_distinct(notes),
        remarks=tuple(remarks.of(case, found)) if state == "healthy" else (),
    )


def events(found: Sequence[Outcome]) -> list[Event]:
    """Warnings first, then the newest; one of each message."""
    seen: dict[tuple[str, str], Event] = {}
    for outcome in found[:5]:
        workload, snapshot = outcome.subject.workload, outcome.subject.snapshot
        owners: list[Resource] = [workload.resource, *workload.replica_sets[:1], *outcome.subject.claims[:5]]
        about = [snapshot.events_of(pod) for pod in (workload.pending or workload.pods)[:10]]
        for event in (event for listed in about + [snapshot.events_of(owner) for owner in owners] for event in listed):
            seen.setdefault((event.reason, event.message), event)
    return sorted(seen.values(), key=lambda event: (not event.warning, -event.at))


def nodes(case: Case, found: Sequence[Outcome], most: int = 40) -> list[tuple[NodeInfo, str]]:
    """Where the pods are and the intended pool first, and within those the unwell."""
    infos = case.snapshot.nodes
    used = {pod.node for outcome in found[:1] for pod in outcome.subject.workload.pods}
    intended = {name for outcome in found[:1] for name in outcome.subject.nodes}
    order = sorted(
        infos, key=lambda n: (n not in used, n not in intended, not (infos[n].node.is_down or infos[n].node.cordoned))
    )
    return [(infos[name], case.pools.name_of(infos[name].node)) for name in order[:most]]
