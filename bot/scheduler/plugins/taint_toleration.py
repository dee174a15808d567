"""TaintToleration. Upstream stops at the first untolerated taint; this names them all."""

from collections.abc import Iterable

from bot.model.node_index import NodeSet
from bot.model.selectors import Taint, untolerated
from bot.model.snapshot import NodeInfo
from bot.scheduler.plugin import Plugin, Pods, Rejection


class Untolerated(Rejection, frozen=True):
    plugin = "TaintToleration"
    taint: Taint


class TaintToleration(Plugin):
    def prepare(self) -> None:
        self.judged: dict[tuple[Taint, ...], list[Rejection]] = {}

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        taints = info.node.taints
        found = self.judged.get(taints)
        if found is None:
            found = self.judged[taints] = [Untolerated(t) for t in untolerated(taints, self.pod.spec.tolerations)]
        return found

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        tainted = self.snapshot.index.tainted
        return [tainted[taint] for taint in untolerated(tainted, self.pod.spec.tolerations)]
