"""Amounts whose unit cannot have been meant: `memory: 128m`, `memory: 512`, `memory: 512Gi`, `cpu: 500`."""

import re

from bot.diagnosis.context import Context
from bot.inventory import revisions
from bot.model import podspec, quantity, templates
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.fields import FieldEdit
from bot.model.raw import Raw, mapping

_MOST_CORES = 100  # from here on, a bare number that no node could hold is taken for millicores
_BYTES_A_CORE = 512 << 20  # unless the memory is in proportion to so many cores
_MOST_GIBIBYTES = 100  # likewise for Gi in place of Mi, when it is also several times the largest node


def _ran_with(context: Context, resource: str, written: str, right: str) -> bool:
    """Whether the last revision that ran had this very number in the smaller unit."""
    last = revisions.last_that_ran(context.workload, context.snapshot)
    now = dict(context.model.spec.requests).get(resource, 0)
    return last is not None and dict(last.requests).get(resource) == now - quantity.parse(written) + quantity.parse(
        right
    )


def _cpu(context: Context, text: str, container: Raw) -> str | None:
    if match := re.fullmatch(r"(\d{1,5})Mi?", text):
        return f"{match[1]}m"
    cores = quantity.parse(text) // 1000 if re.fullmatch(r"\d{1,5}k?", text) else 0  # the API server writes 1000 as 1k
    if cores < 10 or cores * 1000 <= context.index.largest("cpu"):
        return None
    absurd = cores >= _MOST_CORES and podspec.container_requests(container)["memory"] // 1000 < cores * _BYTES_A_CORE
    return f"{cores}m" if absurd or _ran_with(context, "cpu", text, f"{cores}m") else None


def _bytes(context: Context, resource: str, text: str) -> str | None:
    if re.fullmatch(r"[1-9]\d{0,5}m", text):
        return f"{text[:-1]}Mi"
    if re.fullmatch(r"[1-9]\d{0,4}|[1-9]\d?k", text):
        number = quantity.parse(text) // 1000
        return f"{number}Mi" if number >= 32 else f"{number}Gi"
    match = re.fullmatch(r"(\d{2,4})([GT]i?)", text)
    if (
        match is None
        or resource != "memory"
        or not 0 < (largest := context.index.largest(resource)) < quantity.parse(text)
    ):
        return None
    right = match[1] + match[2].replace("G", "M").replace("T", "G")
    can_get_larger_nodes = context.snapshot.all("NodePool") or context.snapshot.all("ComputeClass")
    absurd = int(match[1]) >= _MOST_GIBIBYTES and quantity.parse(text) >= 8 * largest and not can_get_larger_nodes
    return right if absurd or _ran_with(context, resource, text, right) else None


def _corrected(context: Context, container: Raw, resource: str, written: object) -> str | None:
    text = str(written).strip()
    if resource == "cpu":
        return _cpu(context, text, container)
    return _bytes(context, resource, text) if quantity.is_bytes(resource) else None


def _stops_the_pod(side: str, resource: str, written: object, right: str, requests: Raw) -> bool:
    """A tiny request stops nothing, nor does a huge limit, unless that also stands as the request."""
    if quantity.parse(written) > quantity.parse(right):
        return side == "requests" or resource not in requests
    return side == "limits"


def findings(context: Context, refused: bool = False) -> list[Finding]:
    """`refused` says that the API server turns the pods away, which any of these typos can bring about."""
    found = []
    for container in podspec.containers(context.workload.spec):
        name, typos, edits = str(container.get("name")), [], []
        for side in ("requests", "limits"):
            for resource, written in mapping(container, "resources", side).items():
                field = context.workload.container_field(name, "resources", side, resource)
                if right := _corrected(context, container, resource, written):
                    setting = context.setting(field)
                    as_typed = setting.value if setting and templates.same_amount(setting.value, written) else written
                    typos.append((side, resource, as_typed, right))
                    edits.append(FieldEdit(field, right))
        requests = mapping(container, "resources", "requests")
        if any(refused or _stops_the_pod(*typo, requests) for typo in typos):
            phrase = say("capacity.unit_typo", container=name, typos=typos)
            found.append(Finding(Cause.UNIT_TYPO, phrase, edits[0].field, tuple(edits)))
    return found
