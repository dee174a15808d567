"""The messages in voices/, which are model-written and model-labelled.

A line `## INTENT` begins each intent's messages. One that begins with ^ opens a conversation; the rest are said in a
thread that already holds a report.
"""

from pathlib import Path
from typing import NamedTuple

from bot.model.question import Catalogue

HELD_OUT = ("british", "stressed")  # never trained on
_OVERRIDES = Path(__file__).parents[1] / "cases/repo/helm-overrides"
CATALOGUE = Catalogue({c.name: tuple(sorted(r.name for r in c.iterdir())) for c in sorted(_OVERRIDES.iterdir())})


class Example(NamedTuple):
    voice: str
    intent: str
    text: str
    follow_up: bool


def examples():
    for path in sorted(Path(__file__).with_name("voices").glob("*.txt")):
        for line in filter(None, path.read_text(encoding="utf-8").splitlines()):
            if line.startswith("## "):
                intent = line[3:]
            else:
                yield Example(path.stem, intent, line.removeprefix("^"), not line.startswith("^"))
