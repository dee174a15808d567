"""The change in "what if ...", however it is put. Either every part of it is understood, or none is simulated."""

import re
from typing import Any

from bot.model.question import HALF, WhatIf
from bot.questions import markup
from bot.questions.numbers import in_digits

_RESOURCES = {"mem": "memory", "ram": "memory", "cpus": "cpu", "core": "cpu", "cores": "cpu"}
_RESOURCES |= {"gpu": "nvidia.com/gpu", "gpus": "nvidia.com/gpu"}
_RESOURCE = r"(?P<resource>cpus?|cores?|memory|mem|ram|gpus?|ephemeral-storage|[\w-]+\.[\w.-]+/[\w.-]+)"
_QUANTITY = r"(?<![\w.-])(?P<number>\d{1,12}(?:\.\d{1,6})?) ?(?P<unit>m|[kmgt]i?b?)?(?![\w-])"
_UNITS = {"ki": "Ki", "mi": "Mi", "gi": "Gi", "ti": "Ti", "k": "k", "m": "M", "g": "G", "t": "T", "": ""}
_REQUESTS = (
    rf"{_QUANTITY} (?:(?:more|extra|of) )?{_RESOURCE}\b",
    rf"\b{_RESOURCE}\b(?:(?! and )[a-z =:]){{1,40}}?(?:from \S+ to )?{_QUANTITY}"
    r"(?! ?(?:more|nodes?|replicas?))(?: cores?)?",
    r"(?<![\w.-])(?P<number>\d{1,12}(?:\.\d{1,6})?) ?(?P<unit>m|[mgt]i?b?)(?![\w-])(?P<resource>)",
)
_NAME = r"(?!(?:the|a|it|that|this|its|same|other|another)\b)([\w./=:-]*\w)"
_COUNT = r"(\d{1,4}|an?|another)"
_NODES = (
    rf"(?:(?:\badd\w*|\bhad|\bwith|\+) ?{_COUNT}(?: more| extra| new)? nodes?|\b{_COUNT} (?:more|extra|new) nodes?"
    rf"|\b{_COUNT} nodes? more|\b(another) node)(?: (?:to|in) (?:the )?(?:(zone )|pool )?{_NAME}(?: pool)?)?"
)
_TOLERATE = (
    rf"\b(?:tolerat(?:e|es|ed|ing)|toleration (?:for|of)) (?:the )?(?:taint )?{_NAME}(?: taints?| nodes| pool)?"
    rf"|{_NAME} toleration\b"
)
_REPLICAS = (
    r"\breplica(?:s|count)\b[a-z =:]{1,20}?(\d{1,4})\b|\b(\d{1,4}) (?:replicas?|cop(?:y|ies)|pods?)\b"
    r"|\bscaled?(?: it)?(?: up| down)? to (\d{1,4})\b"
)
_POOL = rf"\b(?:on|onto|to|use|used|uses|in) (?:the )?(?:(?:node ?)?pool {_NAME}|{_NAME} (?:node ?)?pool\b)"
# Left over once the known changes are taken out, these show that something else was asked as well.
_UNREAD = re.compile(
    r"(?<![\w-])(?:\d[\d.]*[a-z]{0,3}|not|dont|didnt|remove\w*|without|limits?|by|add(?:ed)?|affinity|anti-affinity"
    r"|(?:node)?selector|priority|max\w*|uncordon\w*|storage\w*|quota|half|halv\w+|doubl\w+)(?![\w-])"
    r"|\band (?:we|i) (?!\s)(?!\w+ +(?:and|$))"
)


def requests_in(text: str) -> tuple[dict[str, str], str]:
    """Each resource's quantity, and the text without them."""
    found: dict[str, str] = {}

    def take(match: re.Match[str]) -> str:
        name, unit = match["resource"].lower(), match["unit"] or ""
        resource = _RESOURCES.get(name, name) or ("cpu" if unit == "m" else "memory")
        is_milli = unit == "m" or (resource == "cpu" and unit == "M")
        found[resource] = match["number"] + ("m" if is_milli else _UNITS[unit.lower().removesuffix("b")])
        return " "

    text = re.sub(r"(?i)(?<=\d) ?(milli-?(?:cores?|cpus?))\b", "m", in_digits(text))
    text = re.sub(r"(?i)(?<=\d) ?(?:(gig)|meg)(?:abyte)?s?\b", lambda match: "Gi" if match[1] else "Mi", text)
    for pattern in _REQUESTS:
        text = re.sub(pattern, take, text, flags=re.I)
    return found, text


def what_if(text: str) -> WhatIf | None:
    text = " ".join(markup.plain(text).replace("'", "").split())[:1000]
    if re.search(rf"(?i)\b(?:limits?|by|(?:more|less|extra) {_RESOURCE}|nodes? (?:with|of|had))\b", text):
        return None  # a relative change, a limit or a node's size is not a new request
    requests, rest = requests_in(text)
    fields: dict[str, Any] = {"requests": requests} if requests else {}
    rest = rest.lower()

    def take(pattern: str) -> list[str]:
        nonlocal rest
        match = re.search(pattern, rest)
        rest = f"{rest[: match.start()]} {rest[match.end() :]}" if match else rest
        return [group for group in match.groups() if group] if match else []

    if nodes := take(_NODES):
        fields["add_nodes"] = int(nodes[0]) if nodes[0].isdecimal() else 1
        if nodes[1:] and nodes[-1] not in ("pool", "cluster"):
            is_zone = len(nodes) == 3 or re.search(r"\d-?[a-z]$", nodes[-1])
            fields["zone" if is_zone else "pool"] = nodes[-1]
    if taint := take(_TOLERATE):
        fields["tolerate"] = taint[0]
        rest = re.sub(r"\badd(?:ed)?\b", "", rest)
    if replicas := take(_REPLICAS):
        fields["replicas"] = int(replicas[0])
    if "pool" not in fields and (pool := take(_POOL)):
        fields["pool"] = pool[0]
    if re.search(r"\bhal(?:f|v\w+)\b", rest) and not requests:
        named = [_RESOURCES.get(name, name) for name in re.findall(rf"\b{_RESOURCE}\b", rest)]
        if halved := named or (["cpu", "memory"] if "request" in rest else []):
            fields["requests"], rest = dict.fromkeys(halved, HALF), re.sub(r"\bhal(?:f|v\w+)\b", "", rest)
    return WhatIf(**fields) if fields and not _UNREAD.search(rest) else None
