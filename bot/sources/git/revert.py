"""What `git revert` would make of a repo. git merges in a scratch repo, so that the real one is only read."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bot.sources.git.command import Git
from bot.sources.git.origin import Origin
from bot.sources.git.tree import GitTree

_NOBODY = {f"GIT_{role}_{part}": "whypending" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


@contextlib.contextmanager
def reverted(origin: Origin, sha: str) -> Iterator[Origin | None]:
    """None when the revert conflicts. A merge is reverted to its first parent."""
    assert origin.git and origin.sha
    objects, hashing = origin.git.run("rev-parse", "--git-path", "objects", "--show-object-format").splitlines()
    trees = origin.git.run("rev-parse", *(f"{ref}^{{tree}}" for ref in (sha, origin.sha, f"{sha}^"))).decode().split()
    with tempfile.TemporaryDirectory(prefix="whypending-revert-") as folder:
        scratch = Git(folder)
        scratch.run("init", "--quiet", "--bare", "--template=", f"--object-format={hashing.decode()}")
        real = os.path.realpath(os.path.join(os.fsencode(origin.git.directory), objects))
        Path(folder, "objects/info/alternates").write_bytes(real)

        def commit(tree: str, *parent: str) -> str:
            return scratch.run("commit-tree", "--no-gpg-sign", "-m", "-", *parent, tree, env=_NOBODY).decode().strip()

        base = commit(trees[0])
        sides = " ".join(commit(tree, "-p", base) for tree in trees[1:])
        is_clean, tree, *_ = scratch.run("merge-tree", "--stdin", stdin=f"{sides}\n".encode()).split(b"\0")
        if is_clean != b"1":
            yield None
            return
        near = origin.tree if isinstance(origin.tree, GitTree) and not origin.prefix else None
        yield origin.with_tree(GitTree(scratch, f"{tree.decode()}:{origin.prefix}", near), origin.sha)
