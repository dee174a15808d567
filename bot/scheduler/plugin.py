"""What every filter plugin shares."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import ClassVar

from msgspec import Struct

from bot.model.node_index import NodeSet
from bot.model.objects import Pod
from bot.model.snapshot import NodeInfo, Snapshot
from bot.scheduler.versions import Features

Pods = tuple[Pod, ...]


class Rejection(Struct, frozen=True, gc=False):
    """Why a node will not do. Each subclass holds its own evidence."""

    plugin: ClassVar[str]

    @property
    def gist(self) -> Hashable:
        """The rejection without the figures and names that differ from node to node."""
        return self


class Plugin:
    """One plugin's view of one pod. The constructor does the work that all nodes share."""

    active = True  # False when the pod gives this plugin nothing to check

    def __init__(self, pod: Pod, snapshot: Snapshot, features: Features) -> None:
        self.pod, self.snapshot, self.features = pod, snapshot, features
        self.prepare()

    def prepare(self) -> None:
        pass

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        """`nominated` are pods that hold a place on this node. `info` includes them; the shared work does not."""
        raise NotImplementedError

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        """Sets such that two nodes on the same side of each get the same gist. Most plugins need visit no node."""
        alike = defaultdict(list)
        for info in self.snapshot.infos(nodes):
            if found := self.check(info, ()):
                alike[frozenset(rejection.gist for rejection in found)].append(info.node.name)
        return map(self.snapshot.index.of, alike.values())

    def add(self, pod: Pod, info: NodeInfo) -> None:
        """Count a pod that a simulation has placed."""
