"""The commits that touched a release's sources, and the repos as they were before each."""

import re
from collections.abc import Iterator

from bot.model.release import Landed, Release
from bot.sources.checkout import Checkout
from bot.sources.git import links
from bot.sources.git.origin import Origin

MOST_COMMITS = 40
_PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)\s*$|^Merged PR (\d+)|\(pull request #(\d+)\)")
_MERGE_REQUEST = re.compile(r"\(!(\d+)\)\s*$|merge request \S*!(\d+)")


def has_a_past(checkout: Checkout) -> bool:
    return any(origin.has_a_parent for origin in checkout.origins)


def before_each_commit(checkout: Checkout, release: Release) -> Iterator[tuple[Landed, Checkout]]:
    """The newest first. A merge counts as one commit, as the branch that deployers read had it."""
    install = checkout.found(release.cluster, release.name).install
    paths = {release.file, install.file, *install.files, *(path for group in install.inputs for path in group)}
    logs = [
        (landed, repo, parent)
        for repo, origin in enumerate(checkout.origins)
        for landed, parent in _log(origin, sorted({path.rstrip("/") or "." for path in paths if path}))
    ]
    if len(checkout.origins) > 1:
        logs.sort(key=lambda entry: -entry[0].at)
    steps = checkout.going_back((repo, parent) for _, repo, parent in logs)
    return zip((landed for landed, _, _ in logs[:MOST_COMMITS]), steps, strict=False)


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
