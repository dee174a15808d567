"""The configured repo, and its current checkout. Safe to share between threads."""

import os
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

from bot.config.repo import RepoConfig
from bot.config.schema import Config
from bot.errors import InputError
from bot.model.release import Commit, RepoState
from bot.sources.cache import Cache
from bot.sources.checkout import Checkout, Tools
from bot.sources.discovery import layout
from bot.sources.git import mirror
from bot.sources.git.command import Git
from bot.sources.git.origin import Origin
from bot.sources.git.tree import DiskTree, GitTree, Tree

BUSY_SECONDS = 2
STATUS_SECONDS = 5  # how long an answer about uncommitted changes is reused


def open_repos(config: Config, *, working_tree: bool = False, serving: bool = False) -> "Repo | None":
    return Repo(config.repo, working_tree=working_tree) if config.repo else None


class Repo:
    def __init__(self, config: RepoConfig, *, working_tree: bool = False) -> None:
        if not (config.path or config.url):
            raise InputError("the repo needs repo.path or repo.url")
        layout.compile_pattern(config.values)
        cache_dir = _cache_dir(config)
        self._config, self._working_tree = config, working_tree
        self.refresh_seconds = config.refresh_seconds
        self._tools = Tools(config, cache_dir)
        self._mirror = mirror.Mirror(config.url, config.branch, cache_dir) if config.url and not config.path else None
        self._root = os.path.realpath(os.path.expanduser(config.path or "."))
        self._git = self._mirror.git if self._mirror else Git(self._root)
        self._lock = threading.Lock()
        self._current: tuple[tuple[str, str | None], Tree, Checkout] | None = None
        self._differences: Cache[str] = Cache(2)

    def refresh(self) -> None:
        """Fetches, when the repo is a URL. A failure is not raised: it shows in the checkout's state."""
        if self._mirror:
            self._mirror.fetch()

    def checkout(self) -> Checkout:
        """While another thread's git is slow, the last checkout serves. A report names the commit that it read."""
        last = self._current
        if not self._lock.acquire(timeout=BUSY_SECONDS if last else -1):
            assert last
            return last[2]
        try:
            return self._fresh_checkout()
        finally:
            self._lock.release()

    def _fresh_checkout(self) -> Checkout:
        sha = self._head()
        version, tree, checkout = self._current or (None, None, None)
        same = version == (self._root, sha)
        if same and checkout and isinstance(tree, GitTree):
            return checkout
        fresh = GitTree(self._git, sha) if sha and not same and (self._mirror or not self._working_tree) else None
        # A folder that its surrounding git repo does not track is a plain directory.
        if fresh and (fresh.entries or not self._prefix()):
            return self._open(sha, fresh, tracked=True)
        disk = DiskTree(self._root, tree if isinstance(tree, DiskTree) else None)
        if same and checkout and tree and disk.entries == tree.entries:
            self._current = (self._root, sha), disk, checkout
            return checkout
        return self._open(sha, disk, tracked=bool(sha and self._git.ask("ls-tree", "--name-only", sha)))

    def _head(self) -> str | None:
        if self._mirror:
            if not self._mirror.tried:
                self._mirror.fetch()
            if sha := self._git.resolve(mirror.REF):
                return sha
            raise InputError(f"the repo could not be cloned: {self._mirror.problem}")
        # git-sync publishes each commit by moving a symlink.
        self._root = os.path.realpath(os.path.expanduser(self._config.path or "."))
        if not os.path.isdir(self._root):
            raise InputError("the repo is not a directory", self._config.path)
        self._git, root = Git(self._root), Path(self._root)
        if not (root / "HEAD").is_file() and not any(os.path.exists(f"{p}/.git") for p in (root, *root.parents)):
            return None
        branch = None if self._working_tree else self._config.branch
        sha = self._git.resolve(branch or "HEAD") or (self._git.resolve(f"origin/{branch}") if branch else None)
        if branch and not sha and self._git.ask("ls-tree", "--name-only", "HEAD"):
            raise InputError(f"the repo has no branch named {branch!r}: check repo.branch", self._config.path)
        return sha

    def _prefix(self) -> str:
        return self._git.ask("rev-parse", "--show-prefix") or ""

    def _open(self, sha: str | None, tree: Tree, *, tracked: bool) -> Checkout:
        config, git = self._config, self._git
        if sha and tracked:
            remote = config.url or git.ask("config", "--get", "remote.origin.url") or ""
            origin = Origin(tree, git, sha, self._prefix(), remote, config.web_url)
            state = partial(self._state, git, git.commit(sha))
        else:
            origin, state = Origin(tree, None, None, "", "", None), partial(self._state, git, None)
        checkout = Checkout(config, origin, self._tools, state)
        self._current = (self._root, sha), tree, checkout
        return checkout

    def _state(self, git: Git, commit: Commit | None) -> RepoState:
        if self._mirror:
            return RepoState(commit, self._mirror.stale_seconds, self._mirror.problem)
        if commit is None or self._working_tree:
            return RepoState(commit)
        key = commit.sha, time.monotonic() // STATUS_SECONDS
        return RepoState(commit, problem=self._differences.get(key, lambda: _difference(git, commit)))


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


def _cache_dir(config: RepoConfig) -> Path:
    if config.cache_dir:
        return Path(config.cache_dir).expanduser().absolute()
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if os.access(next(folder for folder in (base, *base.parents) if os.path.exists(folder)), os.W_OK):
        return base / "whypending"
    return Path(tempfile.mkdtemp(prefix="whypending-"))
