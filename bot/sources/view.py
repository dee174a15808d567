"""The repos as one piece of work sees them: it may have edited some files, and it notes everything that it reads.

Knowing what was read lets a result outlive a commit or an edit that touches none of it.
"""

import os
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from bot.config.repo import RepoConfig
from bot.errors import InputError
from bot.model.release import Values
from bot.sources.cache import Cache
from bot.sources.git import globs, links
from bot.sources.git.clone import Clone
from bot.sources.git.origin import Origin
from bot.sources.git.tree import EditedTree, Tree, inside
from bot.sources.helm.archives import Archives
from bot.sources.helm.charts import Charts
from bot.sources.helm.gotemplate import GoTemplates
from bot.sources.helm.program import Helm
from bot.sources.helm.renderer import Renderer
from bot.sources.install import Where
from bot.sources.kustomize.program import Kustomize
from bot.sources.yaml.files import Files, Parsed
from bot.sources.yaml.scan import DEPLOYERS, NOTHING, Facts, Scan

T = TypeVar("T")
Read = tuple[str, Where, str]  # what was asked, of which repo, about which path
File = tuple[Where, str]
Edits = Mapping[File, bytes]


class Remembered(NamedTuple):
    argument: Any
    reads: dict[Read, Hashable]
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


class Workspace:
    """Each configured repo at one commit, and at the other revisions that deployers ask for."""

    def __init__(self, clones: Sequence[Clone], origins: Sequence[Origin], tools: Tools) -> None:
        self.clones, self.origins, self.tools = clones, origins, tools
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


class _State(NamedTuple):
    """What the views of one piece of work have in common."""

    workspace: Workspace
    edits: Edits
    trees: dict[Where, Tree]
    scans: dict[Where, Scan]
    remembered: dict[Hashable, Remembered]  # kept apart when files are edited


