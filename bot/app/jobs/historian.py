"""Keeps each cluster's history: when its cache changes, it is compared with how it was."""

import asyncio
import contextlib
import time

from bot.answers.changed import noticing
from bot.app.runtime import Runtime
from bot.cluster.changes import WHOLE_CLUSTER, Key
from bot.errors import InputError
from bot.model.history import ClusterChange, History
from bot.store import changes
from bot.store.database import StoreError

PAUSE_SECONDS = 0.5  # between two comparisons of one cluster


async def run(runtime: Runtime) -> None:
    """A cluster is followed once its cache is warm, so that this does not make them all start at once."""
    followed: set[str] = set()
    async with asyncio.TaskGroup() as group:
        while True:
            ages = runtime.engine.clusters.ages()
            files = (name for name, own in runtime.config.clusters.items() if own.snapshot)
            for name in {*files, *(name for name, age in ages.items() if age is not None)} - followed:
                followed.add(name)
                if runtime.serves(name):
                    group.create_task(_follow(runtime, name))
            await asyncio.sleep(PAUSE_SECONDS)


async def _follow(runtime: Runtime, cluster: str) -> None:
    engine, changed = runtime.engine, asyncio.Event()

    def notice(keys: frozenset[Key]) -> None:
        if WHOLE_CLUSTER in keys or any(kind in noticing.KINDS for kind, _, _ in keys):
            changed.set()

    last, stored, unsaved = None, None, list[ClusterChange]()
    with contextlib.ExitStack() as stack:
        stack.callback(engine.clusters.subscribe(cluster, notice))
        while True:
            changed.clear()
            now, seen = await _look(runtime, cluster)
            unsaved += noticing.between(last, seen, now) if last and seen else ()
            last = seen or last
            with contextlib.suppress(StoreError):
                stored = stored or await changes.load(runtime.database, cluster, now) if seen else stored
            known = stored or History(now)
            history = changes.bounded(History(known.since, (*known.changes, *unsaved)), now)
            if last:
                engine.histories[cluster] = history
            del unsaved[: -changes.MOST_CHANGES]
            with contextlib.suppress(StoreError):
                if stored and unsaved:
                    await changes.add(runtime.database, cluster, unsaved, history.since)
                    stored, unsaved = history, []
            await asyncio.sleep(PAUSE_SECONDS if stored and not unsaved else 10 * PAUSE_SECONDS)
            if stored and not unsaved:
                await changed.wait()


async def _look(runtime: Runtime, cluster: str) -> tuple[float, noticing.Watched | None]:
    """The cluster's time, and its state if that is current."""
    if runtime.engine.clusters.ages().get(cluster, 0) == 0:
        with contextlib.suppress(InputError):
            snapshot, _ = await runtime.engine.read(cluster)
            if snapshot:
                return snapshot.now, noticing.watched(snapshot)
    return time.time(), None
