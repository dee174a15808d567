"""Nodes, events and leases, and the objects that admission reads."""

from bot.cluster.kinds.fields import (
    Amounts,
    Count,
    Flag,
    Labels,
    Many,
    Map,
    Object,
    Part,
    Reference,
    Status,
    Text,
    Texts,
    Time,
)
from bot.cluster.kinds.pods import Taint, Toleration


class NodeSpec(Part):
    taints: Many[Taint] = None
    unschedulable: Flag = None
    providerID: Text = None


class NodeInfo(Part):
    kubeletVersion: Text = None


class NodeStatus(Status):
    allocatable: Amounts = None
    capacity: Amounts = None
    nodeInfo: NodeInfo | None = None
    declaredFeatures: Texts = None


class Node(Object):
    spec: NodeSpec | None = None
    status: NodeStatus | None = None


class EventSource(Part):
    component: Text = None


class EventSeries(Part):
    count: Count = None
    lastObservedTime: Time = None


class Event(Object):
    """In both forms: core/v1 and events.k8s.io/v1."""

    type: Text = None
    reason: Text = None
    message: Text = None
    note: Text = None
    involvedObject: Reference | None = None
    regarding: Reference | None = None
    source: EventSource | None = None
    deprecatedSource: EventSource | None = None
    reportingComponent: Text = None
    reportingController: Text = None
    count: Count = None
    deprecatedCount: Count = None
    series: EventSeries | None = None
    eventTime: Time = None
    firstTimestamp: Time = None
    lastTimestamp: Time = None
    deprecatedLastTimestamp: Time = None


class LeaseSpec(Part):
    holderIdentity: Text = None
    leaseDurationSeconds: Count = None
    acquireTime: Time = None
    renewTime: Time = None


class Lease(Object):
    spec: LeaseSpec | None = None


class Namespace(Object):
    status: Status | None = None


class Scope(Part):
    scopeName: Text = None
    operator: Text = None
    values: Texts = None


class ScopeSelector(Part):
    matchExpressions: Many[Scope] = None


class QuotaSpec(Part):
    hard: Amounts = None
    scopes: Texts = None
    scopeSelector: ScopeSelector | None = None


class QuotaStatus(Part):
    hard: Amounts = None
    used: Amounts = None


class ResourceQuota(Object):
    spec: QuotaSpec | None = None
    status: QuotaStatus | None = None


class Limit(Part):
    type: Text = None
    min: Amounts = None
    max: Amounts = None
    default: Amounts = None
    defaultRequest: Amounts = None
    maxLimitRequestRatio: Amounts = None


class Limits(Part):
    limits: Many[Limit] = None


class LimitRange(Object):
    spec: Limits | None = None


class PriorityClass(Object):
    value: Count = None
    globalDefault: Flag = None
    preemptionPolicy: Text = None


class Overhead(Part):
    podFixed: Amounts = None


class Scheduling(Part):
    nodeSelector: Labels = None
    tolerations: Many[Toleration] = None


class RuntimeClass(Object):
    handler: Text = None
    overhead: Overhead | None = None
    scheduling: Scheduling | None = None


class Policy(Object):
    """A ValidatingAdmissionPolicy, or its binding."""

    spec: Map = None
