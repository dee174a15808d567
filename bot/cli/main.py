"""The whypending command. Each subcommand imports its own work, so that none pays for another's libraries."""

import asyncio
from typing import Any

import click

from bot import redact
from bot.cli import ahead_commands, repo_commands, setup_commands, stopping
from bot.cli.options import Flags, shared
from bot.errors import InputError, UnreachableError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with stopping.at_once():
                return super().invoke(ctx)
        except (InputError, UnreachableError) as error:
            click.echo(f"whypending: {redact.text(str(error))}", err=True)
            ctx.exit(2)
        except MemoryError:
            click.echo("whypending: there is too little memory for this input", err=True)
            ctx.exit(2)


@click.group(cls=_Commands)
@click.version_option(package_name="whypending")
def main() -> None:
    """Says why a Kubernetes workload is Pending, and checks the fix by simulation. It changes nothing."""


@main.command()
@click.option("--format", type=click.Choice(["markdown", "json"]), default="markdown")
def demo(format: str) -> None:
    """Ask the bundled example questions; needs no network and no config."""
    from bot.cli import ask

    asyncio.run(ask.demo(format))


@main.command("ask")
@click.argument("text", nargs=-1, required=True)
@click.option("--cluster-only", is_flag=True, help="Diagnose a workload that has no values file.")
@shared()
def ask_command(text: tuple[str, ...], cluster_only: bool, **flags: Any) -> None:
    """Print what the bot would answer to TEXT."""
    from bot.cli import ask

    asyncio.run(ask.ask(" ".join(text), Flags(**flags), cluster_only))


@main.command()
@click.argument("text", nargs=-1, required=True)
@shared()
def parse(text: tuple[str, ...], **flags: Any) -> None:
    """Print the question as understood, as JSON. With `-`, one for each line of standard input."""
    from bot.cli import parse

    asyncio.run(parse.show(" ".join(text), Flags(**flags)))


@main.command("explain")
@click.argument("pod", required=False)
@click.option("-n", "--namespace")
@click.option("--all-pending", is_flag=True, help="Every unscheduled pod, in place of POD.")
@click.option("--cluster", metavar="NAME", help="A cluster of the config.")
@shared()
def explain_command(
    pod: str | None, namespace: str | None, all_pending: bool, cluster: str | None, **flags: Any
) -> None:
    """Print each node's verdict on POD."""
    if bool(pod) == all_pending:
        raise click.UsageError("give either POD or --all-pending")
    from bot.cli import explain

    asyncio.run(explain.explain(pod, namespace, cluster, Flags(**flags)))


@main.command()
@click.option("--cluster", metavar="NAME", help="A cluster of the config.")
@shared()
def snapshot(cluster: str | None, **flags: Any) -> None:
    """Write a cluster's state to standard output, without secrets or env values."""
    from bot.cli import explain

    asyncio.run(explain.record(cluster, Flags(**flags)))


@main.command("serve")
@shared()
def serve_command(**flags: Any) -> None:
    """Run the Slack bot."""
    from bot.cli import ask, serve

    serve.run(ask.everywhere(Flags(**flags)))


for command in (*ahead_commands.COMMANDS, *repo_commands.COMMANDS, *setup_commands.COMMANDS):
    main.add_command(command)
