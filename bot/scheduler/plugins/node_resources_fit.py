"""NodeResourcesFit: requests against allocatable, and the node's limit on pods."""

from collections.abc import Hashable, Iterable

from bot.model.node_index import NodeSet
from bot.model.podspec import NATIVE
from bot.model.snapshot import NodeInfo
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
            if asked > free:
                found.append(Insufficient(name, asked, free, total))
        return found

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        return [self.snapshot.room.short_of(name, asked) for name, asked in (self.requests | {"pods": 1000}).items()]
