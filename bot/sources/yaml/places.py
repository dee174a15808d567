"""Between a place in a file's text and a path in its YAML. A path may lead into YAML that a `|` block holds."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from bot.errors import InputError
from bot.model.raw import KeyPath
from bot.sources.yaml import syntax
from bot.sources.yaml.syntax import Document, Node
from bot.sources.yaml.values import is_merge


class Place(NamedTuple):
    document: int
    path: KeyPath
    node: Node
    line: int  # of its key


def roots(file: str, text: str) -> Iterator[tuple[int, Node]]:
    """Leaves out a document that is not YAML, such as a template."""
    try:
        documents = list(syntax.split(file, text))
    except InputError:
        return
    for index, document in enumerate(documents):
        if root := _parsed(file, document):
            yield index, root


@lru_cache(64)
def _parsed(file: str, document: Document) -> Node | None:
    try:
        return syntax.parse(file, document)
    except InputError:
        return None


def block_of(text: str, node: Node) -> Document | None:
    """The body of a `|` block, with its indentation, so that places in it are places in the file."""
    if node.style != "|" or not node.text.strip():
        return None
    start = text.index("\n", node.start) + 1
    return Document(text[start : node.end], start, node.line + 1)


def opened(file: str, text: str, node: Node) -> Node:
    """The map or list that a `|` block holds, or else the node itself."""
    inner = _parsed(file, block) if (block := block_of(text, node)) else None
    return inner if inner and inner.kind != "scalar" else node


def children(file: str, text: str, parent: Place) -> Iterator[Place]:
    node = opened(file, text, parent.node)
    if node.kind == "list":
        for index, item in enumerate(node.children):
            yield Place(parent.document, (*parent.path, index), item, item.line)
    elif node.kind == "map":
        for key, value in node.pairs():
            yield Place(parent.document, (*parent.path, "<<" if is_merge(key) else key.text), value, key.line)


def ancestry(file: str, text: str, root: Place, offset: int) -> list[Place]:
    """The nodes that hold this character, outermost first."""
    found = [root]
    while inner := next((c for c in children(file, text, found[-1]) if c.node.start <= offset < c.node.end), None):
        found.append(inner)
    return found


def descend(file: str, text: str, start: Place, path: KeyPath) -> Place:
    """The node at this path below `start`, or else the deepest one on the way."""
    for step in path:
        found = [child for child in children(file, text, start) if child.path[-1] == step]
        if not found:
            break
        start = found[-1]
    return start
