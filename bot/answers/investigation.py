"""One question's evidence, read once: a commit of the repo and a snapshot of the cluster."""

from collections.abc import Sequence
from fnmatch import fnmatch

from msgspec import Struct
from msgspec.structs import replace

from bot.answers import names, premerge, whole_cluster
from bot.answers.release import answer as about_a_release
from bot.config.schema import ClusterConfig, Config
from bot.diagnosis.context import Scope, makes_pods
from bot.inventory import membership
from bot.inventory.kinds.base import Workload
from bot.inventory.pools import Pools
from bot.inventory.siblings import Siblings
from bot.model.diagnosis import Diagnosis
from bot.model.objects import Resource
from bot.model.question import Catalogue, Question
from bot.model.release import Location, Release
from bot.model.report import Reference, Report
from bot.model.snapshot import Snapshot
from bot.report.compose import Setting, compose
from bot.report.wording import wording
from bot.scheduler import claims
from bot.sources.checkout import Checkout
from bot.sources.for_release import source_for
from bot.sources.helm_values import sketch, validity


class Investigation(Struct, frozen=True):
    config: Config
    question: Question
    checkout: Checkout | None
    release: Release | None
    snapshot: Snapshot | None
    unreachable: str | None = None
    workloads: tuple[Workload, ...] = ()
    declared: tuple[Resource, ...] | None = None
    namespaces: tuple[str, ...] | None = None  # whose events matter; None for all

    def scope(self) -> Scope:
        snapshot, release = self.snapshot or Snapshot(now=0), self.release
        source = None
        if self.checkout and release:
            live = [workload.resource for workload in self.workloads]
            live += [
                claim
                for workload in self.workloads
                for pod in workload.pending
                for claim in claims.claims_of(pod, snapshot)
            ]
            source = source_for(
                self.checkout, release, [*sketch.sketches(release), *live] if self.declared is None else live
            )
        return Scope(
            question=self.question,
            snapshot=snapshot,
            has_cluster=self.snapshot is not None,
            pools=Pools(snapshot, Siblings(release.siblings, release.name) if release else Siblings(())),
            workloads=self.workloads,
            release=release,
            source=source,
            declared=self.declared,
            schedulers=self.config.clusters.get(self.question.cluster or "", ClusterConfig()).schedulers,
        )

    def diagnosis(self) -> Diagnosis:
        return (whole_cluster.answer if self.question.question == "cluster" else about_a_release)(self.scope())

    def answer(self) -> Report:
        return self.report(self.diagnosis())

    def report(self, diagnosis: Diagnosis, planned: bool = False) -> Report:
        checkout, release = self.checkout, self.release
        codes = list(dict.fromkeys(str(blame.finding.cause) for blame in diagnosis.causes))
        configured = self._configured_references()
        own = self._runbook(codes[:3])
        first = self.config.report.references[:1]
        setting = Setting(
            self.question,
            self.snapshot,
            self.unreachable,
            self.question.namespace or ((release.namespace or "default") if release else None),
            Location(release.file, None, url=checkout.link(release.file)) if checkout and release else None,
            checkout.state if checkout and release else None,
            (*configured, *own),
            configured[0] if configured and first and configured[0].title == first[0].title else own[0],
            self._trace,
            planned,
        )
        return compose(wording(self.config.report.templates), diagnosis, setting)

    def _trace(self, source: Location) -> Location:
        known = self.checkout is not None and self.checkout.exists(source.file)
        return self.checkout.location(source.file, source.line) if self.checkout and known else source

    def _configured_references(self) -> list[Reference]:
        """A path is named only if the repo has that file."""
        found = []
        for wanted in self.config.report.references:
            if not fnmatch(self.question.release or "", wanted.releases):
                continue
            if wanted.path is None:
                found.append(Reference(wanted.title, None, wanted.url))
            elif self.checkout and self.checkout.exists(wanted.path):
                found.append(Reference(wanted.title, wanted.path, wanted.url or self.checkout.link(wanted.path)))
        return found

    def _runbook(self, codes: Sequence[str]) -> list[Reference]:
        words, url = wording(self.config.report.templates), self.config.report.runbook_url
        return [
            Reference(words("headline.runbook", code=code), None, url and (f"{url}#{code}" if code else url))
            for code in codes or [""]
        ]


_CLUSTER_WIDE = ("PriorityClass", "RuntimeClass", "StorageClass", "PersistentVolume", "Namespace")


def _open(
    config: Config, question: Question, checkout: Checkout | None, snapshot: Snapshot | None, unreachable: str | None
) -> Investigation:
    """Reads and renders the release, if the repo has it, and finds its workloads on the cluster."""
    release, declared = None, None
    if checkout and question.release:
        version = (snapshot and snapshot.version) or None
        release = validity.checked(checkout.release(question.cluster or "", question.release, kube_version=version))
        declared = source_for(checkout, release).render()
    makers = list(filter(makes_pods, declared or ()))
    live = membership.find(snapshot, question, release, makers) if snapshot and question.question != "cluster" else []
    home = live[0].namespace if live else question.namespace or (release and release.namespace) or "default"
    homed = (r if r.namespace or r.kind in _CLUSTER_WIDE else replace(r, namespace=home) for r in declared or ())
    return Investigation(
        config,
        question,
        checkout,
        release,
        snapshot,
        unreachable,
        tuple(live),
        None if declared is None else tuple(homed),
        None if question.question == "cluster" else tuple(sorted({workload.namespace for workload in live} or {home})),
    )


def investigate(
    config: Config,
    question: Question,
    catalogue: Catalogue,
    checkout: Checkout | None,
    snapshot: Snapshot | None,
    unreachable: str | None,
) -> Investigation | Report:
    """With no repo, the answer comes from the cluster alone. It names no cluster that `catalogue` lacks."""
    found = _open(config, question, checkout, snapshot, unreachable)
    if found.release:
        twins = tuple(twin for twin in found.release.twins if twin.cluster in catalogue.releases)
        return replace(found, release=replace(found.release, twins=twins))
    if question.question == "cluster":
        return found
    if labelled := names.by_labels(question, catalogue, found.workloads):
        return investigate(config, labelled, catalogue, checkout, snapshot, unreachable)
    if (question.cluster_only or checkout is None) and (found.workloads or snapshot is None):
        return found
    return names.not_found(wording(config.report.templates), question, catalogue, found.workloads, checkout is not None)


def check(
    config: Config, checkout: Checkout, cluster: str, name: str, snapshot: Snapshot | None, unreachable: str | None
) -> Report:
    """Before a merge: would the release, as this checkout has it, schedule?"""
    found = _open(config, Question("pending", name, cluster), checkout, snapshot, unreachable)
    return found.report(premerge.answer(found.scope()), planned=True)
