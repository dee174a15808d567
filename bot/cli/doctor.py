"""`whypending doctor`: every part that `serve` depends on, with the remedy for each fault."""

import asyncio
import os

import click
from msgspec.structs import replace

from bot import redact
from bot.app import checkup
from bot.app.checkup import Check
from bot.app.engine import Engine
from bot.cli import output
from bot.config import environment
from bot.config.environment import Environment
from bot.config.schema import Config
from bot.errors import InputError
from bot.slack import checkup as slack_checkup

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


def run(config: Config, as_json: bool, test_page: bool = False) -> int:
    with output.progress("Checking"):
        found = asyncio.run(_examine(config, environment.read(os.environ), test_page))
    checks = [replace(check, detail=redact.text(check.detail)) for check in found]
    healthy = all(check.status != "fail" for check in checks)
    if as_json:
        output.print_json({"ok": healthy, "checks": checks})
    else:
        for check in checks:
            status = click.style(f"{check.status:<4}", fg=_COLOURS[check.status])
            click.echo(f"{status}  {check.name}: {check.detail}", color=False if os.environ.get("NO_COLOR") else None)
            if check.remedy:
                click.echo(f"      {check.remedy}")
    return 0 if healthy else 1


async def _examine(config: Config, env: Environment, test_page: bool) -> list[Check]:
    checks = [checkup.templates(config), *checkup.programs(config), checkup.store(env)]
    try:
        more, owners = await _repo_and_clusters(config, env)
    except InputError as error:
        checks.append(Check("repo", "fail", str(error), "Check repo.path, or repo.url and git's credentials."))
        more, owners = await _repo_and_clusters(replace(config, repo=None, repos=()), env)
        more = [check for check in more if check.name.startswith("cluster ")]  # the rest would only follow from that
    owners |= dict.fromkeys(config.escalation.codeowners.values(), "escalation.codeowners")
    owners |= dict.fromkeys(config.escalation.fallback, "escalation.fallback")
    checks += more + await slack_checkup.run(config, env, owners)
    if test_page:
        checks += await _test_page(config, env, owners)
    return checks


async def _test_page(config: Config, env: Environment, owners: dict[str, str]) -> list[Check]:
    checks = await slack_checkup.send_test_page(config, env, owners) if env.bot_token else []
    if env.pagerduty_key:
        checks.append(await checkup.page_pagerduty(config, env.pagerduty_key))
    remedy = "Set SLACK_BOT_TOKEN and name an owner, or set PAGERDUTY_ROUTING_KEY."
    return checks or [Check("test page", "fail", "there is nobody to page", remedy)]


async def _repo_and_clusters(config: Config, env: Environment) -> tuple[list[Check], dict[str, str]]:
    """The checks, and each owner's Slack ID with a cluster that it owns."""
    async with Engine(config) as engine:
        catalogue = await engine.catalogue()
        served = sorted(name for name in catalogue.releases if not env.clusters or name in env.clusters)
        checks = [await checkup.repo(config, engine, catalogue), *checkup.names(config, env, catalogue)]
        checks += checkup.without_releases(config, catalogue, served)
        checks += await checkup.clusters(config, engine, served)
        owned = {cluster: (await engine.owners(cluster, None)).ids for cluster in served}
    if unowned := [cluster for cluster, ids in owned.items() if not ids]:
        remedy = "Set clusters.NAME.owners, escalation.codeowners or escalation.fallback."
        checks.append(Check("owners", "warn", f"nobody to ping for {', '.join(unowned)}", remedy))
    return checks, {id: cluster for cluster, ids in owned.items() for id in ids}
