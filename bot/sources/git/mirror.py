"""A bare copy of a remote repo's one branch, kept in the cache."""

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
        # The address goes by the environment, so that its credentials reach neither the disk nor the process list.
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        url = os.path.abspath(self._url) if os.path.isdir(self._url) else self._url
        env = {f"GIT_CONFIG_KEY_{count}": "remote.origin.url", f"GIT_CONFIG_VALUE_{count}": url}
        env |= {"GIT_CONFIG_COUNT": str(count + 1), "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        refspec = f"+{self._branch or 'HEAD'}:{REF}"
        self.git.run(
            "fetch", *options, "origin", refspec, env=env, timeout=FIRST_FETCH_SECONDS if first else FETCH_SECONDS
        )
        (self._folder / "fetched").touch()
