"""When two names are taken for the same one."""

import re
from collections.abc import Iterable

from rapidfuzz.distance import OSA

_DECORATION = {"cc", "np", "ng", "pool", "nodepool", "nodegroup", "nodes", "node", "class"}
_OPPOSING_PREFIXES = ("un", "in", "no", "ex", "x")  # trusted and untrusted, large and xlarge
_KINDS = re.compile(r"[cgt]pu|rw[ox]|rox|ssd|hdd|arm|amd|[lzg]rs\b|[enxz]fs\b|ebs\b")
_SPELLINGS = {
    **dict.fromkeys(("x86_64", "x86-64", "x64", "amd46"), "amd64"),
    **dict.fromkeys(("aarch64", "arm46"), "arm64"),
    **dict.fromkeys(("hostname", "host"), "kubernetes.io/hostname"),
    **dict.fromkeys(("zone", "kubernetes.io/zone"), "topology.kubernetes.io/zone"),
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "topology.kubernetes.io/hostname": "kubernetes.io/hostname",
}
_RENAMED_PREFIXES = (
    ("failure-domain.beta.", "topology."),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("node.kubernetes.io/", "node-role.kubernetes.io/"),
)
_SHORT_FORMS = {"creds": "credentials", "cred": "credentials", "secrets": "secret", "conf": "config", "cfg": "config"}


def words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def _bare(name: str) -> list[str]:
    return [word for word in words(name) if word not in _DECORATION]


def stem(name: str) -> str:
    """A pool's name without the affixes that differ between key styles: `np-search` and `search-cc` are `search`."""
    return "".join(_bare(name)) or name.lower()


def _marks(name: str) -> list[str]:
    return re.findall(r"\d+(?:[a-z]\b)?", name) + [word for word in words(name) if len(word) == 1 and word.isalpha()]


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


def _has_two_letters_swapped(a: str, b: str) -> bool:
    pairs = (n for n in range(len(a) - 1) if len(a) == len(b) > 2 and a[n : n + 2].isalpha())
    return any(a[:n] + a[n + 1] + a[n] + a[n + 2 :] == b for n in pairs)


def is_typo(typed: str, name: str) -> bool:
    """A slip of a key or two. Numbers and lone letters tell things apart, so `edge-1` is no typo of `edge-2`."""
    a, b = typed.lower(), name.lower()
    if words(a) == words(b) or _has_two_letters_swapped(a, b):
        return True
    lost_a_letter = len(a) == 3 == len(b) - 1 and (a[0], a[-1]) == (b[0], b[-1])
    if (min(len(a), len(b)) < 4 and not lost_a_letter) or _mean_different_things(a, b):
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


def label_meant(typed: str, present: Iterable[str]) -> str | None:
    """The one label key or value that `typed` is a typo of, or another spelling of."""
    respelt = _SPELLINGS.get(typed.lower(), typed)
    for old, new in _RENAMED_PREFIXES:
        respelt = new + typed.removeprefix(old) if typed.startswith(old) else respelt
    every = set(present)
    near = [name for name in every if name != typed and is_typo(typed, name)]
    return respelt if respelt != typed and respelt in every else near[0] if len(near) == 1 else None


def completed(typed: str, names: Iterable[str]) -> str | None:
    """For a name that is known to be wrong: the one that it misspells, or else the only one with all its words."""
    every = list(names)
    longer = [name for name in every if set(words(typed)) < set(words(name))]
    return meant(typed, every) or (longer[0] if len(longer) == 1 else None)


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
