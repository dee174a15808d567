"""Flux's `postBuild` variables: `${NAME}` and the forms of it that Bash has."""

import re
from collections.abc import Mapping
from typing import Any

from bot.errors import InputError
from bot.model.raw import Raw, dig
from bot.sources.install import UNKNOWN
from bot.sources.yaml.values import read_values

_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_VARIABLE = re.compile(r"\$\$(?=\{)|\$\{([A-Za-z_]\w*)((?:[^{}]|\$\{\w+\}){0,500})\}")
# A string that YAML writes without quotes, so that what is put into it is read as YAML again.
_PLAIN = re.compile(r"[\w$/](?:[^\n:#]|:(?! |$)|(?<! )#)*")


def substituted(data: Raw, variables: Mapping[str, str], has_all: bool) -> Raw:
    """Unless `has_all`, a variable that is not among them may be set where it cannot be read."""
    if "disabled" in (dig(data, "metadata", "labels", _SWITCH), dig(data, "metadata", "annotations", _SWITCH)):
        return data

    def value_of(found: re.Match[str]) -> str:
        if found[1] is None:
            return "$"
        value, form = variables.get(found[1]), found[2]
        if default := re.fullmatch(r"(:?)[-=](.*)", form, re.S):
            return _VARIABLE.sub(value_of, default[2]) if value is None or (default[1] and not value) else value
        if value is None:
            return "" if has_all else UNKNOWN
        return _changed(value, form)

    def visit(item: Any) -> Any:
        if isinstance(item, dict):
            return {_VARIABLE.sub(value_of, key): visit(child) for key, child in item.items()}
        if isinstance(item, list):
            return [visit(child) for child in item]
        if not isinstance(item, str) or "${" not in item:
            return item
        result = _VARIABLE.sub(value_of, item)
        return _as_yaml(result) if _PLAIN.fullmatch(item) else result

    return dict(visit(data)) if "${" in repr(data) else data


def _changed(value: str, form: str) -> str:
    if cut := re.fullmatch(r":(\d{1,4})(?::(\d{1,4}))?", form):
        return value[int(cut[1]) :][: int(cut[2]) if cut[2] else None]
    if swap := re.fullmatch(r"/(/?)([^/*?]+)/?(.*)", form):
        return value.replace(swap[2], swap[3], -1 if swap[1] else 1)
    if trim := re.fullmatch(r"(##?|%%?)([^*?]+)", form):
        return value.removeprefix(trim[2]) if trim[1][0] == "#" else value.removesuffix(trim[2])
    return {"": value, "^^": value.upper(), ",,": value.lower()}.get(form, UNKNOWN)


def _as_yaml(value: str) -> Any:
    try:
        return read_values("", f"value: {value}".encode()).data["value"]
    except InputError:
        return value
