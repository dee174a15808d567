"""The configured repos at one moment, and what is kept from one such moment to the next."""

import copy
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bot.config.repo import RepoConfig
from bot.sources.cache import Cache
from bot.sources.git import links
from bot.sources.git.clone import Clone
from bot.sources.git.origin import Origin
from bot.sources.git.tree import Tree
from bot.sources.helm.archives import Archives
from bot.sources.helm.charts import Charts
from bot.sources.helm.gotemplate import GoTemplates
from bot.sources.helm.program import Helm
from bot.sources.helm.renderer import Renderer
from bot.sources.install import Where
from bot.sources.kustomize.program import Kustomize
from bot.sources.yaml.files import Parsed
from bot.sources.yaml.scan import DEPLOYERS, Scan

Read = tuple[str, Where, str]  # what was asked, of which repo, about which path
ABOUT_PATHS = ("content", "exists", "facts", "kinds", "names", "below")
HISTORY = 100  # workspaces; a result that is older has everything that it read looked at again
MAX_REMEMBERED = 300_000


class Remembered(NamedTuple):
    argument: Any
    reads: dict[Read, Any]
    others: tuple[Read, ...]  # those of the reads that are not about a path of the current commit
    workspace: int  # the number of one that answers them all so
    result: Any


class Tools:
    """What all checkouts share, so that a new commit redoes only what it changed."""

    def __init__(self, config: RepoConfig, cache_dir: Path) -> None:
        self.helm = Helm(config.helm, config.helm_timeout_seconds)
        self.kustomize = Kustomize(config.kustomize, config.helm_timeout_seconds)
        self.charts = Charts(Archives(self.helm, cache_dir, config.pull_charts))
        self.renderer = Renderer(self.helm)
        self.templates = GoTemplates(self.helm)
        self.parsed = Parsed()
        self.remembered: dict[Hashable, Remembered] = {}
        self.last_scans: dict[Where, Scan] = {}
        self.history: deque[tuple[int, list[tuple[Where, str]]]] = deque(maxlen=HISTORY)
        self._last_trees: list[Tree] = []

    def apart(self, workspace: "Workspace") -> "Tools":
        """A copy that knows what was known at this workspace. What it learns of old commits displaces nothing here."""
        other = copy.copy(self)
        other.remembered = {
            key: own for key, own in self.remembered.copy().items() if own.workspace <= workspace.number
        }
        other.last_scans = self.last_scans.copy()
        other.history = deque((own for own in self.history.copy() if own[0] < workspace.number), HISTORY)
        other.history += [own for own in self.history.copy() if own[0] == workspace.number] or [(workspace.number, [])]
        other._last_trees = [origin.tree for origin in workspace.origins]
        return other

    def number(self, trees: list[Tree]) -> int:
        """For a new workspace, which differs from the last in the files that this notes."""
        changed = [
            (Where(repo), path)
            for repo, (old, new) in enumerate(zip(self._last_trees, trees, strict=False))
            for path in new.differing_from(old)
        ]
        self._last_trees = trees
        self.history.append((self.history[-1][0] + 1 if self.history else 0, changed))
        if len(self.remembered) > MAX_REMEMBERED:
            self.remembered.clear()
        return self.history[-1][0]


class Workspace:
    """Each configured repo at one commit, and at the other revisions that deployers ask for."""

    def __init__(self, clones: Sequence[Clone], origins: Sequence[Origin], tools: Tools) -> None:
        self.clones, self.origins, self.tools = clones, origins, tools
        self.number = tools.number([origin.tree for origin in origins])
        self._suspects: dict[int, set[Read] | None] = {}
        self._scans: Cache[Scan] = Cache(256)
        self._named: Cache[bool] = Cache(len(origins))

    def origin(self, where: Where) -> Origin | None:
        current = self.origins[where.repo]
        return self.clones[where.repo].pinned(where.revision, current) if where.revision else current

    def tree(self, where: Where) -> Tree:
        origin = self.origin(where)
        return (origin or self.origins[where.repo]).tree

    def scan(self, where: Where) -> Scan:
        def make() -> Scan:
            last = self.tools.last_scans
            found = last[where] = Scan(self.tree(where), last.get(where) or last.get(Where(where.repo)))
            return found

        return self._scans.get(where, make)

    def is_named(self, repo: int) -> bool:
        """Whether the repo's own files name it by the address of its remote. A fork's or a mirror's do not."""

        def search() -> bool:
            scan, address = self.scan(Where(repo)), links.address(self.origins[repo].remote)
            kinds = DEPLOYERS | {"GitRepository"}
            files = [path for path, facts in scan.facts.items() if not kinds.isdisjoint(facts.kinds)][:200]
            path = address.partition("/")[2].encode()
            return bool(path) and any(path in content.lower() for content in scan.tree.read_many(files).values())

        return self._named.get(repo, search)

    def suspects(self, since: int) -> set[Read] | None:
        """The reads about a path that another workspace may answer otherwise. None when it is too old to tell."""
        if since not in self._suspects:
            first, last = sorted((since, self.number))
            steps = [paths for number, paths in list(self.tools.history) if first < number <= last]
            found = {read for paths in steps for where, path in paths for read in reads_about(where, path)}
            self._suspects[since] = found if len(steps) == last - first else None
        return self._suspects[since]


def reads_about(where: Where, path: str) -> Iterator[Read]:
    while True:
        yield from ((asked, where, path) for asked in ABOUT_PATHS)
        if not path:
            return
        path = path.rpartition("/")[0]
