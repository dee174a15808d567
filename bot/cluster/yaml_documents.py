"""A snapshot's or a kubeconfig's YAML to plain values.

Built from libyaml's events, because a loader would expand an alias bomb, overflow the stack on deep nesting, turn
timestamps into objects, and take several times as long.
"""

import re
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

from bot.cluster.kinds.trim import MAX_DEPTH
from bot.errors import InputError
from bot.text import yaml_fault

MAX_ALIASED = 2_000_000  # values that aliases may add
_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?")
_NO_KEY = object()


def documents(content: bytes, file: str, what: str) -> list[Any]:
    """`what` is the file's role, for messages. They never quote the file, which may hold a token."""
    try:
        return _build(content, file, what)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        # A fault often shows only on the line after it.
        nearby = content.split(b"\n", line)[max(line - 2, 0) : line] if line else []
        cause = next(filter(None, (yaml_fault(near.decode()) for near in nearby)), error.problem)
        raise InputError(f"the {what} is not valid YAML: {cause}", file, line) from None
    except (yaml.YAMLError, ValueError):
        raise InputError(f"the {what} is neither JSON nor YAML: it is not text", file) from None


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        return text if number[1] else int(text)  # a fraction is a quantity or a version: 1.30 is not 1.3
    return text


def _build(content: bytes, file: str, what: str) -> list[Any]:
    parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(content)
    top: list[Any] = []
    holder: Any = top
    key: Any = _NO_KEY
    stack: list[tuple[Any, Any, str | None, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    count = aliased = 0
    while event := parser.get_event():
        kind = type(event)
        if kind is yaml.ScalarEvent:
            is_key = key is _NO_KEY and type(holder) is dict
            value = _scalar(event.value) if event.implicit[0] and not is_key else event.value
            count += 1 + len(event.value) // 64
            if event.anchor:
                anchors[event.anchor] = value, 1 + len(event.value) // 64
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            stack.append((holder, key, event.anchor, count))
            holder, key, count = {} if kind is yaml.MappingStartEvent else [], _NO_KEY, count + 1
            if len(stack) > MAX_DEPTH:
                raise InputError(f"the {what} is nested more than {MAX_DEPTH} levels deep", file, _line(event))
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = holder
            holder, key, anchor, before = stack.pop()
            if anchor:
                anchors[anchor] = value, count - before
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise InputError(f"the {what} has an alias without a finished anchor", file, _line(event))
            value, size = anchors[event.anchor]
            count, aliased = count + size, aliased + size
            if aliased > MAX_ALIASED:
                raise InputError(f"the {what}'s aliases expand to over {MAX_ALIASED:,} values", file, _line(event))
        else:
            continue
        if type(holder) is list:
            holder.append(value)
        elif key is _NO_KEY:
            if isinstance(value, dict | list):
                raise InputError(f"the {what} has a key that is not a string", file, _line(event))
            key = str(value)
            if len(stack) == 1 and key in holder:  # `kubectl get -o yaml >>` appends with no `---`
                top.append(holder)
                holder = {}
        else:
            if key == "<<":
                for merged in value if isinstance(value, list) else [value]:
                    holder.update({k: v for k, v in merged.items() if k not in holder} if type(merged) is dict else {})
            else:
                holder[key] = value
            key = _NO_KEY
    return [document for document in top if document is not None]


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
