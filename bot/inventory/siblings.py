"""The pools that a cluster's other releases select, by their files in the repo."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from bot.inventory.labels import Label, is_pool_key
from bot.model import podspec, selectors, templates
from bot.model.raw import Raw, items, walk
from bot.model.release import Neighbour
from bot.model.same import Same
from bot.model.selectors import Toleration

ENOUGH_SIBLINGS = 3  # fewer say little about a cluster's style
_Groups = dict[frozenset[Label], list[Neighbour]]


def _selected(tree: Raw) -> Iterator[Label]:
    for path, value in walk(tree):
        if path[-1] == "nodeSelector" and isinstance(value, dict):
            yield from (Label(str(k), str(v)) for k, v in value.items() if v is not None and not templates.is_opaque(v))
        elif path[-2:] == ("nodeAffinity", podspec.REQUIRED):
            for rule in (
                rule for term in items(value, "nodeSelectorTerms") for rule in items(term, "matchExpressions")
            ):
                if rule.get("operator") == "In" and isinstance(rule.get("values"), list) and len(rule["values"]) == 1:
                    yield Label(str(rule.get("key")), str(rule["values"][0]))


def labels_in(tree: Raw) -> frozenset[Label]:
    """The pool labels that a file's selectors and node affinities require."""
    return frozenset(label for label in _selected(tree) if is_pool_key(label.key))


@lru_cache(maxsize=50_000)
def _labels_of(tree: Same[Raw]) -> frozenset[Label]:
    return labels_in(tree.value)


@lru_cache(maxsize=32)
def _by_labels(releases: Same[Sequence[Neighbour]]) -> _Groups:
    found = defaultdict(list)
    for release in releases.value:
        found[_labels_of(Same(release.values.data))].append(release)
    return {labels: alike for labels, alike in found.items() if labels}


def tolerations_in(tree: Raw) -> list[Toleration]:
    lists = (value for path, value in walk(tree) if str(path[-1]).lower() == "tolerations")
    return [selectors.toleration(raw) for value in lists for raw in items(value)]


class Siblings:
    def __init__(self, releases: Sequence[Neighbour], own_name: str = "") -> None:
        self._releases, self._own_name = releases, own_name

    @cached_property
    def _alike(self) -> _Groups:
        groups = _by_labels(Same(self._releases)).items()
        others = ((labels, [one for one in alike if one.name != self._own_name]) for labels, alike in groups)
        return {labels: alike for labels, alike in others if alike}

    @cached_property
    def labels(self) -> list[Label]:
        return list(dict.fromkeys(label for labels in self._alike for label in sorted(labels)))

    def selecting(self, label: Label | None) -> list[Neighbour]:
        return [sibling for labels, releases in self._alike.items() if label in labels for sibling in releases]

    @cached_property
    def keys(self) -> Counter[str]:
        """How many siblings select by each key."""
        found: Counter[str] = Counter()
        for labels, releases in self._alike.items():
            found.update(dict.fromkeys(sorted(label.key for label in labels), len(releases)))
        return found

    @cached_property
    def count(self) -> int:
        """Of those that select a pool."""
        return sum(map(len, self._alike.values()))
