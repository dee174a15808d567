"""NodeDeclaredFeatures: a pod that uses a new feature of the kubelet needs a node that declares it."""

from collections.abc import Iterator

from bot.model import podspec
from bot.model.raw import Raw, items, mapping
from bot.model.snapshot import NodeInfo
from bot.scheduler.plugin import Plugin, Pods, Rejection


class FeatureUndeclared(Rejection, frozen=True):
    plugin = "NodeDeclaredFeatures"
    feature: str


def _needed(spec: Raw) -> Iterator[str]:
    containers = podspec.containers(spec)
    if any(rule.get("action") == "RestartAllContainers" for c in containers for rule in items(c, "restartPolicyRules")):
        yield "RestartAllContainersOnContainerExits"
    if spec.get("hostNetwork") and spec.get("hostUsers") is False:
        yield "UserNamespacesHostNetworkSupport"
    if any(mount.get("bindMountOptions") for c in containers for mount in items(c, "volumeMounts")):
        yield "VolumeBindMountOptions"


class NodeDeclaredFeatures(Plugin):
    def prepare(self) -> None:
        self.needed = list(_needed(mapping(self.pod.raw, "spec")))
        # Where the gate is off by default, a node that declares anything shows that it was turned on.
        self.active = bool(self.needed) and (
            self.features.node_declared_features or any(info.node.features for info in self.snapshot.nodes.values())
        )

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        return [FeatureUndeclared(feature) for feature in self.needed if feature not in info.node.features]
