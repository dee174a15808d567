"""One configured repo, and the commit or working tree of it that is current."""

import os
import time
from functools import partial
from pathlib import Path

from bot.config.repo import RepoConfig
from bot.errors import InputError
from bot.model.release import Commit, RepoState
from bot.sources.cache import Cache
from bot.sources.git import links, mirror
from bot.sources.git.command import Git
from bot.sources.git.origin import Origin
from bot.sources.git.tree import DiskTree, GitTree, Tree

STATUS_SECONDS = 5  # how long an answer about uncommitted changes is reused
_USUAL_BRANCHES = ("main", "master")


class Clone:
    def __init__(self, config: RepoConfig, cache_dir: Path, working_tree: bool) -> None:
        if not (config.path or config.url):
            raise InputError("the repo needs repo.path or repo.url")
        self.config, self._working_tree = config, working_tree
        self._mirror = mirror.Mirror(config.url, config.branch, cache_dir) if config.url and not config.path else None
        self._root = os.path.realpath(os.path.expanduser(config.path or "."))
        self._git = self._mirror.git if self._mirror else Git(self._root)
        self._last: tuple[tuple[str, str | None], Tree, Origin] | None = None
        self._differences: Cache[str] = Cache(2)
        self._places: Cache[tuple[str, str]] = Cache(1)
        self._commits: Cache[Origin] = Cache(64)
        self._bases: Cache[bool] = Cache(64)
        self._revisions: dict[str, str | None] = {}  # those that deployers are pinned to, and their commits
        self.moves = 0  # how often one of them has changed

    def refresh(self) -> None:
        """Fetches, when the repo is a URL. A failure is not raised: it shows in the origin's state."""
        if self._mirror:
            self._mirror.fetch()
        revisions = {revision: self._resolve(revision) for revision in list(self._revisions)}
        if any(self._revisions[revision] != sha for revision, sha in revisions.items()):
            self._revisions |= revisions
            self.moves += 1

    def current(self) -> Origin:
        """The same object for as long as the files are the same."""
        sha = self._head()
        version, tree, origin = self._last or (None, None, None)
        same = version == (self._root, sha)
        if same and origin and isinstance(tree, GitTree):
            return origin
        if sha and not same and (self._mirror or not self._working_tree):
            near = tree if isinstance(tree, GitTree) and version and version[0] == self._root else None
            fresh = GitTree(self._git, sha, near)
            # A folder that its surrounding git repo does not track is a plain directory.
            if fresh.entries or not self._prefix():
                return self._keep(sha, fresh, self._tracked(sha, fresh))
        disk = DiskTree(self._root, tree if isinstance(tree, DiskTree) else None)
        if same and origin and tree and disk.entries == tree.entries:
            return self._keep(sha, disk, origin)
        if sha and self._git.ask("ls-tree", "--name-only", sha):
            return self._keep(sha, disk, self._tracked(sha, disk))
        return self._keep(sha, disk, Origin(disk, partial(self._state, self._git, None)))

    def at(self, sha: str) -> Origin:
        return self._commits.get(sha, lambda: self._tracked(sha, GitTree(self._git, sha)))

    def in_passing(self, sha: str, near: Origin) -> Origin:
        """As `at`, for a walk through many commits, none of which is kept."""
        tree = GitTree(self._git, sha, near.tree if isinstance(near.tree, GitTree) else None)
        return near.with_tree(tree, sha)

    def pinned(self, revision: str, current: Origin) -> Origin | None:
        """The repo at a deployer's revision: `current` when the deployer follows that, None when it is not here."""
        if revision in ("", "HEAD", current.branch) or (self._working_tree and revision in _USUAL_BRANCHES):
            return current
        if current.git and revision not in self._revisions:
            self._revisions[revision] = self._resolve(revision)
        sha = self._revisions.get(revision) if current.git else None
        if sha is None:
            return current if revision in _USUAL_BRANCHES else None
        return current if sha == current.sha or self._is_merged_into(revision, sha) else self.at(sha)

    def _is_merged_into(self, revision: str, sha: str) -> bool:
        """A change in the working tree is on its way to the branches that it builds on, and to no tag or commit."""

        def ask() -> bool:
            is_branch = any(self._git.resolve(f"refs/{kind}/{revision}") for kind in ("heads", "remotes/origin"))
            return is_branch and self._git.ask("merge-base", sha, "HEAD") == sha

        return self._working_tree and self._bases.get((revision, sha), ask)

    def _resolve(self, revision: str) -> str | None:
        if self._mirror:
            return self._mirror.fetch_revision(revision)
        return self._git.resolve(revision) or self._git.resolve(f"origin/{revision}")

    def _keep(self, sha: str | None, tree: Tree, origin: Origin) -> Origin:
        self._last = (self._root, sha), tree, origin
        return origin

    def _head(self) -> str | None:
        if self._mirror:
            if not self._mirror.tried:
                self._mirror.fetch()
            if sha := self._git.resolve(mirror.REF):
                return sha
            raise InputError(f"the repo could not be cloned: {self._mirror.problem}")
        # git-sync publishes each commit by moving a symlink.
        self._root = os.path.realpath(os.path.expanduser(self.config.path or "."))
        if not os.path.isdir(self._root):
            raise InputError("the repo is not a directory", self.config.path)
        self._git, root = Git(self._root), Path(self._root)
        if not (root / "HEAD").is_file() and not any(os.path.exists(f"{p}/.git") for p in (root, *root.parents)):
            return None
        branch = None if self._working_tree else self.config.branch
        sha = self._git.resolve(branch or "HEAD") or (self._git.resolve(f"origin/{branch}") if branch else None)
        if branch and not sha and self._git.ask("ls-tree", "--name-only", "HEAD"):
            raise InputError(f"the repo has no branch named {branch!r}: check repo.branch", self.config.path)
        return sha

    def _prefix(self) -> str:
        return self._git.ask("rev-parse", "--show-prefix") or ""

    def _tracked(self, sha: str, tree: Tree) -> Origin:
        config, git = self.config, self._git
        prefix, remote = self._places.get(self._root, lambda: (self._prefix(), config.url or _remote(git)))
        branch = config.branch or (self._mirror.default_branch() if self._mirror else git.current_branch())
        state = partial(self._state, git, git.commit(sha))
        return Origin(tree, state, git, sha, prefix, remote, config.web_url, branch)

    def _state(self, git: Git, commit: Commit | None) -> RepoState:
        if self._mirror:
            return RepoState(commit, self._mirror.stale_seconds, self._mirror.problem)
        if commit is None or self._working_tree:
            return RepoState(commit)
        key = commit.sha, time.monotonic() // STATUS_SECONDS
        return RepoState(commit, problem=self._differences.get(key, lambda: _difference(git, commit)))


def _remote(git: Git) -> str:
    return git.ask("config", "--get", "remote.origin.url") or ""


def is_here(config: RepoConfig) -> bool:
    """Whether the current folder is a checkout of this repo."""
    if config.path:
        return os.path.realpath(config.path) == os.path.realpath(".")
    remote = _remote(Git("."))
    return bool(remote and links.address(remote) == links.address(config.url or ""))


def _difference(git: Git, commit: Commit) -> str:
    try:
        # git status may run the filters that the repo's config names, so another user's repo is not asked.
        if os.stat(git.directory).st_uid != os.geteuid():
            return ""
        status = git.run("status", "--porcelain=v2", "--branch", "--ignore-submodules", "--", ".", timeout=2)
    except (InputError, OSError):
        return ""
    if commit.sha.encode() not in status.partition(b"\n")[0]:
        return "the working tree is at another commit than the one that was read"
    dirty = any(not line.startswith(b"#") for line in status.splitlines())
    return "the working tree has uncommitted changes, which were not read" if dirty else ""
