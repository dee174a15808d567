"""/healthz, /readyz and /metrics."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot.app.conversation.services import Services
from bot.store import database

PING_SECONDS = 2


def routes(services: Services, is_receiving: Callable[[], Awaitable[bool]]) -> list[web.RouteDef]:
    """No cluster counts towards readiness: the bot is needed most when one is down."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        try:
            await asyncio.wait_for(database.ping(services.database), PING_SECONDS)
        except (database.StoreError, TimeoutError):
            return web.Response(status=503, text="the database does not answer\n")
        if not await is_receiving():
            return web.Response(status=503, text="not connected to Slack\n")
        return web.Response(text="ok\n")

    async def metrics(_: web.Request) -> web.Response:
        for cluster, age in services.engine.cache_ages().items():
            services.metrics.cache_age.labels(cluster).set(-1 if age is None else age)
        body = generate_latest(services.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    return [web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", metrics)]
