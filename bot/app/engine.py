"""Answers questions: reads the repo and the cluster, and does the thinking off the event loop."""

import asyncio
import contextlib
import logging
from collections.abc import Collection, Mapping
from typing import Self

import msgspec
from msgspec.structs import replace

from bot.answers import inquiries, names
from bot.answers.investigation import Investigation, investigate
from bot.app.thinkers import Thinkers
from bot.cluster.sources import Clusters
from bot.config.schema import ClusterConfig, Config
from bot.errors import InputError, UnreachableError
from bot.escalation import owners
from bot.model.question import Catalogue, Inquiry, Question
from bot.model.release import RepoState
from bot.model.report import Detail, Report
from bot.model.snapshot import Snapshot
from bot.report.wording import Worded, wording
from bot.sources.checkout import Checkout
from bot.sources.repo import open_repos

log = logging.getLogger(__name__)


class Engine:
    """With `watch`, clusters are kept in caches (those in `only`, if given) and a remote repo is kept fresh."""

    def __init__(
        self, config: Config, *, watch: bool = False, only: Collection[str] | None = None, working_tree: bool = False
    ) -> None:
        self.config, self.watch, self.only = config, watch, only
        self.repo = open_repos(config, working_tree=working_tree, serving=watch)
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
        while self.repo:
            await asyncio.sleep(self.repo.refresh_seconds)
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
        return await asyncio.to_thread(checkout.owners, cluster, release) if checkout else ()

    async def owners(self, cluster: str, release: str | None) -> owners.Owners:
        if found := owners.configured(self.config, cluster):
            return found
        try:
            handles = await self.codeowners(cluster, release)
        except InputError:
            handles = ()  # a repo that cannot be read must not keep a page from the fallback
        return owners.from_codeowners(self.config, handles)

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
        return found if isinstance(found, Report) else await self._thinkers.run(found.answer)

    async def inquire(self, question: Question, inquiry: Inquiry) -> Detail:
        found = await self._investigate(question)
        if isinstance(found, Report):
            return Detail((self.words("inquiry.needs_subject", headline=Worded(found.headline.what)),))
        return await self._thinkers.run(lambda: inquiries.answer(found, inquiry))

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
        found = await self._thinkers.run(
            lambda: investigate(self.config, question, catalogue, checkout, snapshot, unreachable)
        )
        if isinstance(found, Report) or snapshot is None:
            return found
        return replace(found, snapshot=await self.clusters.source(cluster).with_events(snapshot, found.namespaces))
