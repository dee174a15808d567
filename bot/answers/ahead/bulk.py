"""Places tens of thousands of displaced pods, where `settle` would take minutes.

The scheduler's filters decide, as they do there. No controller or admission is played and nothing is preempted: each
pod comes back as it was. The time is saved by showing the filters only the pods that a rule can select.
"""

from collections import defaultdict, deque
from collections.abc import Iterator

from msgspec.structs import replace

from bot.model.node_index import NodeSet, partition, union
from bot.model.objects import Pod
from bot.model.podspec import PodSpec
from bot.model.raw import dig
from bot.model.selectors import Selector, node_terms
from bot.model.snapshot import EVERYWHERE, NodeInfo, Snapshot, repelled_namespaces
from bot.scheduler import claims
from bot.scheduler.filters import Filters
from bot.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from bot.scheduler.plugins.pod_topology_spread import PodTopologySpread

_TRIED_ONE_BY_ONE = 4  # after so many refusals it is quicker to judge all the nodes in groups
Label = tuple[str, str] | None  # None stands for any
Replicas = list[Pod]  # with the same labels and spec


class Bulk:
    """`snapshot` has the nodes in `gone` out of use, and their pods still on them."""

    def __init__(self, snapshot: Snapshot, gone: NodeSet) -> None:
        self._before, self._gone = replace(snapshot, pending_pods={}), gone
        self._infos = dict(snapshot.nodes)
        self._turns: dict[NodeSet, deque[str]] = {}  # pods go round their nodes, which spreads them
        self._labelled: defaultdict[tuple[str, Label], list[Replicas]] = defaultdict(list)
        self._repelling: defaultdict[tuple[str, Label], list[Replicas]] = defaultdict(list)
        self.groups: list[tuple[Replicas, Replicas]] = []  # those that have a node, and those that have none

        names = set(snapshot.index.names(gone))
        for space in snapshot.pods.values():
            alike: dict[object, tuple[Replicas, Replicas]] = defaultdict(lambda: ([], []))
            for pod in space.values():
                if pod.node and pod.deleting is None and not pod.finished:
                    is_moved = pod.node in names and not pod.is_daemon
                    alike[id(pod.labels), id(pod.spec), id(pod.owner), pod.claims][is_moved].append(pod)
            for group in alike.values():
                self._register(*group)
        for placed, left in sorted((g for g in self.groups if g[1]), key=lambda group: -group[1][0].spec.priority):
            if left[0].owner:
                self._place(placed, left)
        self._after = replace(
            self._before, nodes=self._infos, room=snapshot.room.changed(snapshot.index, self._infos.values())
        )

    def seen_by(self, pod: Pod) -> Snapshot:
        """The cluster at the end, as far as it bears on this pod."""
        return self._with_neighbours(self._after, pod)

    def _register(self, placed: Replicas, left: Replicas) -> None:
        pod = (placed or left)[0]
        self.groups.append((placed, left))
        for label in (None, *pod.labels.items()):
            self._labelled[pod.namespace, label].append(placed)
        for space in repelled_namespaces(pod) if pod.spec.anti_affinity else ():
            for term in pod.spec.anti_affinity:
                for label in _needed(term.selector):
                    self._repelling[space, label].append(placed)

    def _repellers(self, pod: Pod) -> Iterator[Replicas]:
        for space in (pod.namespace, EVERYWHERE):
            for label in (None, *pod.labels.items()):
                yield from self._repelling.get((space, label), ())

    def _with_neighbours(self, snapshot: Snapshot, pod: Pod) -> Snapshot:
        """With no other pods than those that its rules may select, or whose rules may select it."""
        wanted = [(pod.namespace, label) for rule in pod.spec.spread for label in _needed(rule.selector)]
        for term in (*pod.spec.affinity, *pod.spec.anti_affinity):
            spaces = (term.namespaces or (pod.namespace,)) if term.namespace_selector.absent else snapshot.pods
            wanted += [(space, label) for space in spaces for label in _needed(term.selector)]
        repellers = list(self._repellers(pod))
        pods: defaultdict[str, dict[str, Pod]] = defaultdict(dict)
        for group in (*repellers, *(group for key in wanted for group in self._labelled.get(key, ()))):
            for other in group:
                pods[other.namespace][other.name] = other
        repelling = {other.key: other for group in repellers for other in group}
        return replace(snapshot, pods=pods, repelling={pod.namespace: repelling})

    def _place(self, placed: Replicas, left: Replicas) -> None:
        index, spec = self._before.index, left[0].spec
        nodes = index.allowed(spec) & ~(self._gone | index.cordoned | index.down)
        for claim in claims.claims_of(left[0], self._before):
            volume = claims.volume_of(claim, self._before)
            terms = node_terms(dig(volume.spec, "nodeAffinity", "required")) if volume else None
            nodes &= index.selected(PodSpec(node_terms=terms))
        if nodes not in self._turns:
            self._turns[nodes] = deque(self._before.room.emptiest_first(nodes))
        has_rules = spec.spread or spec.affinity or spec.anti_affinity or spec.ports or spec.disks or left[0].claims
        filters = None
        if has_rules or any(self._repellers(left[0])):
            filters = Filters(replace(left[0], node=""), self._with_neighbours(self._before, left[0]))
        while left and (info := self._next_fit(left[-1], nodes, filters)):
            pod = replace(left.pop(), node=info.node.name)
            if filters:
                filters.add(pod, info)
            self._infos[pod.node] = info.plus([pod])
            placed.append(pod)

    def _next_fit(self, pod: Pod, nodes: NodeSet, filters: Filters | None) -> NodeInfo | None:
        turns, refusals, hopeful = self._turns[nodes], 0, None
        for _ in range(len(turns)):
            info = self._infos[turns[0]]
            turns.rotate(-1)
            is_hopeless = hopeful and not self._before.index.has(hopeful, info.node.name)
            if is_hopeless or not info.has_room_for(pod.spec.requests):
                continue
            if filters is None or filters.fits(info):
                return info
            if (refusals := refusals + 1) == _TRIED_ONE_BY_ONE and not (hopeful := _hopeful(filters, nodes)):
                break
        return None


def _hopeful(filters: Filters, nodes: NodeSet) -> NodeSet:
    """Those that the rules about other pods let through. The filters on volumes would visit every node."""
    snapshot = filters.snapshot
    for plugin in (plugin for plugin in filters.plugins if isinstance(plugin, PodTopologySpread | InterPodAffinity)):
        parts = partition(nodes, plugin.cuts(nodes))
        nodes = union(part for part in parts if not plugin.check(snapshot.nodes[snapshot.index.first(part).name], ()))
    return nodes


def _needed(selector: Selector) -> list[Label]:
    """A pod that it selects has one of these labels. Of its rules, the one on the instance is usually the narrowest."""
    listed = [rule for rule in selector.requirements if rule.operator == "In"]
    rule = max(listed, key=lambda rule: rule.key.endswith("instance"), default=None)
    return [(rule.key, value) for value in rule.values] if rule else [None]
