"""A bare copy of a remote repo's one branch, and of the revisions that deployers are pinned to, kept in the cache."""

import contextlib
import fcntl
import hashlib
import os
import re
import time
from pathlib import Path

from bot.errors import InputError
from bot.sources.git.command import Git

REF = "refs/whypending/head"
FIRST_FETCH_SECONDS = 300
FETCH_SECONDS = 30


class Mirror:
    def __init__(self, url: str, branch: str | None, cache_dir: Path) -> None:
        self._url, self._branch = url, branch
        identity = f"{re.sub('://.*@', '://', url)} {branch}"  # a rotated token keeps the copy
        self._folder = cache_dir / "repos" / hashlib.sha256(identity.encode()).hexdigest()[:32]
        self.git = Git(str(self._folder))
        self.tried = False
        self._default: str | None = None
        self.problem = ""

    @property
    def stale_seconds(self) -> float:
        try:
            return max(time.time() - (self._folder / "fetched").stat().st_mtime, 0.001) if self.problem else 0
        except OSError:
            return 0

    def fetch(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with (self._folder / "fetching").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                self._fetch()
            self.problem = ""
        except (InputError, OSError) as error:
            self.problem = str(error)
        self.tried = True

    def _fetch(self) -> None:
        first = not (self._folder / "fetched").exists()
        if first:
            self.git.run("init", "--quiet", "--bare", "--template=")
        self._fetch_ref(self._branch or "HEAD", REF, FIRST_FETCH_SECONDS if first else FETCH_SECONDS)
        (self._folder / "fetched").touch()

    def fetch_revision(self, revision: str) -> str | None:
        """The commit of a branch, tag or hash that a deployer is pinned to; if it cannot be had, the last known."""
        if not re.fullmatch(r"\w[\w./-]*", revision):
            return None
        if re.fullmatch("[0-9a-f]{7,40}", revision) and (known := self.git.resolve(revision)):
            return known
        kept = f"refs/whypending/pinned/{hashlib.sha256(revision.encode()).hexdigest()}"
        if not self.problem:
            with contextlib.suppress(InputError):
                self._fetch_ref(revision, kept, FETCH_SECONDS)
        return self.git.resolve(kept)

    def default_branch(self) -> str | None:
        if self._default is None and not self.problem:
            with contextlib.suppress(InputError):
                listed = self.git.run("ls-remote", "--symref", "origin", "HEAD", env=self._remote()).decode()
                self._default = listed.partition("refs/heads/")[2].partition("\t")[0]
        return self._default

    def _fetch_ref(self, theirs: str, ours: str, timeout: float) -> None:
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        self.git.run("fetch", *options, "origin", f"+{theirs}:{ours}", env=self._remote(), timeout=timeout)

    def _remote(self) -> dict[str, str]:
        """The address goes by the environment, so that its credentials reach neither the disk nor the process list."""
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        url = os.path.abspath(self._url) if os.path.isdir(self._url) else self._url
        env = {f"GIT_CONFIG_KEY_{count}": "remote.origin.url", f"GIT_CONFIG_VALUE_{count}": url}
        return env | {"GIT_CONFIG_COUNT": str(count + 1), "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
