"""Amounts whose unit cannot have been meant: `memory: 128m`, `memory: 512`, `cpu: 500`."""

import re

from bot.diagnosis.case import Subject
from bot.model import podspec, quantity
from bot.model.diagnosis import Edit, Finding, say
from bot.model.raw import Raw, dig, mapping

_MOST_CORES = 100  # from here on, a bare number that no node could hold is taken for millicores
_BYTES_A_CORE = 512 << 20  # unless the memory is in proportion to so many cores


def corrected(resource: str, written: object, largest_cpu: int, memory: int = 0) -> str | None:
    text = str(written).strip()
    if resource == "cpu":
        # The API server respells 1000 as 1k.
        cores = quantity.parse(text) // 1000 if re.fullmatch(r"\d{1,5}k?", text) else 0
        absurd = cores >= _MOST_CORES and cores * 1000 > largest_cpu and memory // 1000 < cores * _BYTES_A_CORE
        return f"{cores}m" if absurd else None
    if not quantity.is_bytes(resource):
        return None
    if re.fullmatch(r"[1-9]\d{0,5}m", text):
        return f"{text[:-1]}Mi"
    return f"{text}Mi" if re.fullmatch(r"[1-9]\d{1,4}", text) and int(text) >= 32 else None


def _stops_the_pod(side: str, resource: str, requests: Raw) -> bool:
    """A tiny request stops nothing, nor does a huge limit, unless that also stands as the request."""
    if resource == "cpu":
        return side == "requests" or "cpu" not in requests
    return side == "limits"


def findings(subject: Subject, refused: bool = False) -> list[Finding]:
    """`refused` says that the API server turns the pods away, which any of these typos can bring about."""
    largest = max((info.node.allocatable.get("cpu", 0) for info in subject.snapshot.nodes.values()), default=0)
    found = []
    for container in podspec.containers(subject.template.spec):
        name, field = str(container.get("name")), f"resources/{container.get('name')}"
        typos = []
        for side in ("requests", "limits"):
            for resource, live in mapping(container, "resources", side).items():
                path = subject.keys.request(name, resource, [side])
                written = (dig(subject.keys.merged, *path) if path else None) or live
                if right := corrected(resource, written, largest, podspec.container_requests(container)["memory"]):
                    typos.append((side, resource, written, right, path))
        asked = mapping(container, "resources", "requests")
        if any(refused or _stops_the_pod(side, resource, asked) for side, resource, *_ in typos):
            edits = tuple(Edit(field, right, (side, resource)) for side, resource, _, right, _ in typos)
            phrase = say("capacity.unit_typo", container=name, typos=[typo[:4] for typo in typos])
            found.append(Finding("unit-typo", phrase, 1, subject.keys.at(typos[0][4]), edits, (field,)))
    return found
