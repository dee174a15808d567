"""The pools that a cluster's other releases select, by their files in the repo."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from bot.inventory.labels import Label, is_pool_key
from bot.model import podspec, selectors, templates
from bot.model.raw import Raw, items, walk
from bot.model.release import Neighbour
from bot.model.selectors import Toleration

ENOUGH_SIBLINGS = 3  # fewer say little about a cluster's style
_MOST_REMEMBERED = 50_000
_remembered: dict[int, tuple[Raw, frozenset[Label]]] = {}  # by the tree's id; holding the tree keeps that id its own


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
    """The pool labels that a file's selectors and node affinities require. A file is walked once for all questions."""
    known = _remembered.get(id(tree))
    if known is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        known = _remembered[id(tree)] = tree, frozenset(label for label in _selected(tree) if is_pool_key(label.key))
    return known[1]


def tolerations_in(tree: Raw) -> list[Toleration]:
    lists = (value for path, value in walk(tree) if str(path[-1]).lower() == "tolerations")
    return [selectors.toleration(raw) for value in lists for raw in items(value)]


class Siblings:
    def __init__(self, releases: Sequence[Neighbour]) -> None:
        self._releases = releases

    @cached_property
    def _alike(self) -> dict[frozenset[Label], list[Neighbour]]:
        found = defaultdict(list)
        for sibling in self._releases:
            found[labels_in(sibling.values.data)].append(sibling)
        return {labels: releases for labels, releases in found.items() if labels}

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
