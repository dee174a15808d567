"""`releases`: what the repo deploys, and what could not be followed."""

import click
from msgspec import Struct
from msgspec.structs import replace

from bot.cli import output
from bot.cli.options import Flags
from bot.report.wording import one_line
from bot.sources.discovery.inventory import Found
from bot.sources.discovery.walk import Unfollowed
from bot.sources.repo import open_repos

NONE_FOUND = "No release was found in the repo. docs/repos.md lists the layouts that are understood."


class Listed(Struct, frozen=True):
    name: str
    cluster: str
    namespace: str | None
    deployer: str
    files: tuple[str, ...]
    declared_in: str
    pinned: str | None
    not_rendered: str | None  # as far as is known without rendering it
    unread: list[str]


def _listed(found: Found) -> Listed:
    own = found.install
    unread = list(dict.fromkeys(own.unread))
    return Listed(
        found.name,
        found.cluster,
        own.namespace or None,
        own.tool,
        own.files,
        own.file,
        own.pinned or None,
        own.problem or None,
        unread,
    )


def show(flags: Flags) -> int:
    repo = open_repos(flags.load()) or open_repos(replace(flags, repo=".").load())
    assert repo
    repo.refresh()
    with output.progress("Reading the repo"):
        inventory = repo.checkout().inventory
    releases = list(map(_listed, inventory))
    faults = [Unfollowed(own.declared_in, own.not_rendered) for own in releases if own.not_rendered]
    unfollowed = list(dict.fromkeys([*inventory.unfollowed, *faults]))
    if flags.format == "json":
        output.print_json({"releases": releases, "unfollowed": unfollowed})
    else:
        _print(releases, unfollowed)
    if not releases:
        click.echo(NONE_FOUND, err=True)
    return int(not releases)


def _print(releases: list[Listed], unfollowed: list[Unfollowed]) -> None:
    rows = [("CLUSTER", "RELEASE", "NAMESPACE", "DEPLOYER", "FILES")] * bool(releases)
    rows += [(own.cluster, own.name, own.namespace or "-", own.deployer, " ".join(own.files)) for own in releases]
    widths = [max((len(row[column]) for row in rows), default=0) for column in range(4)]
    for row in rows:
        cells = (one_line(cell).ljust(width) for cell, width in zip(row, [*widths, 0], strict=True))
        click.echo("  ".join(cells).rstrip())
    for left in unfollowed:
        click.echo(one_line(f"not followed: {left.file}: {left.reason}"))
    click.echo(f"{len(releases)} found, {len(unfollowed)} not followed")
