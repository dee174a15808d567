"""Every filter plugin, for one pod."""

from collections.abc import Collection, Iterable
from functools import cached_property

from msgspec import Struct

from bot.model.node_index import NodeSet, partition, union
from bot.model.objects import Pod
from bot.model.snapshot import NodeInfo, Snapshot
from bot.scheduler import versions
from bot.scheduler.plugin import Plugin, Pods, Rejection
from bot.scheduler.plugins.dynamic_resources import DynamicResources
from bot.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from bot.scheduler.plugins.node_affinity import NodeAffinity
from bot.scheduler.plugins.node_declared_features import NodeDeclaredFeatures
from bot.scheduler.plugins.node_name import NodeName
from bot.scheduler.plugins.node_ports import NodePorts
from bot.scheduler.plugins.node_resources_fit import NodeResourcesFit
from bot.scheduler.plugins.node_unschedulable import NodeUnschedulable
from bot.scheduler.plugins.node_volume_limits import NodeVolumeLimits
from bot.scheduler.plugins.pod_topology_spread import PodTopologySpread
from bot.scheduler.plugins.taint_toleration import TaintToleration
from bot.scheduler.plugins.volume_binding import VolumeBinding
from bot.scheduler.plugins.volume_restrictions import VolumeRestrictions
from bot.scheduler.plugins.volume_zone import VolumeZone

# In upstream's order, since its message gives only the first that fails on each node.
PLUGINS: tuple[type[Plugin], ...] = (
    NodeUnschedulable,
    NodeName,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    DynamicResources,
    NodeDeclaredFeatures,
)
Verdicts = dict[str, list[Rejection]]


class Group(Struct, frozen=True):
    """Nodes that are rejected for the same reasons. The figures in `rejections` are the first node's."""

    nodes: NodeSet
    rejections: list[Rejection]


class Filters:
    def __init__(
        self, pod: Pod, snapshot: Snapshot, features: versions.Features | None = None, batch: Collection[Pod] = ()
    ) -> None:
        """The pods of `batch` are being placed together, so none holds a nominated place against another."""
        features = features or versions.features(snapshot.minor, snapshot.patch)
        self.pod, self.snapshot = pod, snapshot
        self.plugins = [plugin for plugin in (kind(pod, snapshot, features) for kind in PLUGINS) if plugin.active]
        self.nominated: dict[str, Pods] = {}
        own = {other.key for other in (pod, *batch) if other.nominated or other is pod}
        for other in snapshot.nominated:
            if other.key not in own and other.spec.priority >= pod.spec.priority:
                self.nominated[other.nominated] = (*self.nominated.get(other.nominated, ()), other)

    @property
    def devices(self) -> DynamicResources | None:
        """None for a pod that asks for no device."""
        return next((plugin for plugin in self.plugins if isinstance(plugin, DynamicResources)), None)

    def check(self, info: NodeInfo) -> list[Rejection]:
        """A pod must fit both without the node's nominated pods and with them."""
        found: list[Rejection] = []
        for plugin in self.plugins:
            found += plugin.check(info, ())
        if nominated := self.nominated.get(info.node.name):
            crowded, failed = info.plus(nominated), {rejection.plugin for rejection in found}
            found += [r for plugin in self.plugins for r in plugin.check(crowded, nominated) if r.plugin not in failed]
        return found

    def fits(self, info: NodeInfo) -> bool:
        if info.node.name in self.nominated:
            return not self.check(info)
        return not any(plugin.check(info, ()) for plugin in self.plugins)

    def verdicts(self, nodes: Iterable[str] | None = None) -> Verdicts:
        infos = self.snapshot.nodes
        return {name: self.check(infos[name]) for name in (infos if nodes is None else nodes)}

    def groups(self, nodes: NodeSet) -> list[Group]:
        """The verdicts on these nodes, from one check for each group of equal ones."""
        index = self.snapshot.index
        cuts = [cut for plugin in self.plugins for cut in plugin.cuts(nodes)]
        cuts += [index.of([name]) for name in self.nominated]
        return [Group(part, self.check(self.snapshot.nodes[index.first(part).name])) for part in partition(nodes, cuts)]

    @cached_property
    def everywhere(self) -> list[Group]:
        return self.groups(self.snapshot.index.everything)

    def passing(self, nodes: NodeSet) -> NodeSet:
        return union(group.nodes for group in self.groups(nodes) if not group.rejections)

    def add(self, pod: Pod, info: NodeInfo) -> None:
        """Counts a replica that a simulation has put on this node."""
        for plugin in self.plugins:
            plugin.add(pod, info)
