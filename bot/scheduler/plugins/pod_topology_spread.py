"""PodTopologySpread: the DoNotSchedule constraints."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

from bot.model.node_index import NodeSet
from bot.model.objects import Node, Pod
from bot.model.podspec import Spread
from bot.model.selectors import Selector, equalities
from bot.model.snapshot import NodeInfo
from bot.scheduler.plugin import Plugin, Pods, Rejection


class MissingTopologyKey(Rejection, frozen=True):
    plugin = "PodTopologySpread"
    constraint: Spread


class Skewed(Rejection, frozen=True):
    plugin = "PodTopologySpread"
    constraint: Spread
    domain: str
    skew: int
    counts: Mapping[str, int]

    @property
    def gist(self) -> Hashable:
        return self.constraint


class _Tally:
    """One constraint's count in each domain."""

    def __init__(self, constraint: Spread, pod: Pod) -> None:
        self.constraint = constraint
        own = {key: pod.labels[key] for key in constraint.match_label_keys if key in pod.labels}
        self.selector = Selector(constraint.selector.requirements + equalities(own), constraint.selector.absent)
        self.counts_itself = self.selector.matches(pod.labels)
        self.counted_nodes: NodeSet = 0
        self.counts: dict[str, int] = {}
        self.lowest = 0

    def lowest_of(self, counts: Mapping[str, int]) -> int:
        if not counts and self.constraint.min_domains == 1:
            return 2**31 - 1
        return min(counts.values()) if len(counts) >= self.constraint.min_domains else 0


class PodTopologySpread(Plugin):
    def prepare(self) -> None:
        self.tallies = [_Tally(constraint, self.pod) for constraint in self.pod.spec.spread]
        self.active = bool(self.tallies)
        if self.active:
            self._find_domains()
        for tally in self.tallies:
            self._count(tally)

    def _find_domains(self) -> None:
        spec, index = self.pod.spec, self.snapshot.index
        keyed = index.everything
        for constraint in spec.spread:
            keyed &= index.label(constraint.topology_key)
        for tally in self.tallies:
            rule, nodes = tally.constraint, keyed
            if rule.honours_affinity:
                nodes &= index.selected(spec)
            if rule.honours_taints:
                nodes &= index.tolerated(spec.tolerations)
            tally.counted_nodes = nodes
            domains = index.labelled.get(rule.topology_key, {})
            tally.counts = {domain: 0 for domain, members in domains.items() if members & nodes}

    def _count(self, tally: _Tally) -> None:
        if tally.selector.requirements or not self.features.spread_empty_selector_counts_none:
            matches: dict[int, bool] = {}  # started replicas share one labels object
            per_node: Counter[str] = Counter()
            for pod in self.snapshot.pods_in(self.pod.namespace):
                if pod.node and (matched := matches.get(id(pod.labels))) is not False:
                    matches[id(pod.labels)] = matched = matched or tally.selector.matches(pod.labels)
                    if matched and not pod.finished and pod.deleting is None:
                        per_node[pod.node] += 1
            for name, count in per_node.items():
                info = self.snapshot.nodes.get(name)
                if info and (domain := self._domain(tally, info.node)) is not None:
                    tally.counts[domain] += count
        tally.lowest = tally.lowest_of(tally.counts)

    def _domain(self, tally: _Tally, node: Node) -> str | None:
        """The domain that a pod on this node counts in. Up to 1.23, an excluded node counted for its domain."""
        domain = node.labels.get(tally.constraint.topology_key, "")
        if self.features.spread_skips_excluded_nodes:
            return domain if self.snapshot.index.has(tally.counted_nodes, node.name) else None
        return domain if domain in tally.counts else None

    def _nominees_domain(self, tally: _Tally, node: Node) -> str | None:
        """The incoming pod's policies decide, not the nominated pod's (kubernetes/kubernetes#112507)."""
        if self.features.spread_skips_excluded_nominees:
            return self._domain(tally, node)
        keyed = all(other.constraint.topology_key in node.labels for other in self.tallies)
        return node.labels[tally.constraint.topology_key] if keyed else None

    def _with(self, tally: _Tally, pods: Pods, domain: str | None) -> dict[str, int]:
        more = sum(p.namespace == self.pod.namespace and tally.selector.matches(p.labels) for p in pods)
        if domain is None or not more:
            return tally.counts
        return {**tally.counts, domain: tally.counts.get(domain, 0) + more}

    def add(self, pod: Pod, info: NodeInfo) -> None:
        for tally in self.tallies:
            if tally.selector.requirements or not self.features.spread_empty_selector_counts_none:
                tally.counts = self._with(tally, (pod,), self._domain(tally, info.node))
                tally.lowest = tally.lowest_of(tally.counts)

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        found: list[Rejection] = []
        for tally in self.tallies:
            domain = info.node.labels.get(tally.constraint.topology_key)
            if domain is None:
                found.append(MissingTopologyKey(tally.constraint))
                continue
            counts, lowest = tally.counts, tally.lowest
            if nominated:
                counts = self._with(tally, nominated, self._nominees_domain(tally, info.node))
                lowest = tally.lowest_of(counts)
            skew = counts.get(domain, 0) + tally.counts_itself - lowest
            if skew > tally.constraint.max_skew:
                found.append(Skewed(tally.constraint, domain, skew, counts))
        return found

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        for tally in self.tallies:
            key, most = tally.constraint.topology_key, tally.constraint.max_skew + tally.lowest - tally.counts_itself
            yield self.snapshot.index.label(key)
            yield self.snapshot.index.label(key, [domain for domain, count in tally.counts.items() if count > most])
