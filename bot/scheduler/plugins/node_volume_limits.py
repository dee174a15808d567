"""NodeVolumeLimits: how many volumes each CSI driver can attach to a node, by its CSINode."""

from collections import Counter
from collections.abc import Hashable

from bot.model.objects import Pod, Resource
from bot.model.raw import dig, items
from bot.model.snapshot import NodeInfo
from bot.scheduler import claims
from bot.scheduler.plugin import Plugin, Pods, Rejection

# An in-tree volume field: its plugin, the CSI driver that replaced it, and the field that names the disk.
MIGRATED = {
    "gcePersistentDisk": ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "pdName"),
    "awsElasticBlockStore": ("kubernetes.io/aws-ebs", "ebs.csi.aws.com", "volumeID"),
    "azureDisk": ("kubernetes.io/azure-disk", "disk.csi.azure.com", "diskURI"),
    "cinder": ("kubernetes.io/cinder", "cinder.csi.openstack.org", "volumeID"),
}
_Attachment = tuple[str, str, str]  # the driver, the volume's handle, and the in-tree plugin or ""


class VolumeLimit(Rejection, frozen=True):
    plugin = "NodeVolumeLimits"
    driver: str
    limit: int
    attached: int
    new: int

    @property
    def gist(self) -> Hashable:
        return self.driver


class DriverMissing(Rejection, frozen=True):
    plugin = "NodeVolumeLimits"
    driver: str


class ClaimUncounted(Rejection, frozen=True):
    plugin = "NodeVolumeLimits"
    claim: str


def _of_volume(volume: Resource) -> _Attachment | None:
    if csi := volume.spec.get("csi"):
        return csi.get("driver", ""), csi.get("volumeHandle", ""), ""
    for field, (plugin, driver, name) in MIGRATED.items():
        if source := volume.spec.get(field):
            return driver, source.get(name, ""), plugin
    return None


class NodeVolumeLimits(Plugin):
    def prepare(self) -> None:
        self.missing: list[Rejection] = [ClaimUncounted(n) for n in claims.missing_claims(self.pod, self.snapshot)]
        self.wanted = self._attachments(self.pod)
        self.active = bool(self.wanted or self.missing)
        drivers = (self.snapshot.get("CSIDriver", name) for name in sorted({held[0] for held in self.wanted}))
        self.required = [one.name for one in drivers if one and one.spec.get("preventPodSchedulingIfMissing")]
        self.lingering: dict[str, set[_Attachment]] = {}
        if self.wanted and self.features.counts_volume_attachments:
            for attachment in self.snapshot.all("VolumeAttachment"):
                volume = self.snapshot.get(claims.VOLUME, dig(attachment.spec, "source", "persistentVolumeName") or "")
                if volume and volume.spec.get("csi") and (held := _of_volume(volume)):
                    self.lingering.setdefault(attachment.spec.get("nodeName", ""), set()).add(held)

    def _of_claim(self, claim: Resource) -> _Attachment | None:
        if volume := claims.volume_of(claim, self.snapshot):
            return _of_volume(volume)
        storage_class = claims.class_of(claim, self.snapshot)
        if storage_class is None:
            return None
        provisioner, handle = storage_class.spec.get("provisioner", ""), f"{claim.namespace}/{claim.name}"
        migrated = ((driver, handle, plugin) for plugin, driver, _ in MIGRATED.values() if plugin == provisioner)
        return next(migrated, (provisioner, handle, ""))

    def _attachments(self, pod: Pod) -> set[_Attachment]:
        inline = {(MIGRATED[d.kind][1], d.name, MIGRATED[d.kind][0]) for d in pod.spec.disks if d.kind in MIGRATED}
        claimed = {held for claim in claims.claims_of(pod, self.snapshot) if (held := self._of_claim(claim))}
        return claimed | inline if self.features.counts_inline_disks else claimed

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        csi_node = self.snapshot.get("CSINode", info.node.copy_of or info.node.name)
        if self.required and not self.missing and self.snapshot.knows("CSINode"):
            installed = {driver.get("name") for driver in items(csi_node and csi_node.spec, "drivers")}
            if absent := [name for name in self.required if name not in installed]:
                return [DriverMissing(absent[0])]
        if self.missing or csi_node is None:
            return self.missing
        limits = {d.get("name"): dig(d, "allocatable", "count") for d in items(csi_node.spec, "drivers")}
        migrated = {"", *csi_node.annotations.get("storage.alpha.kubernetes.io/migrated-plugins", "").split(",")}
        if self.features.disks_always_migrated:
            migrated.update(plugin for plugin, _, _ in MIGRATED.values())
        held: set[_Attachment] = set()
        for pod in info.pods:
            if pod.claims or pod.spec.disks:
                held |= self._attachments(pod)
        # A VolumeAttachment that no pod on the node uses takes a slot, even one for this very volume.
        every = held.union(self.lingering.get(info.node.name, ()))
        attached = Counter(driver for driver, _, plugin in every if plugin in migrated)
        new = Counter(driver for driver, _, plugin in self.wanted - held if plugin in migrated)
        return [
            VolumeLimit(driver, limit, attached[driver], count)
            for driver, count in new.items()
            if (limit := limits.get(driver)) is not None and attached[driver] + count > limit
        ]
