"""Values to YAML text that Helm reads back the same."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString, SingleQuotedScalarString

from bot.sources.yaml import scalars


def block(value: Any, indent: int, dash: int) -> list[str]:
    """`dash` is how far a list's dashes stand in from its key."""
    lines = _dump(_prepared(value, in_block=True), False, indent, dash).splitlines()
    return [line[dash:] for line in lines] if isinstance(value, list) else lines


def inline(value: Any, quote: str = "") -> str:
    if quote == "'" and isinstance(value, str) and value.isprintable():
        value = SingleQuotedScalarString(value)
    else:
        value = DoubleQuotedScalarString(value) if quote == '"' and isinstance(value, str) else _prepared(value)
    if isinstance(value, dict | list):
        return _dump(value, True, 2, 0).strip()
    return _dump([value], True, 2, 0).strip()[1:-1]


def _prepared(value: Any, in_block: bool = False) -> Any:
    if isinstance(value, dict):
        return {_prepared(key): _prepared(item, in_block) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_prepared(item, in_block) for item in value]
    if in_block and isinstance(value, str) and re.fullmatch(r"\w[ -~]*\n(?:[ -~]+\n)+", value):
        return LiteralScalarString(value)
    if isinstance(value, str) and not (re.fullmatch(r"\w[\w./-]*", value) and scalars.plain(value) == value):
        return DoubleQuotedScalarString(value)
    return value


def _dump(value: Any, flow: bool, indent: int, dash: int) -> str:
    writer, output = YAML(), io.StringIO()
    writer.default_flow_style, writer.width = flow, 1 << 30
    writer.indent(mapping=indent, sequence=dash + 2, offset=dash)
    writer.representer.add_representer(type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null"))
    writer.dump(value, output)
    return output.getvalue()
