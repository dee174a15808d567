"""Kueue's kinds, in v1beta1 and v1beta2."""

from typing import Any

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
    Quantity,
    Selector,
    Status,
    Text,
    Texts,
    Time,
)
from bot.cluster.kinds.pods import Taint, Template, Toleration


class Quota(Named):
    nominalQuota: Quantity = None
    borrowingLimit: Quantity = None
    lendingLimit: Quantity = None
    total: Quantity = None
    borrowed: Quantity = None


class FlavorQuotas(Named):
    resources: Many[Quota] = None


class ResourceGroup(Part):
    coveredResources: Texts = None
    flavors: Many[FlavorQuotas] = None


class QueueSpec(Part):
    clusterQueue: Text = None
    cohort: Text = None
    cohortName: Text = None
    parentName: Text = None
    resourceGroups: Many[ResourceGroup] = None
    namespaceSelector: Selector | None = None
    queueingStrategy: Text = None
    stopPolicy: Text = None
    admissionChecks: Texts = None
    admissionChecksStrategy: Map = None
    preemption: Map = None
    flavorFungibility: Map = None


class QueueStatus(Status):
    pendingWorkloads: Count = None
    reservingWorkloads: Count = None
    admittedWorkloads: Count = None
    flavorsReservation: Many[FlavorQuotas] = None
    flavorsUsage: Many[FlavorQuotas] = None


class Queue(Object):
    """A LocalQueue, ClusterQueue or Cohort."""

    spec: QueueSpec | None = None
    status: QueueStatus | None = None


class PodSet(Named):
    count: Count = None
    minCount: Count = None
    template: Template | None = None
    topologyRequest: Map = None


class WorkloadSpec(Part):
    queueName: Text = None
    active: Flag = None
    priority: Count = None
    podSets: Many[PodSet] = None


class Assignment(Named):
    count: Count = None
    flavors: Labels = None
    resourceUsage: Amounts = None


class Admission(Part):
    clusterQueue: Text = None
    podSetAssignments: Many[Assignment] = None


class CheckState(Named):
    state: Text = None
    message: Text = None
    lastTransitionTime: Time = None


class WorkloadStatus(Status):
    admission: Admission | None = None
    admissionChecks: Many[CheckState] = None
    requeueState: Map = None
    resourceRequests: Any = None


class Workload(Object):
    spec: WorkloadSpec | None = None
    status: WorkloadStatus | None = None


class FlavorSpec(Part):
    nodeLabels: Labels = None
    nodeTaints: Many[Taint] = None
    tolerations: Many[Toleration] = None
    topologyName: Text = None


class ResourceFlavor(Object):
    spec: FlavorSpec | None = None


class CheckSpec(Part):
    controllerName: Text = None


class AdmissionCheck(Object):
    spec: CheckSpec | None = None
    status: Status | None = None
