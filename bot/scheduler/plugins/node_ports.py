"""NodePorts: one pod for each host port, protocol and address."""

from collections.abc import Hashable

from bot.model.objects import Pod
from bot.model.podspec import ANY_ADDRESS, HostPort
from bot.model.snapshot import NodeInfo
from bot.scheduler.plugin import Plugin, Pods, Rejection


class PortTaken(Rejection, frozen=True):
    plugin = "NodePorts"
    port: HostPort
    holder: Pod

    @property
    def gist(self) -> Hashable:
        return self.port


def _clash(a: HostPort, b: HostPort) -> bool:
    same_address = a.address == b.address or ANY_ADDRESS in (a.address, b.address)
    return a.port == b.port and a.protocol == b.protocol and same_address


class NodePorts(Plugin):
    def prepare(self) -> None:
        self.active = bool(self.pod.spec.ports)

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        return [
            PortTaken(wanted, holder)
            for holder in info.pods
            for held in holder.spec.ports
            for wanted in self.pod.spec.ports
            if _clash(wanted, held) and (self.features.sidecar_host_ports or not (wanted.of_sidecar or held.of_sidecar))
        ]
