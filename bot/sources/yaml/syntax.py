"""YAML text to nodes that know their place, within limits.

The parser is libyaml, of which Helm's is a port. Nodes are built from its events, so that depth and alias
expansion are counted, and refused, before anything is expanded.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import yaml  # type: ignore[import-untyped, unused-ignore]
from msgspec import Struct

from bot import text as encodings
from bot.errors import InputError

MAX_BYTES = 2 << 20
MAX_DEPTH = 100
MAX_NODES = 200_000  # with aliases expanded

_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"
_HINTS = {
    "\xa0": "replace the no-break space here or on the line above with a plain one",
    "```": "remove the Markdown fence",
    "<<<<<<<": "resolve the merge conflict",
    "{{": "put a Go template in quotes",
}
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_SEPARATOR = re.compile(r"^---(.*)\n?", re.M)


class Node(Struct, eq=False):
    """A map's children alternate between key and value; an alias has its target as its one child."""

    kind: Literal["map", "list", "scalar", "alias"]
    start: int  # in the file's text
    end: int
    line: int
    children: list["Node"]
    text: str = ""
    tag: str | None = None
    style: str = ""  # a scalar's quote or block sign, or "flow"
    anchor: str | None = None
    size: int = 1
    height: int = 0

    @property
    def target(self) -> "Node":
        return self.children[0] if self.kind == "alias" else self

    def pairs(self) -> Iterator[tuple["Node", "Node"]]:
        return zip(self.children[::2], self.children[1::2], strict=True)


class Document(NamedTuple):
    text: str
    start: int
    line: int


def decode(file: str, content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise InputError(f"is larger than the limit of {MAX_BYTES >> 20} MiB", file)
    return encodings.decode(content, file)


def split(file: str, text: str) -> Iterator[Document]:
    """Cuts at lines that start with `---`, before parsing, as Helm does."""
    start, line = 0, 1
    for found in _SEPARATOR.finditer(text):
        yield Document(text[start : found.start()], start, line)
        line += text.count("\n", start, found.start())
        if found[1].strip()[:1] not in ("", "#"):
            raise InputError("Helm allows only a comment after `---`", file, line)
        start, line = found.end(), line + 1
    yield Document(text[start:], start, line)


def parse(file: str, document: Document) -> Node | None:
    breaks = [found.start() for found in re.finditer("\n", document.text)]
    try:
        return _compose(file, document, breaks)
    except yaml.MarkedYAMLError as error:
        # An unclosed quote, bracket or key is noticed later than where it is.
        unclosed = error.context_mark and re.search("quoted scalar|flow|simple key", error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        index = min(mark.index, len(document.text) - 1) if mark else 0
        cause = f"not valid YAML: {error.problem}"
        if "nesting depth" in cause:
            cause = _TOO_DEEP
        elif document.text[index : index + 1] == "\t":
            cause = "not valid YAML: indent with spaces, not tabs"
        row = bisect_left(breaks, index)
        nearby = "\n".join(document.text.split("\n")[max(row - 1, 0) : row + 1])
        cause += next((f"; {hint}" for sign, hint in _HINTS.items() if sign in nearby), "")
        raise InputError(cause, file, document.line + row) from None
    except (yaml.YAMLError, UnicodeError) as error:
        line = document.line + document.text.encode().count(b"\n", 0, getattr(error, "position", 0))
        raise InputError("not valid YAML: it holds a control character", file, line) from None


def _compose(file: str, document: Document, breaks: list[int]) -> Node | None:
    parser = _PARSER(document.text)
    anchors: dict[str, Node] = {}
    parents: list[Node] = []
    total = 0
    while True:
        event: Any = parser.get_event()
        kind = type(event)
        if kind is yaml.StreamEndEvent:
            return None
        if kind is yaml.StreamStartEvent or kind is yaml.DocumentStartEvent:
            continue
        index, end = event.start_mark.index, document.start + event.end_mark.index
        start, line = document.start + index, document.line + bisect_left(breaks, index)
        if kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            node = parents.pop()
            node.end = end if node.style else node.children[-1].end
        else:
            if kind is yaml.AliasEvent:
                target = anchors.get(event.anchor)
                if target is None or target in parents:
                    cause = "contains itself" if target else "has no anchor above it; quote a value that starts with *"
                    raise InputError(f"an alias {cause}", file, line)
                node = Node("alias", start, end, line, [target], size=target.size, height=target.height)
            elif kind is yaml.ScalarEvent:
                node = Node("scalar", start, end, line, [], event.value, event.tag, event.style or "", event.anchor)
            else:
                node = Node("map" if kind is yaml.MappingStartEvent else "list", start, end, line, [])
                node.style, node.anchor = "flow" if event.flow_style else "", event.anchor
            if node.anchor:
                anchors[node.anchor] = node
            if (total := total + node.size) > MAX_NODES:
                raise InputError(
                    f"holds more than the limit of {MAX_NODES:,} values, with aliases expanded", file, line
                )
            if len(parents) + node.height > MAX_DEPTH:
                raise InputError(_TOO_DEEP, file, line)
            if node.kind in ("map", "list"):
                parents.append(node)
                continue
        if not parents:
            parser.get_event()  # a fault may hide just behind the last node
            return node
        parent = parents[-1]
        parent.children.append(node)
        parent.size += node.size
        parent.height = max(parent.height, node.height + 1)
