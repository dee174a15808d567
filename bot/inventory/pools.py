"""A cluster's node pools, and the label keys that name them."""

from collections import Counter
from functools import cached_property

from bot.inventory import taints
from bot.inventory.labels import CONVENTIONAL_KEYS, SHARED_TRAITS, Label, is_pool_key
from bot.inventory.siblings import ENOUGH_SIBLINGS, Siblings
from bot.model.causes import Cause
from bot.model.node_index import NodeSet
from bot.model.objects import Node
from bot.model.raw import items
from bot.model.selectors import Taint, Toleration
from bot.model.snapshot import Snapshot

UNNAMED = "(unlabelled)"


class Pools:
    def __init__(self, snapshot: Snapshot, siblings: Siblings) -> None:
        self.index, self.siblings = snapshot.index, siblings
        declared = (items(pool.spec, "template", "spec", "startupTaints") for pool in snapshot.all("NodePool"))
        self._startup_keys = {str(taint.get("key")) for listed in declared for taint in listed}

    def cause_of(self, taint: Taint) -> Cause:
        """Knows the start-up taints that this cluster's NodePools declare, too."""
        return Cause.STARTUP_TAINT if taint.key in self._startup_keys else taints.cause_of(taint)

    def is_pool_taint(self, taint: Taint) -> bool:
        return taint.repels and self.cause_of(taint) == Cause.TAINT

    @cached_property
    def pool_taints(self) -> dict[Taint, NodeSet]:
        return {taint: nodes for taint, nodes in sorted(self.index.tainted.items()) if self.is_pool_taint(taint)}

    def admitting(self, tolerations: tuple[Toleration, ...]) -> NodeSet:
        """The nodes whose pool taints are all tolerated."""
        return self.index.tolerated(tolerations, self.pool_taints.__contains__)

    def common_taints(self, nodes: NodeSet) -> list[Taint]:
        return [taint for taint, tainted in self.pool_taints.items() if nodes and not nodes & ~tainted]

    @cached_property
    def keys(self) -> list[str]:
        """The label keys that name pools, the cluster's own style first. Without nodes, the siblings' keys."""
        used = self.siblings.keys
        if not self.index.everything:
            return [key for key, _ in used.most_common()]
        trusted = used if self.siblings.count >= ENOUGH_SIBLINGS else Counter()
        taint_words = Counter(word for taint in self.pool_taints for word in (taint.key, taint.value))

        def rank(key: str) -> tuple[int, bool, int, bool, int, str]:
            known = CONVENTIONAL_KEYS.index(key) if key in CONVENTIONAL_KEYS else len(CONVENTIONAL_KEYS)
            return -trusted[key], bool(SHARED_TRAITS.search(key)), -taint_words[key], not used[key], known, key

        return sorted(filter(is_pool_key, self.index.labelled), key=rank)

    @property
    def style(self) -> str | None:
        return self.keys[0] if self.keys else None

    @cached_property
    def members(self) -> dict[Label, NodeSet]:
        """The nodes of each label that could name a pool."""
        labelled = self.index.labelled
        return {Label(key, value): nodes for key in self.keys for value, nodes in sorted(labelled.get(key, {}).items())}

    @cached_property
    def named(self) -> dict[Label, NodeSet]:
        """The pools. Each node is in one at most: that of the first of `keys` that it has."""
        found, left = {}, self.index.everything
        for label, nodes in self.members.items():
            if nodes & left:
                found[label] = nodes & left
                left &= ~nodes
        return dict(sorted(found.items()))

    @cached_property
    def by_name(self) -> dict[str, NodeSet]:
        found: dict[str, NodeSet] = {}
        left = self.index.everything
        for label, nodes in self.named.items():
            found[label.name] = found.get(label.name, 0) | nodes
            left &= ~nodes
        return found | ({UNNAMED: left} if left else {})

    def label_of(self, node: Node) -> Label | None:
        return next((Label(key, node.labels[key]) for key in self.keys if key in node.labels), None)

    def name_of(self, node: Node) -> str:
        label = self.label_of(node)
        return label.name if label else UNNAMED

    def title(self, nodes: NodeSet) -> str:
        found = sorted(name for name, members in self.by_name.items() if members & nodes)
        return ", ".join(found[:3]) + (f" and {len(found) - 3} more" if len(found) > 3 else "")
