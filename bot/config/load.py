"""whypending.yaml to a Config."""

import os
from pathlib import Path

from msgspec.structs import replace

from bot import text
from bot.config.repo import RepoConfig
from bot.config.schema import Config
from bot.errors import InputError

MAX_BYTES = 1 << 20


def load(path: Path) -> Config:
    """Paths in the result are absolute. Raises InputError, with the file and line, for anything unusable."""
    from bot.config.document import Document  # ruamel is slow to import, and most commands have no config

    document = Document(_text(path), str(path))
    config = document.read(Config)
    _check(config, document.lines, str(path))
    return _anchored(config, path.absolute().parent)


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except FileNotFoundError as error:
        raise InputError(
            f"cannot read the config: {error.strerror}; `whypending init` writes one", str(path)
        ) from error
    except OSError as error:
        raise InputError(f"cannot read the config: {error.strerror}", str(path)) from error
    if len(raw) > MAX_BYTES:
        raise InputError(f"the config is larger than {MAX_BYTES >> 20} MiB", str(path))
    return text.decode(raw, str(path)).replace("\u00a0", " ")  # as pasted from a chat or a wiki


def _check(config: Config, lines: dict[tuple[str, ...], int], file: str) -> None:
    """The rules that span several keys."""

    def fault(cause: str, *key: str) -> InputError:
        return InputError(f"{'.'.join(key)}: {cause}", file, lines.get(key))

    for key, repo in [("repo", config.repo), *(("repos", repo) for repo in config.repos)]:
        if repo and not repo.path and not repo.url:
            raise fault("needs `path` (a checkout) or `url` (to clone)", key)
        if repo and ("{cluster}" not in repo.values or "{release}" not in repo.values):
            raise fault("must hold both {cluster} and {release}", key, "values")
    taken = {name.lower(): name for name in config.clusters}
    for name, cluster in config.clusters.items():
        if cluster.in_cluster and (cluster.context or cluster.kubeconfig or cluster.snapshot):
            raise fault("cannot go with `context`, `kubeconfig` or `snapshot`", "clusters", name, "in_cluster")
        for alias in cluster.aliases:
            if taken.setdefault(alias.lower(), name) != name:
                raise fault(f"`{alias}` already means {taken[alias.lower()]}", "clusters", name, "aliases")


def _anchored(config: Config, folder: Path) -> Config:
    def absolute(value: str | None) -> str | None:
        return os.path.normpath(folder / os.path.expanduser(value)) if value else None

    def program(name: str) -> str | None:
        return absolute(name) if "/" in name else name

    def anchored(repo: RepoConfig) -> RepoConfig:
        url = absolute(repo.url) if repo.url and repo.url.startswith((".", "~")) else repo.url
        repo = replace(repo, helm=program(repo.helm), kustomize=program(repo.kustomize))
        return replace(repo, path=absolute(repo.path), url=url, cache_dir=absolute(repo.cache_dir))

    repo, repos = config.repo and anchored(config.repo), tuple(map(anchored, config.repos))
    clusters = {
        name: replace(cluster, snapshot=absolute(cluster.snapshot), kubeconfig=absolute(cluster.kubeconfig))
        for name, cluster in config.clusters.items()
    }
    report = replace(config.report, templates=absolute(config.report.templates))
    return replace(config, repo=repo, repos=repos, clusters=clusters, report=report)
