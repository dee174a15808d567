"""Rendered text to blocks that Slack accepts, whatever its length. The longest parts give way first."""

import json
import re
from typing import Any

from bot.report.blocks_text import BUTTONS, CONTEXT, SECTION

Block = dict[str, Any]
MAX_BLOCKS = 48  # Slack takes 50; one is kept for the "resolved" line
MAX_TEXT = 2900  # of 3,000 in a section
MAX_MESSAGE = 11_000  # characters of JSON; about 13,000 draws msg_blocks_too_long
OPENING_SHARE = 2  # a section above the buttons may be this many times as long as one below
_COMMAND = re.compile(r"\n```\n(kubectl|git) [^\n]*\n```$")  # left out sooner than cut


def clip(text: str, limit: int) -> str:
    """Never ends inside an entity, a link, or code."""
    if len(text) <= limit:
        return text
    kept = text[: max(limit - 6, 0)]
    if (line_end := kept.rfind("\n")) > len(kept) // 2:
        kept = kept[: line_end + 1]
    kept = re.sub(r"&\w{0,3}$", "", re.sub(r"<[^<>]*$", "", kept))
    kept = kept.rstrip("`")
    if kept.count("```") % 2:
        return f"{kept}…\n```"
    return f"{kept}…`" if kept.rpartition("\n")[2].replace("```", "").count("`") % 2 else f"{kept}…"


def fit(text: str, controls: list[Block]) -> list[Block]:
    """The blocks of the text, with the controls at its mark for them, or else last."""
    above, marked, below = text.partition(BUTTONS)
    head, rest = _parts(above)[: MAX_BLOCKS - len(controls)], _parts(below.replace(BUTTONS, ""))
    limit = 2 * MAX_TEXT
    while True:
        first = min(2 * MAX_TEXT, limit * OPENING_SHARE) if marked else limit
        blocks = [_block(kind, piece) for kind, body in head for piece in _split(clip(body, first))]
        blocks = [block | {"expand": True} if marked and block["type"] == "section" else block for block in blocks]
        whole = (part for part in rest if len(part[1]) <= limit or not _COMMAND.search(part[1]))
        pieces = [(kind, piece) for kind, body in whole for piece in _split(clip(body, limit))]
        blocks += controls + [_block(kind, piece) for kind, piece in _joined(pieces)]
        if limit < 20 or (len(blocks) <= MAX_BLOCKS and len(json.dumps(blocks)) <= MAX_MESSAGE):
            return blocks[:MAX_BLOCKS]
        limit = limit * 4 // 5


def _parts(text: str) -> list[tuple[str, str]]:
    pieces = re.split(f"([{SECTION}{CONTEXT}])", SECTION + text)
    return [(kind, body.strip("\n ")) for kind, body in zip(pieces[1::2], pieces[2::2], strict=True) if body.strip()]


def _joined(pieces: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Slack folds each long section behind "see more", so a few long ones take the least room."""
    joined: list[tuple[str, str]] = []
    for kind, text in pieces:
        if joined and joined[-1][0] == kind == SECTION and len(joined[-1][1]) + len(text) + 2 <= MAX_TEXT:
            text = f"{joined.pop()[1]}\n\n{text}"
        joined.append((kind, text))
    return joined


def _split(text: str) -> list[str]:
    """Prose that is too long for one section goes on in the next."""
    at = text.rfind("\n", 0, MAX_TEXT)
    if len(text) <= MAX_TEXT or at < 1 or text.count("```", 0, at) % 2 or not text[at:].strip():
        return [clip(text, MAX_TEXT)]
    return [text[:at], *_split(text[at:].lstrip("\n"))]


def _block(kind: str, text: str) -> Block:
    element = {"type": "mrkdwn", "text": text, "verbatim": True}
    return {"type": "section", "text": element} if kind == SECTION else {"type": "context", "elements": [element]}
