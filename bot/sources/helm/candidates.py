"""The values keys that might feed a scheduling field. Only a render says which of them do."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bot.model.raw import KeyPath, Raw, dig, walk
from bot.sources.helm.charts import Part

MAX_CANDIDATES = 3000
# The field, by how a key's name ends.
_ENDINGS = {
    "nodeSelector": "nodeselectors?",
    "tolerations": "tolerations",
    "affinity": "(?<!node)(?<!pod)(?<!anti)(?<!session)affinity",
    "topologySpreadConstraints": "topologyspreadconstraints",
    "priorityClassName": "priorityclass(?:name)?",
    "strategy": "strategy",
    "storageClass": "storageclass(?:name)?",
    "resources": "resources",
}
_NAME = re.compile("|".join(f"(?P<{field}>{ending})$" for field, ending in _ENDINGS.items()), re.I)
_TYPES: dict[str, tuple[type, ...]] = {
    "priorityClassName": (str,),
    "storageClass": (str,),
    "strategy": (dict,),
    "resources": (dict,),
    "tolerations": (list, str),
    "topologySpreadConstraints": (list, str),
}
_COMPONENT_KEYS = {"image", "replicas", "replicaCount", "resources", "nodeSelector", "tolerations", "affinity"}
_CLAIM_KEYS = {"size", "accessMode", "accessModes", "existingClaim"}
_ACTION = re.compile(r"\{\{(?!-? ?/\*)(.{0,2000}?)\}\}", re.S)
_REFERENCE = re.compile(r"((?:\.\w+)+)|\"(\w+)\"")
_VALUES = re.compile(r"\.Values((?:\.\w+)+)")
# A field and what fills it, whatever that is called: `with .Values.placement`, then `nodeSelector: toYaml .`
_FILLED = re.compile(
    r"^(?P<before>.*)\n[ -]*(?P<field>nodeSelector|tolerations|affinity|priorityClassName|storageClass)(?:Name)?:"
    r"\s*(?P<after>\{\{.*)",
    re.M,
)


class Candidate(NamedTuple):
    path: KeyPath
    field: str
    guess: bool = False  # neither the values nor a template spell this path out


class Mentions(NamedTuple):
    """What one chart's templates say of values."""

    prefix: KeyPath
    keys: dict[KeyPath, str]
    scopes: set[KeyPath]  # paths that are used as a whole, as by `with`
    relative: dict[str, str]  # names read from such a scope, and their fields


def field_of(name: str | int) -> str | None:
    return found.lastgroup if (found := _NAME.search(str(name))) else None


def mentions(part: Part) -> Mentions:
    found = Mentions(part.prefix, {}, set(), {})
    for chain, quoted in set(_REFERENCE.findall(" ".join(_ACTION.findall(part.templates)).replace(").", "."))):
        names = chain.split(".")[1:] or [quoted]
        path = tuple(names[names.index("Values") + 1 :]) if "Values" in names else None
        if path is not None:
            found.scopes.add(path)
        for index, name in enumerate(path or names):
            if field := field_of(name):
                if path:
                    found.keys[path[: index + 1]] = field
                else:
                    found.relative[name] = field
    for filled in _FILLED.finditer(part.templates):
        scoped = "with " in filled["before"] and re.search(r" \.(?!\w)", filled["after"])
        if source := _VALUES.search(filled["after"]) or (scoped and _VALUES.search(filled["before"])):
            found.keys.setdefault(tuple(source[1].split(".")[1:]), filled["field"])
    return found


def candidates(charts: Sequence[Mentions], effective: Raw) -> list[Candidate]:
    found: dict[KeyPath, Candidate] = {}
    for candidate in _proposals(charts, effective):
        if candidate.path not in found and _can_hold(effective, candidate):
            found[candidate.path] = candidate
    # A key inside another one is only a piece of that field.
    whole = [c for c in found.values() if not any(c.path[:end] in found for end in range(1, len(c.path)))]
    return whole[:MAX_CANDIDATES]


def _proposals(charts: Sequence[Mentions], effective: Raw) -> Iterator[Candidate]:
    everything = list(walk(effective))
    for path, _ in everything:
        if field := field_of(path[-1]):
            yield Candidate(path, field)
    for chart in charts:
        for path, field in sorted(chart.keys.items()):
            yield Candidate(path if path[0] == "global" else (*chart.prefix, *path), field)
    for chart in charts:
        depth = len(chart.prefix)
        for path, value in [((), effective), *everything]:
            if not isinstance(value, dict) or path[:depth] != chart.prefix:
                continue
            if path and str(path[-1]).lower().endswith(("annotations", "labels")):  # these hold only text
                continue
            component = len(path) == depth or path == ("global",) or not _COMPONENT_KEYS.isdisjoint(value)
            # A map of components is ranged over, and a new key in it would be taken for one more.
            scope = path[depth:] in chart.scopes and value and not all(isinstance(v, dict) for v in value.values())
            for name, field in sorted(chart.relative.items()):
                if not _CLAIM_KEYS.isdisjoint(value) if field == "storageClass" else component or scope:
                    yield Candidate((*path, name), field, guess=True)


def _can_hold(effective: Raw, candidate: Candidate) -> bool:
    path = candidate.path
    parents: list[Any] = [dig(effective, *path[:end]) for end in range(1, len(path)) if isinstance(path[end], str)]
    if any(parent and not isinstance(parent, dict) for parent in parents):
        return False
    value = dig(effective, *path)
    if isinstance(value, dict) and candidate.field == "resources":
        return not value or not {"requests", "limits"}.isdisjoint(value)
    if isinstance(value, dict) and candidate.field == "nodeSelector":
        return not any(isinstance(item, dict | list) for item in value.values())
    empty_list_as_map = value in ({}, []) and candidate.field in ("nodeSelector", "tolerations", "affinity")
    return value is None or empty_list_as_map or isinstance(value, _TYPES.get(candidate.field, (dict, str)))
