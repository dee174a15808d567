"""`whypending init`: a first config, from the kubeconfig and the repo that are at hand."""

import contextlib
import json
import os
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote

import click
import yaml  # type: ignore[import-untyped, unused-ignore]

from bot.cli.options import Flags
from bot.cluster.client import kubeconfig
from bot.config.repo import RepoConfig
from bot.config.schema import ClusterConfig, Config
from bot.errors import InputError, UnreachableError
from bot.paths import TEMPLATES
from bot.sources.repo import open_repos

MANIFEST = TEMPLATES.parent / "deploy" / "slack-manifest.yaml"
_HEAD = "# whypending's config. docs/configuration.md describes every key, and `whypending doctor` checks them.\n"
_NO_REPO = """
# With no repo, answers come from the cluster alone. With one, they name the file and line, and come with a diff.
# repo:
#   url: https://github.com/example/gitops.git
"""
_TAIL = """
escalation:
  wait_seconds: 600  # for an acknowledgement, before the next owner is pinged
  fallback: []  # Slack IDs to ping for a cluster that has no owners

# slack:
#   channels:
#     C0123456789: {listen: true}  # answer there without being mentioned
"""


def run(flags: Flags) -> None:
    path = flags.config_path
    exists = InputError("this file exists already, and `init` never overwrites; name another with --config", str(path))
    if os.path.lexists(path):
        raise exists
    repo, deployed = _find_repo(flags.repo)
    contexts = _find_contexts(flags)
    text = _HEAD + _repo_section(repo, path) + _cluster_section(contexts, deployed, flags) + _TAIL
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise exists from None
    except OSError as error:
        raise InputError(f"cannot write the config: {error.strerror}", str(path)) from None
    found = f"the repo {repo}" if repo else "no repo"
    click.echo(f"Wrote {path}. Found {found} and {len(contexts)} kubeconfig context{'s' * (len(contexts) != 1)}.\n")
    click.echo(f"1. Create the Slack app, and install it in your workspace:\n\n   {_app_link()}\n")
    click.echo("2. Set SLACK_BOT_TOKEN to its Bot User OAuth Token, and SLACK_APP_TOKEN to an app-level token")
    click.echo("   with connections:write.")
    click.echo(f"3. Name each cluster's owners in {path}.")
    click.echo("4. Run `whypending doctor`, then `whypending serve`.")


def _app_link() -> str:
    manifest = json.dumps(yaml.safe_load(MANIFEST.read_bytes()), separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(manifest, safe='')}"


def _find_repo(named: str | None) -> tuple[Path | None, list[str]]:
    """The repo, and the clusters that it deploys to. Unless one is named, it is the checkout that we are in."""
    here = Path.cwd()
    checkouts = (folder for folder in (here, *here.parents) if (folder / ".git").exists())
    root = Path(named).resolve() if named else next(checkouts, here)
    repo = open_repos(Config(repo=RepoConfig(path=str(root))))
    releases = repo.checkout().releases() if repo else {}
    deployed = sorted(cluster for cluster, names in releases.items() if names)
    return (root if named or deployed else None), deployed


def _find_contexts(flags: Flags) -> dict[str, ClusterConfig]:
    try:
        return kubeconfig.clusters_in(flags.kubeconfig, flags.context)
    except UnreachableError as error:
        if flags.context:
            raise
        click.echo(f"whypending: {error}", err=True)
        return {}


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _repo_section(repo: Path | None, config: Path) -> str:
    if not repo:
        return _NO_REPO
    relative = os.path.relpath(repo.resolve(), config.resolve().parent)
    path = repo if relative.startswith("..") else relative
    return f"\nrepo:\n  path: {_quoted(path)}  # or `url`, for a remote that the bot clones and keeps fresh\n"


def _cluster_section(contexts: dict[str, ClusterConfig], deployed: Collection[str], flags: Flags) -> str:
    """A cluster is in use when it has a context and, if the repo has releases, some of them."""

    def entry(name: str, context: str | None, why_not: str = "") -> str:
        lines = [f"{_quoted(name)}:", f"  context: {_quoted(context or 'CONTEXT')}"]
        lines += [f"  kubeconfig: {_quoted(os.path.abspath(flags.kubeconfig))}"] if flags.kubeconfig else []
        lines += ["  owners: []  # Slack user IDs (U...) and user group IDs (S...), pinged in this order"]
        return "".join(f"  # {line}\n" for line in (why_not, *lines)) if why_not else "".join(f"  {x}\n" for x in lines)

    spare = {cluster.context: name for name, cluster in contexts.items()}
    text = "\nclusters:\n"
    for name in deployed:
        context = None
        with contextlib.suppress(UnreachableError):
            context = kubeconfig.matching(name, [str(cluster.context) for cluster in contexts.values()], deployed)
        spare.pop(context, None)
        text += entry(name, context, "" if context else "No context is named for this cluster of the repo.")
    for context, name in spare.items():
        text += entry(name, context, "The repo has no release for this context." if deployed else "")
    return text if deployed or spare else text + entry("NAME", None, "No kubeconfig was found.")
