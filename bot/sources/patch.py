"""Changes to a unified diff. The edited text is read again, and offered only if it means exactly what was asked."""

import codecs
import difflib
import json
import re
from collections.abc import Iterator, Sequence

from bot import redact
from bot.errors import InputError
from bot.model.raw import KeyPath, dotted
from bot.model.release import FileEdit
from bot.sources import editor, syntax
from bot.sources.syntax import Document, Node
from bot.sources.values import inline_prefix, read_document, read_values, with_value

CONTEXT = 3


def diff(file: str, content: bytes, changes: Sequence[FileEdit]) -> str:
    before, after = content.decode(errors="replace"), apply(file, content, changes).decode()
    if before == after:
        return ""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    secret = _secret_lines(file, before) | _secret_lines(file, after)
    names = [f"{side}/{file}" for side in "ab"]
    names = [json.dumps(n, ensure_ascii=False) if re.search(r'["\\\t\n]', n) else n + "\t" * (" " in n) for n in names]
    for context in range(CONTEXT, 0, -1):
        # A matcher's grouping changes its opcodes, so each try has its own.
        groups = difflib.SequenceMatcher(None, old, new, autojunk=len(old) > 2000).get_grouped_opcodes(context)
        hunks = [_hunk(group, old, new, secret) for group in groups]
        if all(hunks):
            return f"--- {names[0]}\n+++ {names[1]}\n{''.join(hunks)}"
    raise InputError("the diff would show a secret that stands next to the change, so make it by hand", file)


def apply(file: str, content: bytes, changes: Sequence[FileEdit]) -> bytes:
    values, text = read_values(file, content), syntax.decode(file, content)
    prefix = inline_prefix(values.data)
    if values.encrypted:
        raise InputError("is encrypted with SOPS, so edit it with sops", file)
    if not prefix and {"apiVersion", "kind", "metadata"} <= values.data.keys():
        raise InputError("is a manifest and not a values file, so edit its inline values by hand", file)
    newline, expected = "\r\n" if "\r\n" in text else "\n", values.data
    unended = bool(text) and not text.endswith("\n")
    text += newline * unended
    for change in changes:
        path = (*prefix, *change.path)
        expected = with_value(expected, path, change.value)
        try:
            text = _edit(file, text, path, change, newline)
            safe = editor.same(read_values(file, text.encode()).data, expected)
        except (InputError, ValueError):
            safe = False
        if not safe:
            raise InputError(
                f"{dotted(path)} cannot be edited safely, so change it by hand", file, values.lines.get(path)
            )
    bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    shorter = text.removesuffix(newline).encode()
    return bom + (shorter if unended and editor.same(read_values(file, shorter).data, expected) else text.encode())


def _edit(file: str, text: str, path: KeyPath, change: FileEdit, newline: str) -> str:
    """Documents merge, so each one that has the key is edited; failing that, the last that has most of its path."""
    documents = [(document, read_document(file, document)) for document in syntax.split(file, text)]
    chosen = [pair for pair in documents if path in pair[1].lines]
    nearest = max(
        reversed(documents),
        key=lambda pair: (sum(path[:end] in pair[1].lines for end in range(len(path))), bool(pair[1].data)),
    )
    for document, values in reversed(chosen or [nearest]):
        edited = editor.rewrite(file, document.text, with_value(values.data, path, change.value), newline)
        text = text[: document.start] + edited + text[document.start + len(document.text) :]
    return text


def _hunk(group: Sequence[tuple[str, int, int, int, int]], old: list[str], new: list[str], secret: set[str]) -> str:
    """Empty when it cannot be written without a secret line."""
    rows: list[tuple[str, str]] = []
    for tag, i1, i2, j1, j2 in group:
        rows += [(" " if tag == "equal" else "-", line) for line in old[i1:i2]]
        rows += [("+", line) for line in new[j1:j2] if tag != "equal"]
    changed = [index for index, (sign, _) in enumerate(rows) if sign != " "]
    hidden = [index for index, (_, line) in enumerate(rows) if line.strip("\ufeff\r\n") in secret]
    # git takes a hunk with no context after it to be at the end of the file, so one line must stay.
    if any(changed[0] <= index <= changed[-1] + 1 for index in hidden):
        return ""
    first = max((index + 1 for index in hidden if index < changed[0]), default=0)
    rows = rows[first : min((index for index in hidden if index > changed[-1]), default=len(rows))]
    sizes = [sum(sign != other for sign, _ in rows) for other in "+-"]
    starts = [start + first + bool(size) for start, size in zip((group[0][1], group[0][3]), sizes, strict=True)]
    body = (sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n") for sign, line in rows)
    return f"@@ -{starts[0]},{sizes[0]} +{starts[1]},{sizes[1]} @@\n{''.join(body)}"


def _secret_lines(file: str, text: str) -> set[str]:
    text = text.removeprefix("\ufeff")
    found = {
        line for line in text.split("\n") if redact.text(line) != line and not re.search(r""": *(""|'')\s*$""", line)
    }
    documents: list[Document] = [*syntax.split(file, text)]
    for root in filter(None, (syntax.parse(file, document) for document in documents)):
        for node in _secret_nodes(root, hidden=False):
            end = text.find("\n", node.end - 1)
            found.update(text[text.rfind("\n", 0, node.start) + 1 : end if end >= 0 else None].split("\n"))
    return {line.rstrip("\r") for line in found if line.strip()}


def _secret_nodes(node: Node, hidden: bool) -> Iterator[Node]:
    if node.kind == "map":
        for key, value in node.pairs():
            name = key.text
            named = redact.holds_secret(name) and not value.target.children
            yield from _secret_nodes(value, (hidden and name != "name") or named or name in redact.SECRET_MAPS)
    elif node.kind == "list" or (node.kind == "alias" and hidden):
        for child in node.children:
            yield from _secret_nodes(child, hidden)
    elif node.text not in ("", "true", "false", "null") and (hidden or redact.text(node.text) != node.text):
        yield node