class View:
    def __init__(self, state: _State, where: Where, reads: dict[Read, Hashable]) -> None:
        self._state, self.where, self.reads = state, where, reads
        self.tools = state.workspace.tools

    @classmethod
    def of(cls, workspace: Workspace, edits: Edits | None = None) -> "View":
        return cls(_State(workspace, edits or {}, {}, {}, {} if edits else workspace.tools.remembered), Where(), {})

    def at(self, where: Where) -> "View":
        return self if where == self.where else View(self._state, where, self.reads)

    @property
    def tree(self) -> Tree:
        """Reading it directly notes nothing."""
        return self._tree(self.where)

    @property
    def config(self) -> RepoConfig:
        return self._state.workspace.clones[self.where.repo].config

    def from_root(self, *parts: str) -> str | None:
        """A deployer's path, which starts at the git root, as a path of the tree, which may be a folder of that."""
        path, prefix = inside(*parts), self._state.workspace.origins[self.where.repo].prefix
        return None if path is None else f"{path}/".removeprefix(prefix).removesuffix("/")

    def to_root(self, path: str) -> str:
        return (self._state.workspace.origins[self.where.repo].prefix + path).removesuffix("/")

    def repo_at(self, url: str, revision: str) -> "tuple[View | None, bool]":
        """The repo that a deployer names, if it may be one of ours, and whether that revision of it is here."""
        repo = self._ask("repo", url)
        if repo is None:
            return None, False
        pinned = self.at(Where(repo, revision))
        found = pinned._ask("revision", "")
        return (pinned if found not in (None, "") else self.at(Where(repo))), found is not None

    def exists(self, path: str) -> bool:
        return bool(self._ask("exists", path) == "file")

    def is_folder(self, path: str) -> bool:
        return bool(self._ask("exists", path) == "folder")

    def under(self, folder: str) -> list[str]:
        self._ask("names", folder)
        return self.tree.under(folder)

    def glob(self, pattern: str, folders: bool = False) -> list[str]:
        start = globs.fixed_start(pattern)
        files = self.under(start)
        return globs.select(pattern, self.tree.folders if folders else files)

    def uses_all_below(self, folder: str) -> None:
        self._ask("below", folder)

    def facts(self, path: str) -> Facts:
        found: Facts = self._ask("facts", path)
        return found

    def all_facts(self) -> Mapping[str, Facts]:
        found: Mapping[str, Facts] = self._ask("all facts", "")
        return found

    def kinds_below(self, folder: str) -> frozenset[str]:
        found: frozenset[str] = self._ask("kinds", folder)
        return found

    def declaring(self, name: str) -> tuple[str, ...]:
        found: tuple[str, ...] = self._ask("declaring", name)
        return found

    def read(self, path: str) -> bytes:
        self._ask("content", path)
        return self.tree.read(path)

    def read_many(self, paths: Iterable[str]) -> dict[str, bytes]:
        return self.tree.read_many(self._noted(paths))

    def values(self, path: str) -> Values:
        self._ask("content", path)
        return Files(self.tree, self.tools.parsed).values(path)

    def many_values(self, paths: Iterable[str]) -> dict[str, Values | InputError]:
        return Files(self.tree, self.tools.parsed).many_values(self._noted(paths))

    def manifests(self, paths: Iterable[str], strict: bool = False) -> list[Values]:
        """Leaves out a document that cannot be read, or with `strict` raises its fault."""
        found = Files(self.tree, self.tools.parsed).manifests(self._noted(paths))
        if strict and (error := next((item for item in found if isinstance(item, InputError)), None)):
            raise InputError(error.cause, error.file, error.line)
        return [item for item in found if isinstance(item, Values)]

    def faults(self, paths: Iterable[str]) -> list[InputError]:
        found = Files(self.tree, self.tools.parsed).manifests(self._noted(paths))
        return [item for item in found if isinstance(item, InputError)]

    def files_read(self) -> list[File]:
        found = [(where, path) for asked, where, path in self.reads if asked == "content"]
        for asked, where, folder in self.reads:
            found += [(where, path) for path in self._tree(where).under(folder)] if asked == "below" else []
        return [file for file in dict.fromkeys(found) if file[1] in self._tree(file[0]).files]

    def remember(self, key: Hashable, work: "Callable[[View], T]", argument: Any = None) -> T:
        """The result of `work`, which runs again only if the argument, or something that it read, has changed."""
        key = self.where, key
        for memory in (self._state.remembered, self.tools.remembered):
            known = memory.get(key)
            if known and (known.argument is argument or known.argument == argument) and self._still_true(known.reads):
                break
        else:
            inner = View(self._state, self.where, {})
            try:
                known = self._state.remembered[key] = Remembered(argument, inner.reads, work(inner))
            except InputError:
                self.reads.update(inner.reads)
                raise
        self.reads.update(known.reads)
        result: T = known.result
        return result

    def may_pass(self) -> None:
        """Notes a failure that may not happen next time, such as a timeout, so that no result rests on it for long."""
        self._ask("minute", "")

    def _still_true(self, reads: dict[Read, Hashable]) -> bool:
        return all(self._answer(*read) == answer for read, answer in reads.items())

    def _noted(self, paths: Iterable[str]) -> list[str]:
        listed = list(paths)
        for path in listed:
            self._ask("content", path)
        return listed

    def _ask(self, asked: str, path: str) -> Any:
        answer = self.reads[asked, self.where, path] = self._answer(asked, self.where, path)
        return answer

    def _answer(self, asked: str, where: Where, path: str) -> Any:
        match asked:
            case "content":
                return self._tree(where).files.get(path)
            case "exists":
                tree = self._tree(where)
                return "file" if path in tree.files else "folder" if not path or path in tree.folders else None
            case "facts":
                return self._scan(where).facts.get(path, NOTHING)
            case "kinds":
                return self._scan(where).kinds_below(path)
            case "names":
                return self._tree(where).names_stamp(path)
            case "below":
                return self._tree(where).content_stamp(path)
            case "declaring":
                return self._scan(where).by_name.get(path, ())
            case "all facts":
                return self._scan(where).facts
            case "repo":
                return self._repo(where.repo, path)
            case "revision":  # None when it is not here, and "" when it is the one being read
                workspace = self._state.workspace
                origin = workspace.origin(where)
                return origin and ("" if origin is workspace.origins[where.repo] else origin.sha)
        return int(time.monotonic() // 60)

    def _repo(self, own: int, url: str) -> int | None:
        workspace, address = self._state.workspace, links.address(url)
        addresses = [links.address(origin.remote) for origin in workspace.origins]
        if address and address in addresses:
            return addresses.index(address)
        names = [
            os.path.basename(a or clone.config.path or "") for a, clone in zip(addresses, workspace.clones, strict=True)
        ]
        if (name := address.rpartition("/")[2]) and name in names:
            return names.index(name)
        return None if url and workspace.is_named(own) else own

    def _tree(self, where: Where) -> Tree:
        if (tree := self._state.trees.get(where)) is None:
            tree = self._state.workspace.tree(where)
            if edits := {path: content for (place, path), content in self._state.edits.items() if place == where}:
                tree = EditedTree(tree, edits)
            self._state.trees[where] = tree
        return tree

    def _scan(self, where: Where) -> Scan:
        if (scan := self._state.scans.get(where)) is None:
            scan = self._state.scans[where] = self._state.workspace.scan(where)
        return scan
