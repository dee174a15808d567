"""The commands that help with an install."""

import sys
from typing import Any

import click

from bot.cli.options import Flags, shared


@click.command("doctor")
@shared()
def doctor_command(**flags: Any) -> None:
    """Check the config, Slack, the repo, the database and each cluster. Exits with 1 on a fault."""
    from bot.cli import ask, doctor

    sys.exit(doctor.run(ask.everywhere(Flags(**flags)), flags["format"] == "json"))


COMMANDS = (doctor_command,)
