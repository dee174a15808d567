"""NodeUnschedulable: a cordoned node takes only pods that tolerate the cordon."""

from collections.abc import Iterable

from bot.model.node_index import NodeSet
from bot.model.selectors import Taint, untolerated
from bot.model.snapshot import NodeInfo
from bot.scheduler.plugin import Plugin, Pods, Rejection

CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Cordoned(Rejection, frozen=True):
    plugin = "NodeUnschedulable"


class NodeUnschedulable(Plugin):
    def prepare(self) -> None:
        self.active = bool(untolerated([CORDON], self.pod.spec.tolerations))

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        return [Cordoned()] if info.node.cordoned else []

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        return [self.snapshot.index.cordoned]
