"""What is amiss in a release that has nothing Pending."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bot.diagnosis import membership, sync
from bot.diagnosis.case import Case
from bot.diagnosis.walk import Outcome
from bot.model.diagnosis import Phrase, say


def of(case: Case, found: Sequence[Outcome]) -> Iterator[Phrase]:
    for outcome in found:
        workload, name = outcome.subject.workload, outcome.state.name
        resource, unready = workload.resource, [pod for pod in workload.pods if not pod.ready]
        if unready and workload.kind != "Job":
            troubles = Counter(pod.trouble for pod in unready if pod.trouble)
            yield say(
                "remarks.unready", workload=name, count=len(unready), troubles=list(troubles), pod=unready[0].name
            )
        progressing = resource.condition("Progressing")
        if resource.status.get("abort") or (progressing and progressing.status == "False"):
            said = resource.status.get("message") or (progressing.message if progressing else "")
            yield say("remarks.aborted", workload=name, said=said)
        if workload.desired == 0:
            yield say("remarks.scaled_to_zero", workload=name, daemon=workload.kind == "DaemonSet")
    names = membership.release_names(case.name, case.cluster, case.release)
    spaces = {outcome.subject.namespace for outcome in found} | {(case.release and case.release.namespace) or "default"}
    for job in (job for space in sorted(spaces) for job in case.snapshot.all("Job", space)):
        if (failed := job.condition("Failed")) and failed.true and membership.release_marks(job) & names:
            yield say("remarks.job_failed", workload=job.title, said=failed.message or failed.reason)
    if case.name and (stuck := sync.blocked(case)):
        yield say("remarks.sync_blocked", deployer=stuck[0].title, said=stuck[1])
