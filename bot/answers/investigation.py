"""One question's evidence, read once: a commit of the repo and a snapshot of the cluster."""

from collections.abc import Sequence
from fnmatch import fnmatch
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from bot.answers import names
from bot.config.schema import ClusterConfig, Config
from bot.diagnosis import premerge, tree, validity, whole_cluster
from bot.diagnosis.case import Case
from bot.model.diagnosis import Diagnosis
from bot.model.question import Catalogue, Question
from bot.model.release import Location, Release
from bot.model.report import Reference, Report
from bot.model.snapshot import Snapshot
from bot.report.compose import Setting, compose
from bot.report.wording import wording
from bot.sources.checkout import Checkout


class Investigation(Struct, frozen=True):
    config: Config
    question: Question
    checkout: Checkout | None
    release: Release | None
    snapshot: Snapshot | None
    unreachable: str | None = None
    namespaces: tuple[str, ...] | None = None  # whose events matter; None for all

    def answer(self) -> Report:
        diagnose = whole_cluster.diagnose if self.question.question == "cluster" else tree.diagnose
        return self.report(diagnose(self.case()))

    def case(self) -> Case:
        render = partial(self.checkout.render, self.release) if self.checkout and self.release else None
        schedulers = self.config.clusters.get(self.question.cluster or "", ClusterConfig()).schedulers
        return Case(self.question, self.release, self.snapshot, render, schedulers)

    def report(self, diagnosis: Diagnosis, planned: bool = False) -> Report:
        checkout, release = self.checkout, self.release
        codes = list(dict.fromkeys(cause.finding.code for cause in diagnosis.causes))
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


def _release(checkout: Checkout, cluster: str, name: str, snapshot: Snapshot | None) -> Release:
    return validity.checked(checkout.release(cluster, name, kube_version=(snapshot and snapshot.version) or None))


def investigate(
    config: Config,
    question: Question,
    catalogue: Catalogue,
    checkout: Checkout | None,
    snapshot: Snapshot | None,
    unreachable: str | None,
) -> Investigation | Report:
    """The answer names no cluster that `catalogue` lacks."""
    release = (
        _release(checkout, question.cluster or "", question.release, snapshot)
        if checkout and question.release
        else None
    )
    if release:
        release = replace(release, twins=tuple(twin for twin in release.twins if twin.cluster in catalogue.releases))
    found = Investigation(config, question, checkout, release, snapshot, unreachable)
    if question.question == "cluster":
        return found
    live = found.case().workloads
    if release is None:
        if labelled := names.by_labels(question, catalogue, live):
            return investigate(config, labelled, catalogue, checkout, snapshot, unreachable)
        if not (question.cluster_only and (live or snapshot is None)):
            return names.not_found(wording(config.report.templates), question, catalogue, live, checkout is not None)
    declared = question.namespace or (release.namespace if release else None)
    return replace(found, namespaces=tuple(sorted({w.namespace for w in live} or {declared or "default"})))


def check(
    config: Config, checkout: Checkout, cluster: str, name: str, snapshot: Snapshot | None, unreachable: str | None
) -> Report:
    """Before a merge: would the release, as this checkout has it, schedule?"""
    release = _release(checkout, cluster, name, snapshot)
    found = Investigation(config, Question("pending", name, cluster), checkout, release, snapshot, unreachable)
    return found.report(premerge.diagnose(found.case()), planned=True)
