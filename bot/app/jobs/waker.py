"""Wakes the watches and recovery checks that a change may concern. While nothing changes, it reads no cluster.

The rows hold their own scope, so every replica that serves a cluster wakes them, whichever one checked them last.
"""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from bot.app.runtime import Runtime
from bot.cluster.changes import WHOLE_CLUSTER, Key
from bot.errors import InputError
from bot.store import watches
from bot.store.database import StoreError
from bot.store.records import Scope

TICK_SECONDS = 2  # a workload's own changes are gathered for this long, or for the watch interval if that is less
INDIRECT_INTERVALS = 3  # nodes and volumes change all the time on a large cluster, so they are gathered for longer
_CONTROLLERS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job")
_NAMED_AFTER_THEIR_OWNER = (*_CONTROLLERS, "Pod", "ControllerRevision")
_KEPT_OF_A_NAME = 40  # a generated name cuts a long owner's short


class Changed:
    """One cluster's changes since its rows were last woken."""

    def __init__(self) -> None:
        self.everything = False
        self.anywhere = False  # something has, and it is time to look at the cluster as a whole
        self.releases: set[str] = set()  # that a commit has touched
        self.in_namespace: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)

    def touch(self, scope: Scope) -> bool:
        if self.everything or scope.release in self.releases or (self.anywhere and not scope.workloads):
            return True
        return any(self._touch(namespace, *title.split("/", 1)) for namespace, title in scope.workloads)

    def _touch(self, namespace: str, kind: str, name: str = "") -> bool:
        stem = name[:_KEPT_OF_A_NAME] if kind in _CONTROLLERS else ""
        changes = self.in_namespace.get(namespace, ())
        return any(kind not in _NAMED_AFTER_THEIR_OWNER or name.startswith(stem) for kind, name in changes)


class Waker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._interval = runtime, runtime.config.slack.watch_interval_seconds
        self._subscriptions: dict[str, Callable[[], None]] = {}
        self._changed: defaultdict[str, Changed] = defaultdict(Changed)
        self._indirect: dict[str, bool] = {}  # the clusters that have changed at all, and whether outside namespaces
        self._polled = self._widened = time.monotonic()

    async def run(self) -> None:
        following = asyncio.create_task(self._follow_repo())
        try:
            while True:
                self._follow_clusters()
                await asyncio.sleep(min(self._interval, TICK_SECONDS))
                self._add_slower_changes()
                await self._wake()
        finally:
            following.cancel()
            for unsubscribe in self._subscriptions.values():
                unsubscribe()

    async def _follow_repo(self) -> None:
        engine, checkout = self._runtime.engine, None
        while engine.repo:
            with contextlib.suppress(InputError):  # a broken commit is usually followed by its mend
                checkout, touched = await engine.touched_since(checkout)
                for cluster, release in touched:
                    self._changed[cluster].releases.add(release)
            await asyncio.sleep(min(engine.repo.refresh_seconds, INDIRECT_INTERVALS * self._interval))

    def _follow_clusters(self) -> None:
        runtime = self._runtime
        for cluster in {*runtime.config.clusters, *runtime.engine.clusters.ages()} - self._subscriptions.keys():
            if runtime.serves(cluster):
                self._subscriptions[cluster] = runtime.engine.clusters.subscribe(cluster, partial(self._note, cluster))
                self._changed[cluster].everything = True

    def _note(self, cluster: str, keys: frozenset[Key]) -> None:
        changed = self._changed[cluster]
        changed.everything |= WHOLE_CLUSTER in keys
        self._indirect.setdefault(cluster, False)
        for kind, namespace, name in keys:
            if namespace and (kind, name) != ("Lease", "kube-scheduler"):
                changed.in_namespace[namespace].add((kind, name))
            else:
                self._indirect[cluster] = True

    def _add_slower_changes(self) -> None:
        now = time.monotonic()
        if now - self._polled >= self._interval:
            self._polled = now
            for cluster, age in self._runtime.engine.clusters.ages().items():
                if age is None and cluster in self._subscriptions:  # with no cache, nothing tells of a change
                    self._changed[cluster].everything = True
        if now - self._widened >= INDIRECT_INTERVALS * self._interval:
            self._widened = now
            for cluster, is_shared in self._indirect.items():
                self._changed[cluster].anywhere = True
                self._changed[cluster].everything |= is_shared
            self._indirect.clear()

    async def _wake(self) -> None:
        batch, self._changed = self._changed, defaultdict(Changed)
        if not batch:
            return
        try:
            await watches.wake(
                self._runtime.database, list(batch), lambda at, scope: batch[at].touch(scope), time.time()
            )
        except StoreError:
            for cluster in batch:
                self._changed[cluster].everything = True
        self._runtime.wake.set()
