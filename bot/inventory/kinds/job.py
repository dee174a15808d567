"""A Job, and a CronJob, which stands for its next run."""

from collections.abc import Iterator

from bot.inventory.kinds.base import Action, Immutable, ManualStep, Workload, number
from bot.model.objects import Pod, Resource
from bot.model.raw import mapping
from bot.model.snapshot import Snapshot


class Job(Immutable, frozen=True):
    runs_to_completion = True

    @property
    def desired(self) -> int:
        spec = mapping(self.resource.spec, "jobTemplate", "spec") or self.resource.spec
        parallel = number(spec.get("parallelism"), 1)
        left = number(spec.get("completions"), parallel) - number(self.resource.status.get("succeeded"), 0)
        return max(0, min(parallel, left))

    def reconcile(self, snapshot: Snapshot, model: Pod) -> Iterator[Action]:
        if not self.resource.spec.get("suspend"):
            yield from Workload.reconcile(self, snapshot, model)


class CronJob(Job, frozen=True):
    def manual_steps(self, new: Resource) -> Iterator[ManualStep]:
        yield from ()
