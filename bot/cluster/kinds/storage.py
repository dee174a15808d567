"""Claims, volumes and their drivers. Parameters, attributes and mount options are left out: they can hold keys."""

from bot.cluster.kinds.fields import (
    Amounts,
    Count,
    Flag,
    Many,
    Named,
    Object,
    Part,
    Quantity,
    Reference,
    Requirement,
    Selector,
    Status,
    Text,
    Texts,
    Time,
)
from bot.cluster.kinds.pods import ClaimSpec, NodeSelector, VolumeSource


class ClaimStatus(Status):
    capacity: Amounts = None
    allocatedResources: Amounts = None
    accessModes: Texts = None


class PersistentVolumeClaim(Object):
    spec: ClaimSpec | None = None
    status: ClaimStatus | None = None


class VolumeAffinity(Part):
    required: NodeSelector | None = None


class VolumeSpec(Part):
    capacity: Amounts = None
    accessModes: Texts = None
    claimRef: Reference | None = None
    nodeAffinity: VolumeAffinity | None = None
    storageClassName: Text = None
    volumeAttributesClassName: Text = None
    volumeMode: Text = None
    persistentVolumeReclaimPolicy: Text = None
    csi: VolumeSource | None = None
    awsElasticBlockStore: VolumeSource | None = None
    gcePersistentDisk: VolumeSource | None = None
    azureDisk: VolumeSource | None = None
    cinder: VolumeSource | None = None
    local: VolumeSource | None = None
    hostPath: VolumeSource | None = None


class PersistentVolume(Object):
    spec: VolumeSpec | None = None
    status: Status | None = None


class Topology(Part):
    matchLabelExpressions: Many[Requirement] = None


class StorageClass(Object):
    provisioner: Text = None
    volumeBindingMode: Text = None
    allowedTopologies: Many[Topology] = None
    allowVolumeExpansion: Flag = None
    reclaimPolicy: Text = None


class DriverSpec(Part):
    attachRequired: Flag = None
    storageCapacity: Flag = None
    preventPodSchedulingIfMissing: Flag = None


class CSIDriver(Object):
    spec: DriverSpec | None = None


class VolumeLimit(Part):
    count: Count = None


class NodeDriver(Named):
    allocatable: VolumeLimit | None = None
    topologyKeys: Texts = None


class NodeDrivers(Part):
    drivers: Many[NodeDriver] = None


class CSINode(Object):
    spec: NodeDrivers | None = None


class CSIStorageCapacity(Object):
    storageClassName: Text = None
    nodeTopology: Selector | None = None
    capacity: Quantity = None
    maximumVolumeSize: Quantity = None


class AttachmentSource(Part):
    persistentVolumeName: Text = None


class AttachmentSpec(Part):
    attacher: Text = None
    nodeName: Text = None
    source: AttachmentSource | None = None


class AttachmentFault(Part):
    message: Text = None
    time: Time = None


class AttachmentStatus(Part):
    attached: Flag = None
    attachError: AttachmentFault | None = None
    detachError: AttachmentFault | None = None


class VolumeAttachment(Object):
    spec: AttachmentSpec | None = None
    status: AttachmentStatus | None = None
