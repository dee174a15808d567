"""The flags that the commands share, and the Config that they add up to."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

import click
from msgspec import Struct
from msgspec.structs import replace

from bot.config.load import load
from bot.config.repo import RepoConfig
from bot.config.schema import ClusterConfig, Config
from bot.errors import InputError

DEFAULT_CONFIG = "whypending.yaml"


class Flags(Struct, frozen=True):
    config: str | None = None
    repo: str | None = None
    snapshot: str | None = None
    kubeconfig: str | None = None
    context: str | None = None
    format: str = "markdown"

    @property
    def names_a_cluster(self) -> bool:
        return bool(self.snapshot or self.kubeconfig or self.context)

    @property
    def config_path(self) -> Path:
        return Path(self._named_config or DEFAULT_CONFIG)

    @property
    def _named_config(self) -> str:
        return self.config or os.environ.get("WHYPENDING_CONFIG", "").strip()

    def load(self, required: bool = False) -> Config:
        needed = self._named_config or (required and not (self.repo or self.names_a_cluster))
        config = load(self.config_path) if needed or self.config_path.is_file() else Config()
        if self.repo:
            path = str(Path(self.repo).resolve())
            config = replace(config, repo=replace(config.repo or RepoConfig(), path=path, url=None, branch=None))
        return config

    def cluster(self, base: ClusterConfig | None = None) -> ClusterConfig:
        base = base or ClusterConfig()
        if not self.names_a_cluster:
            return base
        kubeconfig, context = self.kubeconfig or base.kubeconfig, self.context or base.context
        return replace(base, snapshot=self.snapshot, kubeconfig=kubeconfig, context=context, in_cluster=False)

    @property
    def _one_cluster(self) -> str | None:
        return Path(self.snapshot).name if self.snapshot else self.context

    def named(self, clusters: Collection[str]) -> list[str]:
        """A snapshot or a context is one cluster: those whose name it holds, but not as a part of a longer one."""
        held = [cluster for cluster in clusters if cluster in (self._one_cluster or "")]
        return [cluster for cluster in held if not any(cluster in other for other in held if other != cluster)]

    def meant(self, clusters: Collection[str]) -> list[str]:
        """Those of these clusters that the flags can stand for. Raises InputError when that cannot be told."""
        if len(clusters) < 2 or not self._one_cluster:
            return list(clusters)
        if len(named := self.named(clusters)) != 1:
            raise InputError(f"{self._one_cluster} is one cluster, but these releases are on {', '.join(clusters)}")
        return named

    def applied(self, config: Config, clusters: Iterable[str]) -> Config:
        """The config with these clusters read from where the flags say."""
        chosen = {name: self.cluster(config.clusters.get(name)) for name in clusters} if self.names_a_cluster else {}
        return replace(config, clusters=config.clusters | chosen)


def shared(*formats: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    options = [
        click.option("--config", metavar="FILE", help=f"Default: $WHYPENDING_CONFIG, else {DEFAULT_CONFIG}."),
        click.option("--repo", metavar="DIR", help="The GitOps repo: any directory, git or not."),
        click.option("--snapshot", metavar="FILE", help="A recorded cluster, in place of a live one."),
        click.option("--kubeconfig", metavar="FILE"),
        click.option("--context", metavar="NAME", help="Default: the one whose name is, or ends with, the cluster's."),
        click.option("--format", type=click.Choice(["markdown", "json", *formats]), default="markdown"),
    ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
