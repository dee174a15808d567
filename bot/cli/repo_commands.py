"""The commands that work on the repo."""

import asyncio
import sys
from typing import Any

import click

from bot.cli.options import Flags, shared


@click.command("check")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--since", metavar="REF", help="Report what the changes since this git ref make worse.")
@shared("text", "github")
def check_command(paths: tuple[str, ...], since: str | None, **flags: Any) -> None:
    """Before a merge: would these releases schedule? Exits with 1 on a fault."""
    from bot.cli import check

    sys.exit(asyncio.run(check.check(paths, since, Flags(**flags))))


@click.command("releases")
@shared("text")
def releases_command(**flags: Any) -> None:
    """List the releases that the repo deploys, and what could not be followed. Exits with 1 when there is none."""
    from bot.cli import releases

    sys.exit(releases.show(Flags(**flags)))


COMMANDS = (check_command, releases_command)
