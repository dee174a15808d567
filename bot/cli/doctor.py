"""`whypending doctor`: every part that `serve` depends on, with the remedy for each fault."""

import asyncio
import os

import click
import msgspec

from bot.app import checkup
from bot.app.checkup import Check
from bot.app.conversation import paging
from bot.app.engine import Engine
from bot.config import environment
from bot.config.environment import Environment
from bot.config.schema import Config
from bot.errors import InputError
from bot.slack import checkup as slack_checkup

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


def run(config: Config, as_json: bool) -> int:
    checks = asyncio.run(_examine(config, environment.read(os.environ)))
    healthy = all(check.status != "fail" for check in checks)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode({"ok": healthy, "checks": checks})))
    else:
        for check in checks:
            click.echo(f"{click.style(f'{check.status:<4}', fg=_COLOURS[check.status])}  {check.name}: {check.detail}")
            if check.remedy:
                click.echo(f"      {check.remedy}")
    return 0 if healthy else 1


async def _examine(config: Config, env: Environment) -> list[Check]:
    checks = [checkup.templates(config), checkup.helm(config), checkup.store(env)]
    owners: dict[str, str] = {}
    try:
        async with Engine(config) as engine:
            catalogue = await engine.catalogue()
            served = sorted(name for name in catalogue.releases if not env.clusters or name in env.clusters)
            checks += [await checkup.repo(config, engine, catalogue), *checkup.names(config, env, catalogue)]
            checks += await checkup.clusters(config, engine, served)
            unowned = []
            for cluster in served:
                found = await paging.owners_of(config, engine, cluster, None)
                owners = dict.fromkeys(found.ids, cluster) | owners
                unowned += [] if found.ids else [cluster]
            if unowned:
                remedy = "Set clusters.NAME.owners, escalation.codeowners or escalation.fallback."
                checks.append(Check("owners", "warn", f"nobody to ping for {', '.join(unowned)}", remedy))
    except InputError as error:
        checks.append(Check("repo", "fail", str(error), "Check repo.path, or repo.url and git's credentials."))
    return checks + await slack_checkup.run(config, env, owners)
