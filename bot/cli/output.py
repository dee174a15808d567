"""Printing: plain when piped, in colour and with progress in a terminal."""

import contextlib
import sys
from collections.abc import Iterator

import click
import msgspec

from bot import redact

STYLES = {"markdown.code": "cyan", "markdown.block_quote": "bold", "markdown.h3": "bold yellow"}


def print_json(value: object) -> None:
    clean = redact.strings(msgspec.to_builtins(value))
    click.echo(msgspec.json.format(msgspec.json.encode(clean)))


def print_markdown(text: str) -> None:
    text = redact.text(text)
    if not sys.stdout.isatty():
        click.echo(text, nl=False)
        return
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.theme import Theme

    Console(theme=Theme(STYLES)).print(Markdown(text))


@contextlib.contextmanager
def progress(doing: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        bar.add_task(doing, total=None)
        yield
