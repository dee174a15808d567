"""The checks of `whypending doctor` that do not involve Slack."""

import asyncio
import re
import shutil
import subprocess
from typing import Literal

from msgspec import Struct

from bot import redact
from bot.app.engine import Engine
from bot.config.environment import Environment
from bot.config.schema import Config
from bot.errors import InputError, UnreachableError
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


def helm(config: Config) -> Check:
    remedy = "Install helm or set repo.helm. Without it, fixes are checked without rendering the chart."
    program = shutil.which(config.repo.helm if config.repo else "helm")
    if not program:
        return Check("helm", "warn", "not found", remedy)
    try:
        done = subprocess.run([program, "version", "--short"], capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        return Check("helm", "fail", f"{program} does not run: {error}", remedy)
    if not re.match(r"v?\d+\.\d", done.stdout):
        return Check("helm", "fail", f"{program} prints no version of helm", remedy)
    return Check("helm", "ok", done.stdout.strip())


def store(env: Environment) -> Check:
    try:
        return Check("database", "ok", database.inspect(env.database_url))
    except InputError as error:
        return Check("database", "fail", error.cause, f"Correct {database.SETTING}, or start the database.")


async def repo(config: Config, engine: Engine, catalogue: Catalogue) -> Check:
    if not config.repo:
        return Check(
            "repo", "warn", "none is configured", "Set repo.path or repo.url to get fixes with a file and line."
        )
    state = await engine.repo_state()
    count = sum(map(len, catalogue.releases.values()))
    if state and state.problem:
        return Check("repo", "fail", state.problem, "Check repo.url, repo.branch and git's credentials.")
    if not count:
        return Check("repo", "fail", f"no file matches {config.repo.values}", "Set repo.values to your repo's layout.")
    return Check("repo", "ok", f"{count} releases" + (f" at {state.commit.sha[:7]}" if state and state.commit else ""))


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

    return list(await asyncio.gather(*map(probe, served)))
