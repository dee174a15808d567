"""The commits that touched a release's sources, and the repos as they were before each."""

import contextlib
import re
from collections.abc import Iterator

from bot.model.release import Landed, Release
from bot.sources.checkout import Checkout
from bot.sources.git import links
from bot.sources.git.origin import Origin
from bot.sources.git.revert import reverted

MOST_COMMITS = 40
_PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)\s*$|^Merged PR (\d+)|\(pull request #(\d+)\)")
_MERGE_REQUEST = re.compile(r"\(!(\d+)\)\s*$|merge request \S*!(\d+)")


def has_a_past(checkout: Checkout) -> bool:
    return any(origin.has_a_parent for origin in checkout.origins)


def before_each_commit(checkout: Checkout, release: Release) -> Iterator[tuple[Landed, Checkout]]:
    """The newest first. A merge counts as one commit, as the branch that deployers read had it.

    An earlier version may be made of files that were since renamed or deleted. From there on, those are followed too.
    """
    paths = _paths(checkout, release)
    left, steps = _logs(checkout, paths), list[tuple[int, str]]()
    earlier = checkout.going_back(steps)  # reads each step only when it is asked for that version
    while left and len(steps) < MOST_COMMITS:
        landed, repo, parent = left.pop(0)
        steps.append((repo, parent))
        yield landed, (before := next(earlier))
        if others := _paths(before, release) - paths:
            paths |= others
            left = _logs(before, paths)


@contextlib.contextmanager
def after_reverting(checkout: Checkout, landed: Landed) -> Iterator[Checkout | None]:
    """None when `git revert` would conflict."""
    sha = landed.commit.sha
    repo = next(index for index, own in enumerate(checkout.origins) if own.git and own.git.resolve(sha))
    with reverted(checkout.origins[repo], sha) as origin:
        yield checkout.with_origin(repo, origin) if origin else None


def _paths(checkout: Checkout, release: Release) -> set[str]:
    if release.name not in checkout.releases().get(release.cluster, ()):
        return set()
    install = checkout.found(release.cluster, release.name).install
    paths = {release.file, install.file, *install.files, *(path for group in install.inputs for path in group)}
    return {path.rstrip("/") or "." for path in paths if path}


def _logs(checkout: Checkout, paths: set[str]) -> list[tuple[Landed, int, str]]:
    """Each commit with its repo and its parent."""
    logs = [
        (landed, repo, parent)
        for repo, origin in enumerate(checkout.origins)
        for landed, parent in _log(origin, sorted(paths))
    ]
    return sorted(logs, key=lambda entry: -entry[0].at) if len(checkout.origins) > 1 else logs


def _log(origin: Origin, paths: list[str]) -> Iterator[tuple[Landed, str]]:
    """A commit with no parent, as the oldest of a shallow clone is, seems to have made everything, and is left out."""
    if not (origin.git and origin.sha):
        return
    real = {origin.tree.files[path].path if path in origin.tree.files else path for path in paths}
    options = "--first-parent", f"--max-count={MOST_COMMITS}", "--format=%H %ct %P"
    for line in origin.git.run("log", *options, origin.sha, "--", *{*paths, *real}).decode().splitlines():
        sha, seconds, *parents = line.split()
        if parents:
            commit, page = origin.git.commit(sha), links.forge(origin.web_url, origin.remote)
            found = _PULL_REQUEST.search(commit.subject) or _MERGE_REQUEST.search(commit.subject)
            number = int(next(filter(None, found.groups()))) if found else None
            url, request = page and page.commit(sha), page and number and page.pull_request(number)
            yield Landed(commit, int(seconds), url, number, request or None, len(parents) > 1), parents[0]
