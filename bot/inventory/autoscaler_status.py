"""cluster-autoscaler's status ConfigMap, in its text form (up to 1.29) and its YAML form.

Both list node groups with the same words, so one reader of those words serves, and survives new fields.
"""

import re
from functools import lru_cache

from msgspec import Struct

from bot.inventory import names
from bot.model.raw import dig, moment
from bot.model.snapshot import Snapshot


class Group(Struct, frozen=True):
    name: str
    registered: int
    target: int
    maximum: int
    scale_up: str  # InProgress, Backoff, NoActivity, Unhealthy
    since: float | None = None
    error: str = ""

    def serves(self, pool: str) -> bool:
        """GKE cuts the cluster's and the pool's names to 32 characters together, leaving each at least 16."""
        gke = re.fullmatch(r"gk[e3]-(.{33,})-[0-9a-f]{8}-grp", self.name)
        cut = gke and any(gke[1].endswith(f"-{pool[:length]}") for length in range(16, len(pool)))
        return bool(cut) or names.holds(self.name, pool)


def groups(snapshot: Snapshot) -> tuple[Group, ...]:
    status = snapshot.get("ConfigMap", "cluster-autoscaler-status", "kube-system")
    return parse(str(dig(status.spec, "data", "status") or "")) if status else ()


def at_zero(snapshot: Snapshot) -> list[Group]:
    return [group for group in groups(snapshot) if not group.registered]


@lru_cache(maxsize=16)
def parse(text: str) -> tuple[Group, ...]:
    listing = re.split(r"(?im)^nodeGroups:", text, maxsplit=1)[1:]
    entries = re.split(r"(?m)^ {0,2}(?:- |(?=Name:))", listing[0]) if listing else []
    return tuple(group for entry in entries if (group := _group(entry)))


def _find(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.I)
    return match[1].strip("'\" ") if match else ""


def _message(scale_up: str) -> str:
    """YAML folds a long message over the further-indented lines that follow it."""
    match = re.search(r"(?m)^( *)errorMessage: (?:[|>]-?)?(.*(?:\n\1 +.*)*)", scale_up)
    text = " ".join(match[2].split()) if match else ""
    return text[1:-1].replace("''", "'") if text.startswith(("'", '"')) else text


def _group(entry: str) -> Group | None:
    name, maximum = _find(r"\bname:[ \t]*(\S+)", entry), _find(r"maxSize[=:] ?(\d+)", entry)
    if not name or not maximum:
        return None
    scale_up = _find(r"(?s)scaleUp:(.*?)(?:scaleDown:|\Z)", entry)
    since = _find(r"lastTransitionTime:\s*[\"']?(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)", scale_up)
    return Group(
        name=name.rpartition("/")[2],
        registered=int(_find(r"\bregistered=(\d+)", entry) or _find(r"\btotal: (\d+)", entry) or 0),
        target=int(_find(r"cloudProviderTarget[=:] ?(\d+)", entry) or 0),
        maximum=int(maximum),
        scale_up=_find(r"status: (\w+)", scale_up) or _find(r"^\s*(\w+)", scale_up),
        since=moment(since) if since and not since.startswith("0001") else None,
        error=_message(scale_up) or _find(r"errorCode: (.+)", scale_up),
    )
