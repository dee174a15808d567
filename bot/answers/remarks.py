"""What is amiss in a release that has nothing Pending."""

from collections.abc import Iterator, Sequence

from bot.diagnosis.context import Scope
from bot.diagnosis.delivery import deployers
from bot.diagnosis.diagnose import Examined
from bot.inventory import membership
from bot.model.diagnosis import Phrase, say


def of(scope: Scope, found: Sequence[Examined]) -> Iterator[Phrase]:
    for workload in scope.workloads:
        resource = workload.resource
        progressing = resource.condition("Progressing")
        if resource.status.get("abort") or (progressing and progressing.status == "False"):
            said = resource.status.get("message") or (progressing.message if progressing else "")
            yield say("remarks.aborted", workload=workload.title, said=said)
        holds_a_template = any(other.template_holder == workload.owner != other.owner for other in scope.workloads)
        if workload.desired == 0 and not holds_a_template:
            yield say("remarks.scaled_to_zero", workload=workload.title, daemon=workload.one_for_each_node)
    own = membership.release_names(scope.name, scope.cluster, scope.release)
    spaces = {one.context.namespace for one in found} | {(scope.release and scope.release.namespace) or "default"}
    for job in (job for space in sorted(spaces) for job in scope.snapshot.all("Job", space)):
        if (failed := job.condition("Failed")) and failed.true and membership.release_marks(job) & own:
            yield say("remarks.job_failed", workload=job.title, said=failed.message or failed.reason)
    if scope.name and (stuck := deployers.blocked(scope)):
        yield say("remarks.sync_blocked", deployer=stuck[0].title, said=stuck[1])
