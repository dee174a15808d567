"""/healthz, /readyz and /metrics."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot.app.incidents.delivering import label
from bot.app.metrics import WAYS
from bot.app.runtime import Runtime
from bot.store import database, deliveries

DATABASE_SECONDS = 2


def routes(runtime: Runtime, slack_fault: Callable[[], Awaitable[str | None]]) -> list[web.RouteDef]:
    """No cluster and no repo counts towards readiness: the bot is needed most when one is down."""

    async def faults() -> dict[str, str | None]:
        return {"database": await _database_fault(runtime), "slack": await slack_fault()}

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        reasons = "".join(f"{reason}\n" for reason in (await faults()).values() if reason)
        return web.Response(status=503 if reasons else 200, text=reasons or "ok\n")

    async def metrics(_: web.Request) -> web.Response:
        shown = runtime.metrics
        for part, fault in (await faults()).items():
            shown.ready.labels(part).set(fault is None)
        for cluster, age in runtime.engine.clusters.ages().items():
            shown.cache_age.labels(cluster).set(-1 if age is None else age)
        shown.repo_unreadable.set(runtime.engine.repo_problem is not None)
        with contextlib.suppress(database.StoreError, TimeoutError):
            oldest, now = await asyncio.wait_for(deliveries.oldest(runtime.database), DATABASE_SECONDS), time.time()
            for way in WAYS:
                waits = [now - since for kind, since in oldest.items() if label(kind) == way]
                shown.delivery_wait.labels(way).set(max(waits, default=0))
        return web.Response(body=generate_latest(shown.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    return [web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", metrics)]


async def _database_fault(runtime: Runtime) -> str | None:
    try:
        await asyncio.wait_for(database.ping(runtime.database), DATABASE_SECONDS)
    except TimeoutError:
        return "the database does not answer"
    except database.StoreError as error:
        return f"the database cannot be written: {error}"
    return None
