"""The checks of `whypending doctor` that do not involve Slack."""

import asyncio
import re
import shutil
import subprocess
import uuid
from difflib import get_close_matches
from typing import Literal

import aiohttp
from msgspec import Struct

from bot import redact
from bot.app.engine import Engine
from bot.config.environment import Environment
from bot.config.repo import RepoConfig
from bot.config.schema import Config
from bot.errors import InputError, UnreachableError
from bot.escalation.pagerduty import PagerDuty, PagerDutyError
from bot.model.question import Catalogue
from bot.questions.clusters import Clusters
from bot.report.blocks import Blocks
from bot.report.templates import check_syntax
from bot.store import database


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str = ""


def templates(config: Config) -> Check:
    try:
        if config.report.templates:
            check_syntax(config.report.templates)
        Blocks(config.report.templates).prepare()
    except InputError as error:
        return Check("templates", "fail", str(error), "Mend that line, or remove the file to use the bundled one.")
    return Check("templates", "ok", config.report.templates or "the bundled ones")


def programs(config: Config) -> list[Check]:
    repos = config.every_repo or [RepoConfig()]
    helms, kustomizes = sorted({repo.helm for repo in repos}), sorted({repo.kustomize for repo in repos})
    checks = [_program("helm", helm, "--short", "fixes are checked without rendering the chart") for helm in helms]
    return checks + [_program("kustomize", path, "", "a kustomization cannot be rendered") for path in kustomizes]


def _program(name: str, command: str, flag: str, loss: str) -> Check:
    remedy = f"Install {name} or set repo.{name}. Without it, {loss}."
    program = shutil.which(command)
    if not program:
        return Check(name, "warn", f"{command} was not found", remedy)
    try:
        arguments = [program, "version", *flag.split()]
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        return Check(name, "fail", f"{program} does not run: {error}", remedy)
    if not re.search(r"\d\.\d|\(devel\)", done.stdout):
        return Check(name, "fail", f"{program} prints no version of {name}", remedy)
    return Check(name, "ok", done.stdout.strip())


def store(env: Environment) -> Check:
    try:
        return Check("database", "ok", database.inspect(env.database_url))
    except InputError as error:
        return Check("database", "fail", error.cause, f"Correct {database.SETTING}, or start the database.")


async def repo(config: Config, engine: Engine, catalogue: Catalogue) -> Check:
    if not config.every_repo:
        return Check(
            "repo", "warn", "none is configured", "Set repo.path or repo.url to get fixes with a file and line."
        )
    state = await engine.repo_state()
    count = sum(map(len, catalogue.releases.values()))
    if state and state.problem:
        return Check("repo", "fail", state.problem, "Check repo.url, repo.branch and git's credentials.")
    if not count:
        remedy = "See `whypending releases`, and set repo.values if your layout is not one that is found."
        return Check("repo", "fail", "no release was found", remedy)
    return Check("repo", "ok", f"{count} releases" + (f" at {state.commit.sha[:7]}" if state and state.commit else ""))


def without_releases(config: Config, catalogue: Catalogue, served: list[str]) -> list[Check]:
    """A configured cluster that the repo does not know is most likely misspelt."""
    deployed = [name for name, releases in catalogue.releases.items() if releases]
    checks = []
    for name in served if deployed else ():
        is_hub = any(name == repo.argocd_cluster for repo in config.every_repo)
        if name in config.clusters and name not in deployed and not is_hub:
            nearest = get_close_matches(name, deployed, cutoff=0)
            remedy = f"Name the cluster as the repo does; the nearest there are {', '.join(nearest)}."
            checks.append(Check(f"clusters.{name}", "fail", "the repo has no release for this cluster", remedy))
    return checks


async def page_pagerduty(config: Config, routing_key: str) -> Check:
    """Triggers an alert of the lowest severity, and resolves it."""
    key, summary = f"test-{uuid.uuid4().hex}", "A test page from `whypending doctor`. Nothing is wrong."
    try:
        async with aiohttp.ClientSession() as session:
            pagerduty = PagerDuty(session, config.escalation.pagerduty_url, routing_key)
            await pagerduty.trigger(key, summary, "whypending doctor", {}, None, severity="info")
            await pagerduty.update(key, "resolve")
    except PagerDutyError as error:
        remedy = "Check PAGERDUTY_ROUTING_KEY, escalation.pagerduty_url and the network."
        return Check("test page to PagerDuty", "fail", str(error), remedy)
    return Check("test page to PagerDuty", "ok", "an alert was triggered and resolved")


def names(config: Config, env: Environment, catalogue: Catalogue) -> list[Check]:
    """Settings that name a cluster which does not exist."""
    clusters = Clusters(catalogue)
    defaults = {f"slack.channels.{id}.default_cluster": c.default_cluster for id, c in config.slack.channels.items()}
    wrong = [(key, name) for key, name in defaults.items() if name and len(clusters.resolve(name)) != 1]
    wrong += [("WHYPENDING_CLUSTERS", name) for name in env.clusters or () if name not in catalogue.releases]
    return [Check(key, "fail", f"{name} is not one cluster", "Use the cluster's folder name.") for key, name in wrong]


async def clusters(config: Config, engine: Engine, served: list[str]) -> list[Check]:
    async def probe(name: str) -> Check:
        title = f"cluster {name}"
        try:
            unread = await engine.probe(name)
        except (UnreachableError, InputError) as error:
            status: Literal["warn", "fail"] = "fail" if name in config.clusters or not config.clusters else "warn"
            remedy = f"Check clusters.{name} (context, kubeconfig or snapshot), the network, and deploy/rbac.yaml."
            return Check(title, status, redact.text(str(error)), remedy)
        if not unread:
            return Check(title, "ok", "every kind can be read")
        if name in config.clusters and config.clusters[name].snapshot:
            return Check(title, "ok", f"a snapshot, without {len(unread)} kinds")
        detail = "cannot read " + ", ".join(f"{kind} ({why})" for kind, why in unread.items())
        return Check(title, "fail", redact.text(detail), "Apply deploy/rbac.yaml there, bound to the bot's identity.")

    if shortage := engine.clusters.make_room(served):
        cause, _, remedy = shortage.partition("; ")
        return [Check("open files", "fail", cause, f"{remedy[0].upper()}{remedy[1:]}.")]
    return list(await asyncio.gather(*map(probe, served)))
