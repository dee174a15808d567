"""NodeResourcesFit: requests against allocatable, and the node's limit on pods."""

from collections.abc import Hashable, Iterable

from bot.model.node_index import NodeSet
from bot.model.podspec import NATIVE
from bot.model.snapshot import RESIZE_OVERLAP, NodeInfo
from bot.scheduler.devices import extended
from bot.scheduler.plugin import Plugin, Pods, Rejection


class Insufficient(Rejection, frozen=True):
    plugin = "NodeResourcesFit"
    resource: str
    asked: int
    free: int
    allocatable: int

    @property
    def gist(self) -> Hashable:
        return self.resource


class TooManyPods(Rejection, frozen=True):
    plugin = "NodeResourcesFit"
    limit: int

    @property
    def gist(self) -> Hashable:
        return "pods"


class NodeResourcesFit(Plugin):
    def prepare(self) -> None:
        self.requests = dict(self.pod.spec.requests)
        self.as_devices = extended.classes_for(self.pod.spec, self.snapshot, self.features)
        if (self.requests or self.pod.spec.declined) and not self.features.zero_requests_always_fit:
            # Older releases turn a pod away from an overcommitted node even when it asks for none of that resource.
            self.requests = dict.fromkeys((*NATIVE, *self.pod.spec.declined), 0) | self.requests

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        allocatable, requested = info.node.allocatable, info.requested
        limit = allocatable.get("pods", 0) // 1000
        found: list[Rejection] = [TooManyPods(limit)] if len(info.pods) >= limit else []
        for name, asked in self.requests.items():
            total = allocatable.get(name, 0)
            free = total - requested.get(name, 0)
            if asked > free and self.features.resize_counts_largest_total:
                free += requested.get(RESIZE_OVERLAP + name, 0)
            if asked > free and (name not in self.as_devices or extended.is_listed(name, info.node, self.features)):
                found.append(Insufficient(name, asked, free, total))
        return found

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        room = self.snapshot.room
        if self.as_devices or (self.features.resize_counts_largest_total and self._is_resizing(nodes)):
            return super().cuts(nodes)
        return [room.short_of(name, asked) for name, asked in (self.requests | {"pods": 1000}).items()]

    def _is_resizing(self, nodes: NodeSet) -> bool:
        return any(nodes & self.snapshot.room.short_of(RESIZE_OVERLAP + name, 0) for name in self.requests)
