"""What one diagnosis works from, and its view of one workload."""

from collections.abc import Callable, Sequence
from functools import cached_property

from bot.diagnosis import membership
from bot.diagnosis.blueprint import Blueprint, blueprint
from bot.diagnosis.keys import Keys
from bot.diagnosis.pools import Pools
from bot.diagnosis.workloads import Workload
from bot.model.diagnosis import Phrase, say
from bot.model.objects import Pod, Resource
from bot.model.question import Question
from bot.model.release import FileEdit, Release, Rendered, Rendering
from bot.model.snapshot import Snapshot

Renderer = Callable[[Sequence[FileEdit]], Rendering]
GRACE_SECONDS = 60  # how long a pod or claim may wait for a controller before that is a symptom


class Case:
    """`snapshot` is None when the cluster could not be read. `render` is handed in, so this folder does no I/O."""

    def __init__(
        self,
        question: Question,
        release: Release | None,
        snapshot: Snapshot | None,
        render: Renderer | None = None,
        schedulers: Sequence[str] = (),
    ) -> None:
        self.question, self.release, self.render, self.schedulers = question, release, render, schedulers
        self.live = snapshot is not None
        self.snapshot = snapshot or Snapshot(now=0)
        self.name = question.release or question.typed_release or ""
        self.cluster = question.cluster or ""
        self.rendering = release.rendering if release else None
        self.pools = Pools(self.snapshot, release)
        self.promised: list[Pod] = []  # where the fixes so far put their pods: the next must fit beside them

    @cached_property
    def workloads(self) -> list[Workload]:
        return membership.find(self.snapshot, self.name, self.question, self.release)

    def age(self, moment: float | None) -> float:
        return max(0.0, self.snapshot.now - moment) if moment else 0.0


def rendered_as(rendering: Rendering | None, resource: Resource) -> Rendered | None:
    """The rendered object behind a live one: itself, or the CronJob or operator's resource that owns it."""
    candidates = rendering.workloads if rendering else ()
    owner = resource.owner
    for wanted in ((resource.kind, resource.name), owner and (owner.kind, owner.name)):
        for rendered in candidates:
            if (rendered.manifest.kind, rendered.manifest.name) == wanted:
                return rendered
    return None


def rendered_blueprint(rendering: Rendering | None, resource: Resource) -> Blueprint | None:
    rendered = rendered_as(rendering, resource)
    if rendering is None or rendered is None:
        return None
    return blueprint(rendered.manifest, (r for r in rendering.others if r.kind == "PersistentVolumeClaim"))


class Subject:
    """One workload. `template` starts as the live one, and becomes the repo's once that is found to be ahead."""

    def __init__(self, case: Case, workload: Workload) -> None:
        self.case, self.workload, self.snapshot, self.pools = case, workload, case.snapshot, case.pools
        self.title, self.namespace = workload.resource.title, workload.namespace
        self.rendered = rendered_as(case.rendering, workload.resource)
        self.drawn = rendered_blueprint(case.rendering, workload.resource)
        used = dict.fromkeys(name for pod in workload.pods for name in pod.claims)
        found = (self.snapshot.get("PersistentVolumeClaim", name, self.namespace) for name in used)
        self.claims = list(filter(None, found))
        self.live_template = blueprint(workload.resource, () if workload.kind == "StatefulSet" else self.claims)
        self.use(self.live_template)
        self.decisions: list[Phrase] = []
        self.notes: list[Phrase] = []
        self.nodes: list[str] = []  # the intended pool's, once known
        self.doubt: Phrase | None = None  # why nothing may be called verified

    def use(self, template: Blueprint) -> None:
        self.template = template
        self.keys = Keys(self.case.release, self.rendered, template, self.workload.resource.name)

    def decide(self, key: str, /, **facts: object) -> None:
        decision = say(f"decisions.{key}", workload=self.title, **facts)
        if decision not in self.decisions:
            self.decisions.append(decision)

    @cached_property
    def unscheduled(self) -> list[Pod]:
        """The current revision's, if it has any: the controller removes older ones by itself."""
        pods = [pod for pod in self.workload.pending if not pod.node]
        pods.sort(key=lambda pod: pod.name != self.case.question.pod)
        return [pod for pod in pods if self.workload.is_current(pod)] or pods
