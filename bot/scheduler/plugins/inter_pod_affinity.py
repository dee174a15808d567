"""InterPodAffinity: the pod's required affinity and anti-affinity, and the anti-affinity of the pods already there."""

from collections.abc import Hashable, Iterable, Iterator

from bot.model.node_index import NodeSet
from bot.model.objects import Node, Pod
from bot.model.podspec import PodTerm
from bot.model.snapshot import EVERYWHERE, NodeInfo
from bot.scheduler.plugin import Plugin, Pods, Rejection


class AffinityUnmet(Rejection, frozen=True):
    plugin = "InterPodAffinity"
    term: PodTerm
    anywhere: bool  # whether a matching pod exists in some other domain


class Repelled(Rejection, frozen=True):
    plugin = "InterPodAffinity"
    term: PodTerm
    other: Pod
    theirs: bool  # the term is the other pod's

    @property
    def gist(self) -> Hashable:
        return self.term, self.theirs


class _Domains:
    """What the pods in each topology domain mean for the incoming one."""

    def __init__(self) -> None:
        self.attracting: set[tuple[str, str]] = set()
        self.repelling: dict[str, dict[str, dict[tuple[PodTerm, bool], Repelled]]] = {}

    def count(self, other: Pod, node: Node, relation: "_Relation") -> None:
        attracting, repelling = relation
        self.attracting.update((key, node.labels[key]) for key in attracting if key in node.labels)
        for term, theirs in repelling:
            if (value := node.labels.get(term.topology_key)) is not None:
                domain = self.repelling.setdefault(term.topology_key, {}).setdefault(value, {})
                domain.setdefault((term, theirs), Repelled(term, other, theirs))

    def repelled(self, node: Node) -> Iterator[Repelled]:
        for key, domains in self.repelling.items():
            if key in node.labels:
                yield from domains.get(node.labels[key], {}).values()


_Relation = tuple[list[str], list[tuple[PodTerm, bool]]]


class InterPodAffinity(Plugin):
    def prepare(self) -> None:
        self.domains = _Domains()
        self.relations: dict[tuple[int, int, str], _Relation] = {}
        self.kept: list[Pod] = []  # keeps alive the objects whose ids are keys above
        terms, snapshot = self.pod.spec.affinity + self.pod.spec.anti_affinity, self.snapshot
        spaces = {space for term in terms for space in term.namespaces or (self.pod.namespace,)}
        for term in (term for term in terms if not term.namespace_selector.absent):
            spaces.update(space for space in snapshot.pods if self._covers(term, self.pod, space))
        others = [pod for space in spaces for pod in snapshot.pods_in(space)]
        for space in (self.pod.namespace, EVERYWHERE):
            others += [pod for pod in snapshot.repelling.get(space, {}).values() if pod.namespace not in spaces]
        for other in others:
            relation = self._relation(other)
            if (relation[0] or relation[1]) and other.occupies and other.node in snapshot.nodes:
                self.domains.count(other, snapshot.nodes[other.node].node, relation)
        self.attracts_itself = bool(self._relation(self.pod)[0])

    def _covers(self, term: PodTerm, owner: Pod, namespace: str) -> bool:
        if term.namespace_selector.absent:
            return namespace in (term.namespaces or (owner.namespace,))
        space = self.snapshot.get("Namespace", namespace)
        labels = space.labels if space else {"kubernetes.io/metadata.name": namespace}
        return namespace in term.namespaces or term.namespace_selector.matches(labels)

    def _selects(self, term: PodTerm, owner: Pod, target: Pod) -> bool:
        return term.selector.matches(target.labels) and self._covers(term, owner, target.namespace)

    def _relation(self, other: Pod) -> _Relation:
        pod, spec = self.pod, self.pod.spec
        # The other pod's labels matter only to terms of this one, and each StatefulSet pod has labels of its own.
        key = (id(other.labels) if spec.affinity or spec.anti_affinity else 0, id(other.spec), other.namespace)
        if key not in self.relations:
            # A pod counts for affinity only when it matches every term.
            attracts = all(self._selects(term, pod, other) for term in spec.affinity)
            self.kept.append(other)
            self.relations[key] = (
                [term.topology_key for term in spec.affinity if attracts],
                [(term, False) for term in spec.anti_affinity if self._selects(term, pod, other)]
                + [(term, True) for term in other.spec.anti_affinity if self._selects(term, other, pod)],
            )
        return self.relations[key]

    def add(self, pod: Pod, info: NodeInfo) -> None:
        self.domains.count(pod, info.node, self._relation(pod))

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        node, attracting = info.node, self.domains.attracting
        found: list[Rejection] = list(self.domains.repelled(node)) if self.domains.repelling else []
        # With nothing to check the plugin is skipped, and a nominated pod's anti-affinity with it.
        idle = not (self.domains.repelling or self.pod.spec.affinity or self.pod.spec.anti_affinity)
        if nominated and not (idle and self.features.skips_idle_affinity):
            held = _Domains()
            for other in nominated:
                held.count(other, node, self._relation(other))
            found += held.repelled(node)
            attracting = attracting | held.attracting
        # The first pod of a group that attracts itself may go to any node that has the keys.
        first = not attracting and self.attracts_itself
        for term in self.pod.spec.affinity:
            value = node.labels.get(term.topology_key)
            if value is None or not (first or (term.topology_key, value) in attracting):
                found.append(AffinityUnmet(term, bool(attracting)))
        return found

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        index = self.snapshot.index
        for key, domains in self.domains.repelling.items():
            for rule in {rule for rules in domains.values() for rule in rules}:
                yield index.label(key, [value for value, rules in domains.items() if rule in rules])
        for key in (term.topology_key for term in self.pod.spec.affinity):
            yield index.label(key)
            yield index.label(key, [value for own, value in self.domains.attracting if own == key])
