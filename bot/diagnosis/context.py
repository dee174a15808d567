"""What a diagnosis works from. Nothing here changes: a variation is a `replace`."""

from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from bot.diagnosis.findings import Decision
from bot.inventory import workloads
from bot.inventory.kinds.base import Workload
from bot.inventory.pools import Pools
from bot.model import podspec, templates
from bot.model.diagnosis import say
from bot.model.fields import Field
from bot.model.node_index import NodeIndex, NodeSet
from bot.model.objects import Owner, Pod, Resource
from bot.model.question import Question
from bot.model.raw import KeyPath, Raw, walk
from bot.model.release import Location, Release
from bot.model.snapshot import Snapshot
from bot.model.source import Setting, Source
from bot.scheduler import claims
from bot.scheduler.filters import Filters
from bot.simulation import pods

GRACE_SECONDS = 60  # how long a pod or claim may wait for a controller before that is a symptom


class Scope(Struct, frozen=True, kw_only=True, dict=True):
    """One question's view of a cluster, and of the release if the repo has one."""

    question: Question
    snapshot: Snapshot  # empty when the cluster could not be read
    has_cluster: bool
    pools: Pools
    workloads: tuple[Workload, ...] = ()
    release: Release | None = None
    source: Source | None = None
    declared: tuple[Resource, ...] | None = None  # what the source renders; None when it cannot be rendered
    schedulers: Sequence[str] = ()  # further schedulerNames that are known to be served

    @property
    def name(self) -> str:
        return self.question.release or self.question.typed_release or ""

    @property
    def cluster(self) -> str:
        return self.question.cluster or ""

    @property
    def index(self) -> NodeIndex:
        return self.snapshot.index

    def age(self, moment: float | None) -> float:
        return max(0.0, self.snapshot.now - moment) if moment else 0.0

    def of(self, workload: Workload) -> "Context":
        return Context(**{name: getattr(self, name) for name in Scope.__struct_fields__}, workload=workload)

    @cached_property
    def declared_workloads(self) -> list[Workload]:
        return [workloads.workload(resource) for resource in self.declared or () if makes_pods(resource)]

    def _within_a_pod(self, field: Field) -> tuple[Workload, KeyPath] | None:
        workload = next((workload for workload in self.workloads if workload.holds(field)), None)
        inside = workload.field().path if workload else ()
        return (workload, field.path[len(inside) :]) if workload and field.path[: len(inside)] == inside else None

    def in_source(self, field: Field) -> Field:
        """The same field in the object that the repo has, which may be the CronJob or custom resource above it."""
        found = self._within_a_pod(field)
        if found is None or (declared := declared_as(found[0], self.declared)) is None:
            return field
        return Field(declared.kind, declared.name, field.namespace, place_in(declared, *found))

    def as_written(self, field: Field) -> Field:
        """The same field in the live object that people edit. An operator would undo a change to what it made."""
        workload, path = self._within_a_pod(field) or (None, ())
        maker, owner = (workload.maker, workload.resource.owner) if workload else (None, None)
        if maker:  # where its place is not known, the field goes by its name in a pod
            return Field(maker.owner.kind, maker.owner.name, field.namespace, maker.place_of(path) or path)
        if owner and owner.kind == "CronJob" and (parent := self.snapshot.get("CronJob", owner.name, field.namespace)):
            return Field(parent.kind, parent.name, field.namespace, (*templates.pod_path(parent), *path))
        return field

    def locate(self, field: Field, nearest: bool = False) -> Location | None:
        return self.source.locate(self.in_source(field), nearest) if self.source else None

    def setting(self, field: Field) -> Setting | None:
        return self.source.setting(self.in_source(field)) if self.source else None

    def ignored(self, field: Field) -> Setting | None:
        return self.source.ignored(self.in_source(field)) if self.source else None


class Context(Scope, frozen=True, kw_only=True):
    """The scope, with one of its workloads."""

    workload: Workload

    @property
    def title(self) -> str:
        return self.workload.title

    @property
    def namespace(self) -> str:
        return self.workload.namespace

    def field(self, *path: str | int) -> Field:
        return self.workload.field(*path)

    def fields_naming(self, name: object, *keys: str) -> list[Field]:
        """Where the template refers to something by this name, under one of these keys."""
        found = (path for path, value in walk(self.workload.spec) if value == name)
        return [self.field(*path) for path in found if templates.naming_key(path) in keys]

    def decided(self, key: str, /, **facts: object) -> Decision:
        return Decision(say(f"decisions.{key}", workload=self.title, **facts))

    @cached_property
    def model(self) -> Pod:
        """A pod of the present template, as admission would leave it."""
        return pods.model(self.workload, self.snapshot)

    @cached_property
    def filters(self) -> Filters:
        """For the first pod that has no node, or else for a new one."""
        return Filters(self.unscheduled[0] if self.unscheduled else self.model, self.snapshot)

    @cached_property
    def own_pool(self) -> NodeSet:
        spec = self.model.spec
        return self.index.selected(spec) & self.pools.admitting(spec.tolerations)

    @cached_property
    def claims(self) -> list[Resource]:
        used = dict.fromkeys(name for pod in self.workload.pods for name in pod.claims)
        return [claim for name in used if (claim := self.snapshot.get(claims.CLAIM, name, self.namespace))]

    @cached_property
    def unscheduled(self) -> list[Pod]:
        """The current revision's. An older one's count only while the controller has not begun to replace them."""
        workload = self.workload
        waiting = sorted(
            (pod for pod in workload.pending if not pod.node), key=lambda pod: pod.name != self.question.pod
        )
        is_rolling = workload.replica_sets and (workload.current or workload.resource.is_true("ReplicaFailure"))
        return [pod for pod in waiting if workload.is_current(pod)] or ([] if is_rolling else waiting)


def makes_pods(resource: Resource) -> bool:
    spec = templates.pod_spec(resource)
    return resource.kind in workloads.KINDS or bool(podspec.containers(spec) or spec.keys() & set(templates.PLACEMENT))


def declared_as(workload: Workload, declared: Sequence[Resource] | None) -> Resource | None:
    """The rendered object that holds a live workload's template: itself, or the object that owns it."""
    by_name = {Owner(resource.kind, resource.name): resource for resource in declared or ()}
    owners = (workload.template_holder, workload.resource.owner, workload.maker and workload.maker.owner)
    return next((by_name[owner] for owner in owners if owner in by_name), None)


def place_in(declared: Resource, workload: Workload, path: KeyPath) -> KeyPath:
    """Where a rendered object has a field of the workload's pods."""
    maker, plain = workload.maker, templates.pod_path(declared)
    is_elsewhere = maker and maker.owner.kind == declared.kind and maker.pods_at != plain
    return (maker and is_elsewhere and maker.place_of(path)) or (*plain, *path)


def pod_spec_in(declared: Resource, workload: Workload) -> Raw:
    """What a rendered object says of the workload's pods."""
    placed = {name: templates.value_at(declared, place_in(declared, workload, (name,))) for name in templates.PLACEMENT}
    return templates.pod_spec(declared) | {name: value for name, value in placed.items() if value is not None}
