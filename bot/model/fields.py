"""A field of a Kubernetes object, and an edit of one.

A path starts at the object's root. In a list, a number picks an item by position and a string picks it by name:
`("spec", "template", "spec", "containers", "web", "resources", "requests", "cpu")`.
"""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.model.raw import KeyPath, dig

_NAMED_LISTS = ("containers", "initContainers", "volumes", "volumeClaimTemplates")


class Field(Struct, frozen=True):
    kind: str
    name: str
    namespace: str
    path: KeyPath

    def below(self, *path: str | int) -> "Field":
        return replace(self, path=(*self.path, *path))

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"

    def __str__(self) -> str:
        text = ""
        for parent, step in zip((None, *self.path), self.path, strict=False):
            in_brackets = isinstance(step, int) or parent in _NAMED_LISTS or "." in step
            text += f"[{step}]" if in_brackets else f".{step}"
        return text.removeprefix(".")


class FieldEdit(Struct, frozen=True):
    """Sets the field to exactly `value`. None removes it."""

    field: Field
    value: Any


def position(listed: list[Any], step: str | int) -> int | None:
    if isinstance(step, int):
        return step if step < len(listed) else None
    names = [dig(item, "name") or dig(item, "metadata", "name") for item in listed]
    return names.index(step) if step in names else None


def read(tree: Any, path: KeyPath) -> Any:
    for step in path:
        if isinstance(tree, list):
            at = position(tree, step)
            tree = None if at is None else tree[at]
        else:
            tree = dig(tree, step)
    return tree


def written(tree: Any, path: KeyPath, value: Any) -> Any:
    """A copy of the tree with that value at the path. It shares every part that does not change."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(tree, list):
        if (at := position(tree, step)) is None:
            return tree
        item = written(tree[at], rest, value)
        return [*tree[:at], *([] if item is None else [item]), *tree[at + 1 :]]
    found = dict(tree) if isinstance(tree, dict) else {}
    if value is None and step not in found:
        return tree
    if (item := written(found.get(step), rest, value)) is None:
        del found[step]
    else:
        found[step] = item
    return found
