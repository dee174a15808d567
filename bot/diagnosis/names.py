"""When two names are taken for the same one."""

import re
from collections.abc import Iterable

from msgspec.structs import replace
from rapidfuzz.distance import OSA

from bot.model.diagnosis import Edit, Finding

_DECORATION = {"cc", "np", "ng", "pool", "nodepool", "nodegroup", "nodes", "node", "class"}
_OPPOSING_PREFIXES = ("un", "in", "no", "ex", "x")  # trusted and untrusted, large and xlarge
_KINDS = re.compile(r"[cgt]pu|rw[ox]|rox|ssd|hdd|arm|amd|[lzg]rs\b|[enxz]fs\b|ebs\b")
_SHORT_FORMS = {"creds": "credentials", "cred": "credentials", "secrets": "secret", "conf": "config", "cfg": "config"}


def words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def _bare(name: str) -> list[str]:
    return [word for word in words(name) if word not in _DECORATION]


def stem(name: str) -> str:
    """A pool's name without the affixes that differ between key styles: `np-search` and `search-cc` are `search`."""
    return "".join(_bare(name)) or name.lower()


def _marks(name: str) -> list[str]:
    return re.findall(r"\d+", name) + [word for word in words(name) if len(word) == 1 and word.isalpha()]


def _mean_different_things(a: str, b: str) -> bool:
    if _marks(a) != _marks(b):
        return True
    kinds = _KINDS.findall(a), _KINDS.findall(b)
    if len(kinds[0]) == len(kinds[1]) and kinds[0] != kinds[1]:
        return True
    for x, y in zip(words(a), words(b), strict=False):
        shorter, longer = sorted((x, y), key=len)
        if any(longer == prefix + shorter for prefix in _OPPOSING_PREFIXES) or (len(x) == len(y) <= 3 and x[0] != y[0]):
            return True
    return False


def is_typo(typed: str, name: str) -> bool:
    """A slip of a key or two. Numbers and lone letters tell things apart, so `edge-1` is no typo of `edge-2`."""
    a, b = typed.lower(), name.lower()
    if words(a) == words(b):
        return True
    if min(len(a), len(b)) < 4 or _mean_different_things(a, b):
        return False
    distance = OSA.distance(a, b)
    # Two edits within one word make `internal` of `external`: a long name may only gain or lose two letters.
    return distance == 1 or (distance == 2 and len(a) >= 9 and abs(len(a) - len(b)) == 2)


def is_pool_typo(typed: str, name: str) -> bool:
    return is_typo(typed, name) or is_typo("-".join(_bare(typed)) or typed, "-".join(_bare(name)) or name)


def meant(typed: str, names: Iterable[str]) -> str | None:
    """The one name that `typed` is a typo or a short form of."""

    def spelt_out(name: str) -> list[str]:
        return [_SHORT_FORMS.get(word, word) for word in words(name)]

    def is_short_form(name: str) -> bool:
        a, b = spelt_out(typed), spelt_out(name)
        return len(a) == len(b) > 1 and all(
            x == y or (len(x) > 2 and y.startswith(x)) for x, y in zip(a, b, strict=True)
        )

    found = {name for name in names if name != typed and (is_typo(typed, name) or is_short_form(name))}
    return found.pop() if len(found) == 1 else None


def completed(typed: str, names: Iterable[str]) -> str | None:
    """For a name that is known to be wrong: the one that it misspells, or else the only one with all its words."""
    every = list(names)
    longer = [name for name in every if set(words(typed)) < set(words(name))]
    return meant(typed, every) or (longer[0] if len(longer) == 1 else None)


def corrected(finding: Finding, typed: str, right: str | None) -> Finding:
    """A finding about a name, as a change in the repo if the right name is known."""
    return replace(finding, layer=1, edits=(Edit("name", right, old=typed),)) if right else finding


def nearest(typed: str, names: Iterable[str], count: int = 5) -> list[str]:
    return sorted(set(names), key=lambda name: (-OSA.normalized_similarity(typed.lower(), name.lower()), name))[:count]


def resembling(typed: str, names: Iterable[str]) -> list[str]:
    """The nearest names, without those that have little in common with it."""
    near = nearest(typed, names)
    return [
        name
        for name in near
        if OSA.normalized_similarity(typed.lower(), name) >= 0.5 or {*words(typed)} & {*words(name)}
    ]


def holds(text: str, name: str) -> bool:
    """Whether `name` stands in `text` as whole words."""
    return bool(name) and f"-{'-'.join(words(name))}-" in f"-{'-'.join(words(text))}-"
