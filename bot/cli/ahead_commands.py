"""The commands that look ahead. Each exits with 1 when the answer is no, and with 2 when it cannot be told."""

import asyncio
import sys
from collections.abc import Callable
from typing import Any, Literal

import click

from bot.cli.options import Flags, shared

_cluster: Callable[..., Any] = click.option("--cluster", metavar="NAME", help="A cluster of the config.")
_each: Callable[..., Any] = click.option(
    "--each", type=click.Choice(["node", "zone"]), help="Try every node of PLACE, or every zone, one at a time."
)


def _run(cluster: str | None, flags: dict[str, Any], release: str | None = None, **ahead: Any) -> None:
    from bot.cli import ahead as looking

    namespace = flags.pop("namespace", None)
    sys.exit(asyncio.run(looking.look(ahead, cluster, release, namespace, Flags(**flags))))


def _outage(kind: Literal["drain", "lose"], summary: str) -> click.Command:
    @click.command(kind, help=f"{summary} A PLACE is a node, a pool or a zone. Nothing is changed.")
    @click.argument("places", nargs=-1, metavar="[PLACE]...")
    @_each
    @_cluster
    @shared()
    def command(places: tuple[str, ...], each: str | None, cluster: str | None, **flags: Any) -> None:
        if not places and not each:
            raise click.UsageError("give a PLACE or --each")
        _run(cluster, flags, kind=kind, places=places, each=each)

    return command


@click.command("replicas")
@click.argument("release")
@click.option("--more", type=click.IntRange(1, 2000), default=1, help="Exit with 1 unless this many more fit.")
@click.option("-n", "--namespace")
@_cluster
@shared()
def replicas_command(release: str, more: int, cluster: str | None, **flags: Any) -> None:
    """Count how many more replicas of RELEASE fit, and say what limits that."""
    _run(cluster, flags, release, kind="replicas", more=more)


@click.command("room")
@click.argument("places", nargs=-1, metavar="[PLACE]...")
@click.option("--cpu", metavar="QUANTITY", help="Exit with 1 unless one pod of this size fits.")
@click.option("--memory", metavar="QUANTITY")
@_cluster
@shared()
def room_command(
    places: tuple[str, ...], cpu: str | None, memory: str | None, cluster: str | None, **flags: Any
) -> None:
    """Print the room that no pod has requested, in each pool or in PLACE."""
    requests = {name: amount for name, amount in (("cpu", cpu), ("memory", memory)) if amount}
    _run(cluster, flags, kind="room", places=places, requests=requests)


@click.command("fleet")
@shared()
def fleet_command(**flags: Any) -> None:
    """List what is stuck on every cluster, by cause, the worst first. Exits with 1 when something is."""
    from bot.cli import ahead, ask

    given = Flags(**flags)
    sys.exit(asyncio.run(ahead.fleet(ask.everywhere(given), given)))


COMMANDS = (
    _outage("drain", "Simulate a drain: who would be stranded, and which disruption budgets would block it."),
    _outage("lose", "Simulate the failure of nodes: who would be stranded."),
    replicas_command,
    room_command,
    fleet_command,
)
