"""Pods and pod templates. Commands, probes and env values are left out, for they carry secrets."""

from typing import Any, Self

import msgspec

from bot.cluster.kinds.fields import (
    Amounts,
    Count,
    Flag,
    Labels,
    Many,
    Map,
    Named,
    Object,
    Part,
    Requirement,
    Selector,
    Status,
    TemplateMetadata,
    Text,
    Texts,
    Time,
    read_field,
    text_of,
)


class NodeTerm(Part):
    matchExpressions: Many[Requirement] = None
    matchFields: Many[Requirement] = None


class NodeSelector(Part):
    nodeSelectorTerms: Many[NodeTerm] = None


class PreferredNodeTerm(Part):
    weight: Count = None
    preference: NodeTerm | None = None


class NodeAffinity(Part):
    requiredDuringSchedulingIgnoredDuringExecution: NodeSelector | None = None
    preferredDuringSchedulingIgnoredDuringExecution: Many[PreferredNodeTerm] = None


class PodTerm(Part):
    topologyKey: Text = None
    labelSelector: Selector | None = None
    namespaces: Texts = None
    namespaceSelector: Selector | None = None
    matchLabelKeys: Texts = None
    mismatchLabelKeys: Texts = None


class PreferredPodTerm(Part):
    weight: Count = None
    podAffinityTerm: PodTerm | None = None


class PodAffinity(Part):
    requiredDuringSchedulingIgnoredDuringExecution: Many[PodTerm] = None
    preferredDuringSchedulingIgnoredDuringExecution: Many[PreferredPodTerm] = None


class Affinity(Part):
    nodeAffinity: NodeAffinity | None = None
    podAffinity: PodAffinity | None = None
    podAntiAffinity: PodAffinity | None = None


class Spread(Part):
    topologyKey: Text = None
    maxSkew: Count = None
    minDomains: Count = None
    whenUnsatisfiable: Text = None
    labelSelector: Selector | None = None
    matchLabelKeys: Texts = None
    nodeAffinityPolicy: Text = None
    nodeTaintsPolicy: Text = None


class Taint(Part):
    key: Text = None
    value: Text = None
    effect: Text = None
    timeAdded: Time = None


class Toleration(Part):
    key: Text = None
    operator: Text = None
    value: Text = None
    effect: Text = None
    tolerationSeconds: Count = None


class Resources(Part):
    requests: Amounts = None
    limits: Amounts = None
    claims: Many[Named] = None


class ClaimSpec(Part):
    accessModes: Texts = None
    resources: Resources | None = None
    selector: Selector | None = None
    storageClassName: Text = None
    volumeAttributesClassName: Text = None
    volumeMode: Text = None
    volumeName: Text = None
    dataSource: Map = None
    dataSourceRef: Map = None


class ClaimTemplate(Part):
    metadata: TemplateMetadata | None = None
    spec: ClaimSpec | None = None


class VolumeSource(Named):
    """The fields that say which claim, Secret, ConfigMap or disk a volume is, whatever its type."""

    claimName: Text = None
    volumeClaimTemplate: ClaimTemplate | None = None
    secretName: Text = None
    optional: Flag = None
    items: Any = None
    sources: Any = None
    path: Text = None
    medium: Text = None
    sizeLimit: Text = None
    readOnly: Flag = None
    driver: Text = None
    volumeHandle: Text = None
    volumeID: Text = None
    pdName: Text = None
    diskURI: Text = None
    iqn: Text = None
    pool: Text = None
    image: Text = None
    monitors: Texts = None


class Volume(dict[str, Any]):
    @classmethod
    def read(cls, value: Any) -> Self:
        """A name, and a source under the name of its type. Pod Security reads the type, so every one is kept."""
        fields = msgspec.convert(value, dict[str, Any])
        return cls(
            (key, text_of(item) if key == "name" else msgspec.convert(item, VolumeSource, dec_hook=read_field))
            for key, item in fields.items()
            if item is not None
        )


class Port(Named):
    containerPort: Count = None
    hostPort: Count = None
    hostIP: Text = None
    protocol: Text = None


class Variable(Named):
    valueFrom: Map = None


class SizedContainer(Named):
    image: Text = None
    resources: Resources | None = None
    restartPolicy: Text = None


class RestartRule(Part):
    action: Text = None


class Container(SizedContainer):
    restartPolicyRules: Many[RestartRule] = None
    imagePullPolicy: Text = None
    ports: Many[Port] = None
    env: Many[Variable] = None
    envFrom: Any = None
    volumeMounts: Any = None
    volumeDevices: Any = None
    securityContext: Map = None


class Placement(Part):
    nodeSelector: Labels = None
    tolerations: Many[Toleration] = None
    affinity: Affinity | None = None
    topologySpreadConstraints: Many[Spread] = None
    priorityClassName: Text = None
    schedulerName: Text = None


class DeviceClaim(Named):
    resourceClaimName: Text = None
    resourceClaimTemplateName: Text = None


class GroupReference(Named):
    podGroupName: Text = None
    podGroup: Text = None
    podGroupReplicaKey: Text = None


class PodSpec(Placement):
    containers: Many[Container] = None
    initContainers: Many[Container] = None
    volumes: Many[Volume] = None
    nodeName: Text = None
    resources: Resources | None = None
    overhead: Amounts = None
    resourceClaims: Many[DeviceClaim] = None
    schedulingGroup: GroupReference | None = None
    workloadRef: GroupReference | None = None
    schedulingGates: Many[Named] = None
    priority: Count = None
    preemptionPolicy: Text = None
    runtimeClassName: Text = None
    serviceAccountName: Text = None
    serviceAccount: Text = None
    imagePullSecrets: Many[Named] = None
    restartPolicy: Text = None
    activeDeadlineSeconds: Count = None
    terminationGracePeriodSeconds: Count = None
    securityContext: Map = None
    hostNetwork: Flag = None
    hostPID: Flag = None
    hostIPC: Flag = None
    hostUsers: Flag = None
    os: Named | None = None


class Template(Part):
    metadata: TemplateMetadata | None = None
    spec: PodSpec | None = None


class StateDetail(Part):
    reason: Text = None
    message: Text = None
    exitCode: Count = None
    startedAt: Time = None
    finishedAt: Time = None


class ContainerState(Part):
    waiting: StateDetail | None = None
    running: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Named):
    image: Text = None
    ready: Flag = None
    started: Flag = None
    restartCount: Count = None
    state: ContainerState | None = None
    lastState: ContainerState | None = None
    resources: Resources | None = None
    allocatedResources: Amounts = None


class PodStatus(Status):
    nominatedNodeName: Text = None
    startTime: Time = None
    qosClass: Text = None
    containerStatuses: Many[ContainerStatus] = None
    initContainerStatuses: Many[ContainerStatus] = None
    resourceClaimStatuses: Many[DeviceClaim] = None
    resources: Resources | None = None
    allocatedResources: Amounts = None


class Pod(Object):
    spec: PodSpec | None = None
    status: PodStatus | None = None
