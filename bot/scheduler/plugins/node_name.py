"""NodeName: a pod that names its node fits no other."""

from collections.abc import Iterable

from bot.model.node_index import NodeSet
from bot.model.snapshot import NodeInfo
from bot.scheduler.plugin import Plugin, Pods, Rejection


class OtherNode(Rejection, frozen=True):
    plugin = "NodeName"
    wanted: str


class NodeName(Plugin):
    def prepare(self) -> None:
        self.active = bool(self.pod.node)

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        return [] if info.node.name == self.pod.node else [OtherNode(self.pod.node)]

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        return [self.snapshot.index.of([self.pod.node])]
