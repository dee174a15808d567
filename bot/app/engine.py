"""Answers questions: reads the repo and the cluster, and does the thinking off the event loop."""

import asyncio
import contextlib
import logging
from collections.abc import Collection, Mapping
from typing import Self

import msgspec
from msgspec.structs import replace

from bot.app import inquiries, names
from bot.app.investigation import Investigation
from bot.app.thinkers import Thinkers
from bot.cluster.sources import Clusters
from bot.config.schema import ClusterConfig, Config
from bot.diagnosis import premerge, tree, validity, whole_cluster
from bot.diagnosis.workloads import Workload
from bot.errors import InputError, UnreachableError
from bot.gitops.checkout import Checkout
from bot.gitops.repo import Repo
from bot.model.question import Catalogue, Inquiry, Question
from bot.model.release import Release, RepoState
from bot.model.report import Detail, Report
from bot.model.snapshot import Snapshot
from bot.report.wording import Worded, wording

log = logging.getLogger(__name__)


def _release(checkout: Checkout, cluster: str, name: str, snapshot: Snapshot | None) -> Release:
    return validity.checked(checkout.release(cluster, name, kube_version=(snapshot and snapshot.version) or None))


class Engine:
    """With `watch`, clusters are kept in caches (those in `only`, if given) and a remote repo is kept fresh."""

    def __init__(
        self, config: Config, *, watch: bool = False, only: Collection[str] | None = None, working_tree: bool = False
    ) -> None:
        self.config, self.watch, self.only = config, watch, only
        self.repo = Repo(config.repo, working_tree=working_tree, expect_fixes=watch) if config.repo else None
        self.clusters = Clusters(config.clusters, watch=watch)
        self.words = wording(config.report.templates)
        self._thinkers = Thinkers()
        self._running: dict[bytes, asyncio.Task[Report]] = {}
        self._refresher: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        if self.repo:
            await asyncio.to_thread(self.repo.refresh)
        if self.watch:
            known = (await self.catalogue()).releases
            await self.clusters.warm([name for name in known if self.only is None or name in self.only])
            self._refresher = asyncio.create_task(self._keep_fresh())
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in filter(None, [self._refresher, *self._running.values()]):
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError, InputError):
                await task
        await self.clusters.close()
        self._thinkers.close()

    def read_from(self, clusters: dict[str, ClusterConfig]) -> None:
        """For a command that learns from the repo which clusters its flags mean. Call it before any is read."""
        self.config = replace(self.config, clusters=clusters)
        self.clusters.configs = clusters

    async def _keep_fresh(self) -> None:
        while self.repo and self.config.repo:
            await asyncio.sleep(self.config.repo.refresh_seconds)
            try:
                await asyncio.to_thread(self.repo.refresh)
            except InputError as error:
                log.warning("the repo could not be refreshed: %s", error)

    def _open(self) -> tuple[Checkout | None, Catalogue]:
        checkout = self.repo.checkout() if self.repo else None
        clusters = self.config.clusters
        releases = dict.fromkeys(clusters, ()) | dict(checkout.releases() if checkout else {})
        self.clusters.know(releases)
        return checkout, Catalogue(releases, {alias: name for name, c in clusters.items() for alias in c.aliases})

    async def checkout(self) -> Checkout | None:
        return (await asyncio.to_thread(self._open))[0]

    async def catalogue(self) -> Catalogue:
        return (await asyncio.to_thread(self._open))[1]

    async def repo_state(self) -> RepoState | None:
        checkout = await self.checkout()
        return await asyncio.to_thread(lambda: checkout.state) if checkout else None

    async def codeowners(self, cluster: str, release: str | None) -> tuple[str, ...]:
        checkout = await self.checkout()
        if checkout is None or self.config.repo is None:
            return ()
        path = self.config.repo.values.replace("{cluster}", cluster).replace("{release}", release or "-")
        return await asyncio.to_thread(checkout.codeowners, path)

    async def probe(self, cluster: str) -> Mapping[str, str]:
        return await self.clusters.source(cluster).probe()

    def cache_ages(self) -> Mapping[str, float | None]:
        return self.clusters.ages()

    async def answer(self, question: Question) -> Report:
        """Equal questions that are in flight together share one diagnosis."""
        key = msgspec.json.encode(question)
        if key not in self._running:
            self._running[key] = asyncio.create_task(self._answer(question))
            self._running[key].add_done_callback(lambda _: self._running.pop(key))
        return await asyncio.shield(self._running[key])

    async def _answer(self, question: Question) -> Report:
        found = await self._investigate(question)
        if isinstance(found, Report):
            return found
        diagnose = whole_cluster.diagnose if question.question == "cluster" else tree.diagnose
        return await self._thinkers.run(lambda: found.report(diagnose(found.case())))

    async def inquire(self, question: Question, inquiry: Inquiry) -> Detail:
        found = await self._investigate(question)
        if isinstance(found, Report):
            return Detail((self.words("inquiry.needs_subject", headline=Worded(found.headline.what)),))
        return await self._thinkers.run(lambda: inquiries.answer(found, inquiry))

    async def check(self, cluster: str, release: str, snapshot: Snapshot | None, unreachable: str | None) -> Report:
        checkout = await self.checkout()
        assert checkout is not None  # the release's name came from it

        def work() -> Report:
            read = _release(checkout, cluster, release, snapshot)
            found = Investigation(
                self.config, Question("pending", release, cluster), checkout, read, snapshot, unreachable
            )
            return found.report(premerge.diagnose(found.case()), planned=True)

        return await self._thinkers.run(work)

    async def read(self, cluster: str) -> tuple[Snapshot | None, str | None]:
        try:
            return await self.clusters.source(cluster).snapshot(), None
        except UnreachableError as error:
            return None, str(error)

    async def _investigate(self, question: Question) -> Investigation | Report:
        checkout, catalogue = await asyncio.to_thread(self._open)
        question = names.normalised(question, catalogue)
        if unclear := names.missing(self.words, question, catalogue):
            return unclear
        cluster = question.cluster or ""
        snapshot, unreachable = await self.read(cluster)

        def locate() -> tuple[Investigation, list[Workload]]:
            release = _release(checkout, cluster, question.release, snapshot) if checkout and question.release else None
            found = Investigation(self.config, question, checkout, release, snapshot, unreachable)
            return found, found.case().workloads if question.question != "cluster" else []

        found, live = await self._thinkers.run(locate)
        if question.question != "cluster" and found.release is None:
            if labelled := names.by_labels(question, catalogue, live):
                return await self._investigate(labelled)
            if not (question.cluster_only and (live or snapshot is None)):
                return names.not_found(self.words, question, catalogue, live, checkout is not None)
        if snapshot is None:
            return found
        declared = question.namespace or (found.release.namespace if found.release else None)
        spaces = {workload.namespace for workload in live} or {declared or "default"}
        wanted = None if question.question == "cluster" else sorted(spaces)
        return replace(found, snapshot=await self.clusters.source(cluster).with_events(snapshot, wanted))
