"""All that a person can read in a message. Most alerts have nothing in `text`, and everything in an attachment."""

from collections.abc import Iterator
from typing import Any

_PARTS = ("author_name", "title", "pretext", "text", "fields", "attachments", "blocks", "elements")


def readable(message: Any) -> str:
    """A field becomes `name=value`, and so does the colour that says that all is well."""
    return "\n".join(filter(None, dict.fromkeys(_texts(message))))


def _texts(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _texts(item)
    elif isinstance(node, dict):
        if isinstance(node.get("title"), str) and isinstance(node.get("value"), str):
            yield f"{node['title'].lower()}={node['value']}"
        elif node.get("type") not in ("rich_text", "actions"):
            for key in (*_PARTS, "fallback"):
                yield from _texts(node.get(key))
            if node.get("color") in ("good", "2eb886", "#2eb886"):  # Slack delivers `good` as its hex code
                yield "color=good"
