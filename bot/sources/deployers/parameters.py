"""Puts a generator's parameters into an ApplicationSet's template, in either of its two styles.

Whatever cannot be worked out becomes UNKNOWN, so that nothing is rendered from a guess.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from bot.errors import InputError
from bot.model.raw import Raw, dotted, walk
from bot.sources.helm.gotemplate import GoTemplates, needs_helm
from bot.sources.install import UNKNOWN, text

MAX_RETRIES = 16  # when a template fails for some rows, and those are sought
_ACTION = re.compile(r"\{\{ *([^{}]{0,500}?) *\}\}")


def normalize(name: str) -> str:
    return re.sub(r"[^a-z0-9.-]", "-", name.lower())[:253].strip("-.")


class Filler:
    def __init__(self, templates: GoTemplates, go: bool) -> None:
        self._templates, self._go, self._retries = templates, go, 0
        self.faults: list[str] = []

    def many(self, shape: Any, rows: Sequence[Raw]) -> list[Any]:
        """The shape once for each row."""
        found: list[str] = []
        _mapped(shape, found.append)
        templates = list(dict.fromkeys(found))
        if not templates:
            return [shape] * len(rows)
        if not self._go:
            flats = ({dotted(path): value for path, value in walk(row)} for row in rows)
            return [_mapped(shape, {t: _named(t, flat) for t in templates}.__getitem__) for flat in flats]
        filled = []
        for row, outputs in zip(rows, self._evaluated(templates, rows), strict=True):
            known = dict(zip(templates, outputs, strict=True))
            known |= {t: UNKNOWN for t in templates if row.get("metadata") == UNKNOWN and ".metadata" in t}
            filled.append(_mapped(shape, known.__getitem__))
        return filled

    def _evaluated(self, templates: list[str], rows: Sequence[Raw]) -> list[list[str]]:
        dots = [
            row | {"metadata": {"labels": {}, "annotations": {}}} if row.get("metadata") == UNKNOWN else row
            for row in rows
        ]
        try:
            return self._templates.table(templates, dots)
        except InputError as error:
            self._retries += 1
            if len(rows) > 1 and self._retries < MAX_RETRIES and " fails at " in error.cause:
                half = len(rows) // 2
                return self._evaluated(templates, rows[:half]) + self._evaluated(templates, rows[half:])
            self.faults += [] if error.cause in self.faults else [error.cause]
            easy = [UNKNOWN if needs_helm(template) else template for template in templates]
            return self._templates.table(easy, dots)


def _mapped(value: Any, fill: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {_mapped(key, fill): _mapped(item, fill) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, fill) for item in value]
    return fill(value) if isinstance(value, str) and "{{" in value else value


def _named(template: str, flat: Raw) -> str:
    def action(found: re.Match[str]) -> str:
        if found[1] in flat:
            return text(flat[found[1]])
        return UNKNOWN if re.fullmatch(r"\w[\w./\[\]-]*", found[1]) else found[0]  # the rest may be for Helm's tpl

    return _ACTION.sub(action, template)
