"""An ApplicationSet's two template styles: `{{name}}`, and Go's pipelines without control flow.

Whatever cannot be worked out becomes UNKNOWN, so that nothing is rendered from a guess.
"""

import json
import posixpath
import re
from collections.abc import Callable
from typing import Any

from bot.model.raw import Raw, dig, dotted, walk
from bot.sources.helm.install import text

UNKNOWN = "<unknown>"
_ACTION = re.compile(r"(?:(?<!\s)\s*\{\{- |\{\{)((?:(?!\{\{).){0,500}?)(?: -\}\}\s*|\}\})", re.S)
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|`[^`]*`|[()|]|[^\s()|]+')


def normalize(name: str) -> str:
    return re.sub(r"[^a-z0-9.-]", "-", name.lower())[:253].strip("-.")


def _printf(form: str, *values: Any) -> str:
    left = list(values)
    return re.sub("%[svd]", lambda _: text(left.pop(0)), form)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "index": dig,
    "dig": lambda *a: a[-2] if (found := dig(a[-1], *a[:-2])) is None else found,
    "default": lambda fallback, value=None: value or fallback,
    "lower": str.lower,
    "upper": str.upper,
    "trim": str.strip,
    "normalize": normalize,
    "base": posixpath.basename,
    "dir": posixpath.dirname,
    "toString": text,
    "toJson": json.dumps,
    "quote": lambda value: json.dumps(text(value)),
    "printf": _printf,
    "trimPrefix": lambda prefix, value: value.removeprefix(prefix),
    "trimSuffix": lambda suffix, value: value.removesuffix(suffix),
    "replace": lambda old, new, value: value.replace(old, new) if len(value) * len(new) < 1 << 20 else UNKNOWN,
    "splitList": lambda separator, value: value.split(separator),
    "trunc": lambda length, value: value[:length] if length >= 0 else value[length:],
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
}


def fill(value: Any, parameters: Raw, go: bool) -> Any:
    flat = {} if go else {dotted(path): found for path, found in walk(parameters)}

    def action(match: re.Match[str]) -> str:
        if not go:
            name = match[1].strip()
            # An unknown name stays as it is, and may be meant for Helm's tpl.
            return text(flat[name]) if name in flat else UNKNOWN if re.fullmatch(r"\w[\w./\[\]-]*", name) else match[0]
        try:
            found = _pipeline(_TOKEN.findall(match[1])[::-1], parameters)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            return UNKNOWN
        return UNKNOWN if found is None or isinstance(found, dict | list) else text(found)

    def visit(item: Any) -> Any:
        if isinstance(item, dict):
            return {visit(key): visit(child) for key, child in item.items()}
        if isinstance(item, list):
            return [visit(child) for child in item]
        return _ACTION.sub(action, item) if isinstance(item, str) and "{{" in item else item

    return visit(value)


def _pipeline(tokens: list[str], parameters: Raw) -> Any:
    piped: list[Any] = []
    while True:
        function = _FUNCTIONS[tokens.pop()] if tokens[-1] in _FUNCTIONS else None
        arguments = []
        while tokens and tokens[-1] not in ("|", ")"):
            arguments.append(_operand(tokens, parameters))
        if UNKNOWN in arguments + piped:
            raise LookupError
        (result,) = [function(*arguments, *piped)] if function else arguments
        if not tokens or tokens.pop() == ")":
            return result
        piped = [result]


def _operand(tokens: list[str], parameters: Raw) -> Any:
    token = tokens.pop()
    if token == "(":
        return _pipeline(tokens, parameters)
    if token[0] not in ".$":
        return token[1:-1] if token[0] == "`" else json.loads(token)
    found: Any = parameters
    for name in filter(None, token.removeprefix("$").split(".")):
        found = UNKNOWN if found == UNKNOWN else dig(found, name)
    return found
