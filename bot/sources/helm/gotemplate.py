"""Go templates with Sprig's functions, as an ApplicationSet or a helmfile has them, evaluated by helm.

Helm has the same engine, and none of its functions runs a command or reads a file or a variable. A function that only
the other tool has is rewritten if it is harmless, and is otherwise an error.
"""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from bot.errors import InputError
from bot.model.raw import Raw, dig
from bot.sources.cache import Cache
from bot.sources.helm.charts import Chart
from bot.sources.helm.program import Helm, Target
from bot.sources.install import UNKNOWN, text

ROWS_AT_ONCE = 1000  # helm refuses a large template
_FIELD = re.compile(r"\{\{ *((?:\.\w+)+) *\}\}")
_ACTION = re.compile(r"\{\{.*?\}\}", re.S)
_STRING = r'"(?:[^"\\]|\\.)*"|`[^`]*`'
_CALL = re.compile(rf"{_STRING}|(?<![\w.$])(normalize|slugify|requiredEnv|env)(?![\w.])")
_GET = re.compile(rf'(?<![\w.$])(?:get|getOrNil) +"([\w./-]+)"((?: +(?:{_STRING}|\([^()]*\)|[\w.$]+|-\d+)){{0,2}})')
_FUNCTIONS = {
    "normalize": '{{ regexReplaceAll "[^a-z0-9.-]" (lower .) "-" | trunc 253 | trimAll "-." }}',
    "slugify": '{{ regexReplaceAll "[^a-z0-9]+" (lower .) "-" | trunc 50 | trimAll "-" }}',
    "requiredEnv": UNKNOWN,
    "env": "",
}


class GoTemplates:
    def __init__(self, helm: Helm) -> None:
        self._helm = helm
        self._results: Cache[list[list[str]]] = Cache(4096)

    def one(self, template: str, dot: Raw) -> str:
        return self.table([template], [dot])[0][0]

    def table(self, templates: Sequence[str], dots: Sequence[Raw]) -> list[list[str]]:
        """For each dot, the output of each template, with UNKNOWN for a missing value. Raises InputError."""
        hard = list(filter(needs_helm, templates))
        chunks = (dots[start : start + ROWS_AT_ONCE] for start in range(0, len(dots), ROWS_AT_ONCE))
        rows = [row for chunk in chunks for row in self._chunk(hard, chunk)] if hard else [[] for _ in dots]
        outputs = (dict(zip(hard, row, strict=True)) for row in rows)
        return [
            [known[t].replace("<no value>", UNKNOWN) if t in known else _with_fields(t, dot) for t in templates]
            for known, dot in zip(outputs, dots, strict=True)
        ]

    def _chunk(self, templates: Sequence[str], dots: Sequence[Raw]) -> list[list[str]]:
        calls = "".join(f'{{{{ include "t/templates/_{n}" $dot | b64enc }}}},' for n in range(len(templates)))
        rows = "".join(f"{{{{ $dot := {_literal(dot)} }}}}{calls}" for dot in dots)
        files = {f"templates/_{n}": _ACTION.sub(_rewritten, template) for n, template in enumerate(templates)}
        files["templates/_functions"] = "".join(
            f'{{{{ define "{n}" }}}}{b}{{{{ end }}}}' for n, b in _FUNCTIONS.items()
        )
        files |= {"templates/out.yaml": f'out: "{rows}"', "Chart.yaml": "{apiVersion: v2, name: t, version: 1.0.0}"}

        def run() -> list[list[str]]:
            chart = Chart({name: content.encode() for name, content in files.items()}, {})
            try:
                output = self._helm.template(chart.path, Target("t", "default", "", True), {})
            except InputError as error:
                raise InputError(_complaint(error.cause)) from None
            found = [base64.b64decode(cell).decode(errors="replace") for cell in output.split('"')[1].split(",")[:-1]]
            return [found[start : start + len(templates)] for start in range(0, len(found), len(templates))]

        return self._results.get(hashlib.sha256(json.dumps(files).encode()).digest(), run)


def needs_helm(template: str) -> bool:
    """Most templates only name fields."""
    return "{{" in _FIELD.sub("", template)


def _with_fields(template: str, dot: Raw) -> str:
    def action(found: re.Match[str]) -> str:
        value = dig(dot, *found[1].split(".")[1:])
        return UNKNOWN if value is None or isinstance(value, dict | list) else text(value)

    return _FIELD.sub(action, template)


def _rewritten(action: re.Match[str]) -> str:
    def as_dig(call: re.Match[str]) -> str:
        """Helmfile's `get "a.b" [DEFAULT] MAP`, whose map may come through a pipe."""
        given = len(re.findall(rf"{_STRING}|\([^()]*\)|\S+", call[2]))
        piped = call.string[: call.start()].rstrip().endswith("|")
        keys = " ".join(json.dumps(key) for key in call[1].split("."))
        return f"dig {keys}{' nil' * (given + piped < 2)}{call[2]}"

    return _CALL.sub(lambda call: f'include "{call[1]}"' if call[1] else call[0], _GET.sub(as_dig, action[0]))


def _literal(value: Any) -> str:
    """Unlike a values file, a literal keeps whole numbers whole."""
    if isinstance(value, dict):
        return f"(dict {' '.join(f'{_literal(str(key))} {_literal(item)}' for key, item in value.items())})"
    if isinstance(value, list):
        return f"(list {' '.join(map(_literal, value))})"
    return "nil" if value is None else json.dumps(value, ensure_ascii=False)


def _complaint(cause: str) -> str:
    if missing := re.search(r'function "(\w+)" not defined', cause):
        return f"its template calls {missing[1]}, which whypending does not run"
    at = re.search(r'executing "t/templates/_\d+" (at <.*)', cause)
    return f"its template fails {at[1]}" if at else cause
