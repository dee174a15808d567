"""The git commands that read a repo. None of them writes to it or runs a program that its config names."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property

from bot import redact
from bot.errors import InputError
from bot.model.raw import timestamp
from bot.model.release import Commit
from bot.sources import process
from bot.sources.cache import Cache

TIMEOUT_SECONDS = 30
MAX_OUTPUT = 512 << 20
# safe.directory: a checkout that a sidecar keeps fresh usually belongs to another user.
_SETTINGS = ("safe.directory=*", "core.fsmonitor=false", "core.hooksPath=/dev/null", "log.showSignature=false")
# A git hook sets these, and they would point every command at the hook's repo.
_HOOK_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}


class Git:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self._commits: Cache[Commit] = Cache(1024)

    def run(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}, timeout: float = TIMEOUT_SECONDS
    ) -> bytes:
        inherited = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
        quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        quiet |= {"GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
        command = ["git", "-C", self.directory, *(part for s in _SETTINGS for part in ("-c", s)), *arguments]
        done = process.run(
            command, env={**inherited, **quiet, **env}, timeout=timeout, max_output=MAX_OUTPUT, stdin=stdin
        )
        if done.status:
            raise InputError(f"git {arguments[0]} failed: {process.summary(done.error)}")
        return done.output

    def ask(self, *arguments: str) -> str | None:
        """The output of a command whose failure is an answer."""
        try:
            return os.fsdecode(self.run(*arguments)).removesuffix("\n")
        except InputError:
            return None

    def resolve(self, ref: str) -> str | None:
        if ref.startswith("-"):
            return None
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def current_branch(self) -> str | None:
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    def commit(self, sha: str) -> Commit:
        return self._commits.get(sha, lambda: self._commit(sha))

    def _commit(self, sha: str) -> Commit:
        shown = self.run("log", "-1", "--encoding=UTF-8", "--format=%an%x00%at%x00%s", sha, "--")
        author, seconds, subject = shown.decode(errors="replace").rstrip("\n").split("\0", 2)
        return Commit(sha, author, timestamp(int(seconds or 0)), redact.text(subject))

    def blobs(self, ids: Sequence[str]) -> list[bytes]:
        output = self.run("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in ids).encode())
        found, at = [], 0
        for blob in ids:
            start = output.index(b"\n", at) + 1
            size = output[at:start].split()[-1]
            if not size.isdigit():
                raise InputError(f"git does not have the object {blob}")
            found.append(output[start : start + int(size)])
            at = start + int(size) + 1
        return found

    def last_change(self, sha: str, file: str, line: int | None, content: bytes | None = None) -> Commit | None:
        """The commit behind a line of the file at `sha`, or of `content`. None when it is not committed or known."""
        if line is None:
            found = self.ask("log", "-1", "--format=%H", sha, "--", file)
        else:
            version = [sha] if content is None else ["--contents", "-"]
            options = ["--porcelain", "--no-textconv", "--ignore-revs-file=", f"-L{line},{line}", *version]
            try:
                found = self.run("blame", *options, "--", file, stdin=content or b"", timeout=5).split()[0].decode()
            except InputError:
                return None
        if not found or not found.strip("0") or found in self._cut_off():
            return None
        return self.commit(found)

    @cached_property
    def _shallow_file(self) -> str:
        return os.path.join(self.directory, self.ask("rev-parse", "--git-path", "shallow") or "")

    def _cut_off(self) -> list[str]:
        """A shallow clone's oldest commits, which git blames for everything before them."""
        try:
            with open(self._shallow_file) as file:
                return file.read().split()
        except OSError:
            return []

    def merge_base(self, ref: str) -> str:
        sha = self.resolve(ref)
        if not sha:
            raise InputError(f"git has no commit named {ref!r}; in CI, fetch it first")
        base = self.ask("merge-base", sha, "HEAD")
        if not base:
            raise InputError(f"{ref!r} and HEAD share no history; in CI, fetch with the full depth")
        return base

    def changed_since(self, base: str) -> list[str]:
        changed = self.run("diff", "--name-only", "--no-renames", "--no-ext-diff", "--relative", "-z", base, "--")
        untracked = self.run("ls-files", "--others", "--exclude-standard", "-z")
        return sorted({os.fsdecode(name) for name in (changed + untracked).split(b"\0") if name})
