"""YAML nodes to typed records, led by the schema: every fault has a line, and `version: 1.10` stays "1.10"."""

import contextlib
import re
import warnings
from difflib import get_close_matches
from typing import Any, TypeVar, cast

import yaml  # type: ignore[import-untyped, unused-ignore]
from msgspec import inspect
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from bot import redact
from bot.errors import InputError
from bot.text import yaml_fault

T = TypeVar("T")
Key = tuple[str, ...]
MAX_NODES = 100_000  # after aliases are expanded
MAX_DEPTH = 32
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?[0-9]{1,15}(\.[0-9]{1,15})?")
_SHAPES = {inspect.StrType: "text", inspect.BoolType: "true or false", inspect.VarTupleType: "a list, such as [a, b]"}


class Document:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.lines: dict[Key, int] = {}
        self._budget = MAX_NODES
        self._measure(text)
        self._root = self._compose(text)

    def read(self, schema: type[T]) -> T:
        return cast(T, self._value(self._root, inspect.type_info(schema), ()))

    def _measure(self, text: str) -> None:
        """With libyaml, which is quick. The composer is not, but words a fault of syntax better."""
        depth = count = 0
        with contextlib.suppress(yaml.YAMLError, UnicodeError):
            for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                count += isinstance(event, yaml.NodeEvent)
                if depth > MAX_DEPTH:
                    raise InputError(f"nested more than {MAX_DEPTH} levels deep", self.file, event.start_mark.line + 1)
                if count > 2 * MAX_NODES:  # a key and its value are one
                    raise InputError(f"more than {MAX_NODES} values", self.file, event.start_mark.line + 1)

    def _compose(self, text: str) -> Node:
        try:
            with warnings.catch_warnings(action="ignore"):
                roots = [root for root in YAML(typ="safe", pure=True).compose_all(text) if not _is_null(root)]
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            cause = ", ".join(filter(None, [error.context, error.problem]))
            if error.context_mark and mark and error.context_mark.line != mark.line:
                cause += f" (it begins on line {error.context_mark.line + 1})"
            if "\\t" in cause:
                cause = "a tab; indent with spaces"
            elif mark and mark.line < len(lines := text.split("\n")):
                cause = yaml_fault(lines[mark.line]) or cause
            raise InputError(f"not valid YAML: {redact.text(cause)}", self.file, mark and mark.line + 1) from error
        except (YAMLError, ValueError, AssertionError, OverflowError) as error:
            line = text.count("\n", 0, getattr(error, "position", 0)) + 1
            raise InputError(f"not valid YAML: {str(error).partition(chr(10))[0]}", self.file, line) from error
        except RecursionError as error:
            raise InputError("nested too deeply", self.file) from error
        if not roots:
            raise InputError("the config is empty; it needs `repo` or `clusters`", self.file)
        if len(roots) > 1:
            raise self._fault(roots[1], (), "a second YAML document; the config is one")
        return cast(Node, roots[0])

    def _fault(self, node: Node, key: Key, cause: str) -> InputError:
        message = f"{'.'.join(key)}: {cause}" if key else cause
        return InputError(redact.text(message), self.file, node.start_mark.line + 1)

    def _spend(self, node: Node, amount: int = 1) -> None:
        self._budget -= amount
        if self._budget < 0:
            raise self._fault(node, (), f"more than {MAX_NODES} values once aliases are expanded")

    def _value(self, node: Node, kind: inspect.Type, key: Key) -> Any:
        self._spend(node)
        wanted = None
        if isinstance(kind, inspect.UnionType):
            kind = next(option for option in kind.types if not isinstance(option, inspect.NoneType))
        if isinstance(kind, inspect.Metadata):
            wanted, kind = (kind.extra_json_schema or {}).get("description"), kind.type
        is_mapping = isinstance(node, MappingNode) or _is_null(node)
        if isinstance(kind, inspect.StructType) and is_mapping:
            return self._struct(node, kind, key)
        if isinstance(kind, inspect.DictType) and is_mapping:
            return {
                self._value(name, kind.key_type, key): self._value(item, kind.value_type, (*key, text))
                for text, (name, item) in self._pairs(node, key).items()
            }
        if isinstance(kind, inspect.VarTupleType) and isinstance(node, SequenceNode):
            return tuple(self._value(item, kind.item_type, key) for item in node.value)
        if isinstance(node, ScalarNode) and not _is_null(node) and (value := _scalar(node.value, kind)) is not None:
            return value
        if isinstance(kind, inspect.LiteralType):
            wanted = f"one of {', '.join(map(str, kind.values))}"
        wanted = wanted or _SHAPES.get(type(kind), "`key: value` lines")
        raise self._fault(node, key, f"expected {wanted}, found {_describe(node)}")

    def _struct(self, node: Node, kind: inspect.StructType, key: Key) -> Any:
        fields = {field.name: field for field in kind.fields}
        values = {}
        for text, (name, item) in self._pairs(node, key).items():
            if text not in fields:
                near = get_close_matches(text.lower()[:80], fields, 1)
                hint = f"did you mean `{near[0]}`?" if near else f"the keys here are {', '.join(fields)}"
                raise self._fault(name, key, f"unknown key {_describe(name)}; {hint}")
            if not _is_null(item):
                values[text] = self._value(item, fields[text].type, (*key, text))
            elif text == "clusters" and key:  # read as absent, this would lift a limit without a word
                raise self._fault(name, (*key, text), 'is empty; write [] for none or ["*"] for all')
        for field in kind.fields:
            if field.required and field.name not in values:
                raise self._fault(node, key, f"`{field.name}` is missing")
        return kind.cls(**values)

    def _pairs(self, node: Node, key: Key, depth: int = 0) -> dict[str, tuple[Node, Node]]:
        if _is_null(node):
            return {}
        if not isinstance(node, MappingNode) or depth > MAX_DEPTH:
            raise self._fault(node, key, "`<<` must name a mapping that does not include itself")
        self._spend(node, len(node.value) + 1)
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for name, item in node.value:
            if not isinstance(name, ScalarNode):
                raise self._fault(name, key, f"a key must be text, not {_describe(name)}")
            if str(name.tag).endswith(":merge"):
                for source in item.value if isinstance(item, SequenceNode) else [item]:
                    merged = self._pairs(source, key, depth + 1) | merged
            elif name.value in own:
                first = own[name.value][0].start_mark.line + 1
                raise self._fault(name, key, f"duplicate key {_describe(name)}, first on line {first}")
            else:
                own[name.value] = (name, item)
                self.lines[(*key, name.value)] = name.start_mark.line + 1
        return merged | own


def _scalar(text: str, kind: inspect.Type) -> str | bool | float | None:
    """None when the text is not of that kind."""
    if isinstance(kind, inspect.StrType):
        return text if "\0" not in text and re.search(kind.pattern or "", text) else None
    if isinstance(kind, inspect.LiteralType):
        return text.lower() if text.lower() in kind.values else None
    if isinstance(kind, inspect.BoolType):
        return _TRUTH.get(text.lower())
    if isinstance(kind, inspect.IntType | inspect.FloatType) and _NUMBER.fullmatch(text):
        number = float(text)
        if (kind.gt is not None and number <= kind.gt) or (kind.le is not None and number > kind.le):
            return None
        if isinstance(kind, inspect.FloatType):
            return number
        return int(number) if number.is_integer() else None
    return None


def _is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and str(node.tag).endswith(":null")


def _describe(node: Node) -> str:
    if isinstance(node, ScalarNode):
        return "nothing" if _is_null(node) else f"`{' '.join(redact.text(node.value).split())[:60]}`"
    return "a list" if isinstance(node, SequenceNode) else "a mapping"
