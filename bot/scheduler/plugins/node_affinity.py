"""NodeAffinity: the nodeSelector, and one of the required node affinity's terms."""

from collections.abc import Iterable

from bot.model.node_index import NodeSet
from bot.model.objects import Node
from bot.model.podspec import PodSpec
from bot.model.selectors import NodeTerm, Requirement
from bot.model.snapshot import NodeInfo
from bot.scheduler.plugin import Plugin, Pods, Rejection


class Unselected(Rejection, frozen=True):
    plugin = "NodeAffinity"
    unmet: tuple[Requirement, ...]  # of the selector, and of the term that comes closest


def unmet(spec: PodSpec, node: Node) -> list[Requirement]:
    found, labels = [], node.labels
    for requirement in spec.node_selector:
        if labels.get(requirement.key) not in requirement.values:
            found.append(requirement)
    if spec.node_terms is not None:
        terms = [term.unmet(node.name, node.labels) for term in spec.node_terms or (NodeTerm(),)]
        closest = min(terms, key=len)
        found += closest
    return found


class NodeAffinity(Plugin):
    def prepare(self) -> None:
        self.active = bool(self.pod.spec.node_selector) or self.pod.spec.node_terms is not None

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        found = unmet(self.pod.spec, info.node)
        return [Unselected(tuple(found))] if found else []

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        index, spec = self.snapshot.index, self.pod.spec
        yield from map(index.matching, spec.node_selector)
        for term in spec.node_terms or ():
            yield from map(index.matching, term.expressions)
            yield from map(index.matching_field, term.fields)
