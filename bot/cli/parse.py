"""`parse`: a message as the bot understands it."""

import sys

import click
from msgspec import DecodeError, Struct, json, to_builtins

from bot import redact
from bot.app.engine import Engine
from bot.cli import output
from bot.cli.options import Flags
from bot.errors import InputError
from bot.model.question import Catalogue
from bot.questions.understand import understand


class _Line(Struct):
    text: str
    follow_up: bool = False


async def show(text: str, flags: Flags) -> None:
    async with Engine(flags.load()) as engine:
        catalogue = await engine.catalogue()
    if text != "-":
        output.print_json(_parsed(_Line(text), catalogue))
        return
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            if line.strip():
                click.echo(json.encode(redact.strings(_parsed(json.decode(line, type=_Line), catalogue))))
        except (DecodeError, UnicodeError, InputError) as error:
            raise InputError(f'{error}; each line is {{"text": "...", "follow_up": false}}', "stdin", number) from None


def _parsed(line: _Line, catalogue: Catalogue) -> dict[str, object]:
    heard = understand(line.text, catalogue, line.follow_up)
    return {**to_builtins(heard.question), "intent": heard.intent, "intents": heard.intents, "acts": heard.acts}
