"""`whypending serve`: puts the bot together, runs it, and stops it in order."""

import asyncio
import logging
import os
import socket
import sys
import uuid
from contextlib import AsyncExitStack

import aiohttp
from aiohttp import web
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from bot.app.conversation.chat import ChatRefusedError, ChatUnavailableError
from bot.app.conversation.intake import Intake
from bot.app.conversation.metrics import Metrics
from bot.app.conversation.outbox import Outbox
from bot.app.conversation.services import Services
from bot.app.conversation.worker import Worker
from bot.app.engine import Engine
from bot.cli import health, logs, stopping
from bot.config import environment
from bot.config.environment import Environment
from bot.config.schema import Config
from bot.errors import InputError
from bot.escalation.pagerduty import PagerDuty
from bot.report.blocks import Blocks
from bot.slack import http, listeners
from bot.slack.client import Identity, Slack
from bot.slack.socket_mode import SocketMode
from bot.sources import process
from bot.store.database import Database

log = logging.getLogger(__name__)
DEFAULT_PORT = 8080
MAX_BODY_BYTES = 1 << 20
DRAIN_SECONDS = 20
STOP_SECONDS = 27  # within Kubernetes' default grace period of 30


def run(config: Config) -> None:
    env = environment.read(os.environ)
    env.require_slack()
    for name in environment.SECRETS:  # git, helm and credential plugins must not inherit them
        os.environ.pop(name, None)
    logs.configure(env.log_level, [env.bot_token, env.app_token, env.signing_secret, env.pagerduty_key])
    # After each system call the event loop waits this long for the GIL while a diagnosis runs. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    asyncio.run(_serve(config, env))


async def _serve(config: Config, env: Environment) -> None:
    stop = asyncio.Event()
    async with AsyncExitStack() as stack:
        slack, services = await _assemble(config, env, stack)
        worker = Worker(services)
        app = listeners.build(await _identify(slack), env.signing_secret, Intake(services, worker).accept)
        connection = SocketMode(app, slack, env.app_token) if env.app_token else None

        async def is_receiving() -> bool:
            return not stop.is_set() and (connection is None or await connection.is_connected())

        working = asyncio.create_task(worker.run())
        stack.callback(process.end_all)
        stack.callback(working.cancel)
        stack.push_async_callback(worker.drain, DRAIN_SECONDS)
        tasks = [working, asyncio.create_task(stop.wait())]
        if connection:
            stack.push_async_callback(connection.close)
            tasks.append(asyncio.create_task(connection.run()))
            stack.callback(tasks[-1].cancel)
        for number in stopping.SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await _listen(env, health.routes(services, is_receiving) + ([] if connection else [http.route(app)]), stack)
        log.info("serving", extra={"fields": {"mode": "socket" if connection else "http", "replica": services.replica}})

        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        stopping.within(STOP_SECONDS)
        for task in done:
            task.result()
        log.info("stopping")


async def _assemble(config: Config, env: Environment, stack: AsyncExitStack) -> tuple[Slack, Services]:
    blocks, metrics = Blocks(config.report.templates), Metrics()
    blocks.prepare()
    database = Database(env.database_url)
    stack.callback(database.close)
    session = await stack.enter_async_context(aiohttp.ClientSession())
    slack = Slack(session, env.require_slack(), env.api_url, lambda method: metrics.slack_errors.labels(method).inc())
    engine = await stack.enter_async_context(Engine(config, watch=True, only=env.clusters))
    if env.clusters and (unknown := set(env.clusters) - set((await engine.catalogue()).releases)):
        raise InputError(f"neither the repo nor the config has {', '.join(sorted(unknown))}", "WHYPENDING_CLUSTERS")
    return slack, Services(
        config=config,
        engine=engine,
        database=database,
        chat=slack,
        outbox=Outbox(database, slack),
        blocks=blocks,
        metrics=metrics,
        replica=f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}",
        clusters=env.clusters,
        pagerduty=PagerDuty(session, config.escalation.pagerduty_url, env.pagerduty_key) if env.pagerduty_key else None,
    )


async def _identify(slack: Slack) -> Identity:
    try:
        retry = retry_if_exception_type(ChatUnavailableError)
        return await AsyncRetrying(retry=retry, stop=stop_after_attempt(3), reraise=True)(slack.identity)
    except ChatRefusedError as error:
        raise InputError(f"Slack answers {error}; copy the app's Bot User OAuth Token", "SLACK_BOT_TOKEN") from None
    except ChatUnavailableError as error:
        raise InputError(f"cannot reach Slack ({error}); check the network, HTTPS_PROXY and SLACK_API_URL") from None


async def _listen(env: Environment, routes: list[web.RouteDef], stack: AsyncExitStack) -> None:
    application = web.Application(client_max_size=MAX_BODY_BYTES)
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=3)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    port = DEFAULT_PORT if env.port is None else env.port
    try:
        await web.TCPSite(runner, env.host, port, backlog=1024).start()
    except OSError as error:
        cause = f"cannot listen on {env.host}:{port}: {error.strerror}"
        if env.port is not None or not env.app_token:
            raise InputError(cause, "WHYPENDING_PORT") from None
        log.warning("%s; going on without /healthz, /readyz and /metrics", cause)
