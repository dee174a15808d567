"""What a release should have on the cluster and does not."""

from collections.abc import Sequence

from bot.diagnosis import membership, planned, storage, sync, workloads
from bot.diagnosis.case import Case, Subject
from bot.diagnosis.walk import Outcome
from bot.model.diagnosis import Finding, WorkloadState, say
from bot.model.report import State
from bot.scheduler import claims


def unseen(subject: Subject, state: State, findings: list[Finding], since: float | None = None) -> Outcome:
    desired = subject.workload.desired
    return Outcome(
        subject, WorkloadState(subject.title, subject.namespace, state, 0, desired, since, desired), findings
    )


def without_pods(case: Case, seen: Sequence[Outcome]) -> list[Outcome]:
    """Workloads that the repo has and the cluster lacks, and claims that no pod uses."""
    snapshot, stuck = case.snapshot, sync.blocked(case)
    wanted = planned.subjects(case) if case.release else []
    names = membership.release_names(case.name, case.cluster, case.release)
    spaces = {o.subject.namespace for o in seen} | {subject.namespace for subject in wanted}
    used = {claim.name for outcome in seen for claim in outcome.subject.claims}
    own = membership.claims_of_release(snapshot, spaces, names | {case.question.claim or ""})
    idle = [c for c in own if c.status.get("phase") in ("Pending", "Lost") and c.name not in used]
    live = {(o.subject.workload.kind, o.subject.workload.resource.name) for o in seen}
    absent = [
        s
        for s in wanted
        if s.workload.kind in workloads.CONTROLLERS[:3] and (s.workload.kind, s.workload.resource.name) not in live
    ]
    subject = next(iter(absent or [o.subject for o in seen] or wanted), None)
    if subject is None:
        return []
    found = storage.of_claims(subject, idle)
    waiting = [claim.name for claim in idle if claims.waits_for_consumer(claim, snapshot)]
    since = min((claim.created for claim in idle), default=None)
    jobs = snapshot.all("Job", subject.namespace) + snapshot.all("CronJob", subject.namespace)
    if (absent and stuck) or not (seen or any(membership.release_marks(job) & names for job in jobs)):
        if not all(map(snapshot.knows, ("Deployment", "StatefulSet"))) and not idle:
            return [unseen(subject, "unknown", [Finding("", say("sync.cannot_see", name=case.name))])]
        if stuck or absent or (case.release and case.release.deployer and not case.rendering and not found):
            found.append(sync.finding(case, subject.title if case.rendering else case.name, [], None, waiting))
        elif not found:
            found.append(
                Finding("", say("sync.nothing_live", name=case.name, namespace=subject.namespace, claims=waiting))
            )
        return [unseen(subject, "pvc_pending" if idle else "not_created", found, since)]
    if found:
        state = WorkloadState(idle[0].title, subject.namespace, "pvc_pending", 0, len(idle), since, len(idle))
        return [Outcome(subject, state, found)]
    if waiting:
        subject.notes.append(say("notes.claims_unused", claims=waiting))
    return []
