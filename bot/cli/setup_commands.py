"""The commands that help with an install."""

import sys
from typing import Any

import click

from bot.cli.options import DEFAULT_CONFIG, Flags, shared


@click.command("doctor")
@click.option("--test-page", is_flag=True, help="Also send each owner a direct message, and PagerDuty a test alert.")
@shared()
def doctor_command(test_page: bool, **flags: Any) -> None:
    """Check the config, Slack, the repo, the database and each cluster. Exits with 1 on a fault."""
    from bot.cli import ask, doctor

    sys.exit(doctor.run(ask.everywhere(Flags(**flags)), flags["format"] == "json", test_page))


@click.command("init")
@click.option(
    "--config", metavar="FILE", help=f"The file to write. Default: $WHYPENDING_CONFIG, else {DEFAULT_CONFIG}."
)
@click.option("--repo", metavar="DIR", help="The GitOps repo. Default: the checkout that you are in.")
@click.option("--kubeconfig", metavar="FILE")
@click.option("--context", metavar="NAME", help="Default: every context.")
def init_command(**flags: Any) -> None:
    """Write a first config, and print the link that creates the Slack app. It never overwrites a file."""
    from bot.cli import init

    init.run(Flags(**flags))


COMMANDS = (doctor_command, init_command)
