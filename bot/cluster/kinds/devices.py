"""Dynamic Resource Allocation, from v1beta1 on. A driver's opaque data may hold secrets, and is left out."""

from bot.cluster.kinds.fields import (
    Amounts,
    Count,
    Flag,
    Many,
    Map,
    Named,
    Object,
    Part,
    Quantity,
    Status,
    Text,
    Texts,
)
from bot.cluster.kinds.pods import NodeSelector, Taint, Toleration


class Expression(Part):
    expression: Text = None


class DeviceSelector(Part):
    cel: Expression | None = None


class ClassSpec(Part):
    selectors: Many[DeviceSelector] = None
    extendedResourceName: Text = None


class DeviceClass(Object):
    spec: ClassSpec | None = None


class Attribute(Part, rename={"number": "int", "flag": "bool"}):
    number: Count = None
    flag: Flag = None
    string: Text = None
    version: Text = None
    ints: Many[int] = None
    bools: Many[bool] = None
    strings: Texts = None
    versions: Texts = None


class Range(Part):
    min: Quantity = None
    max: Quantity = None
    step: Quantity = None


class RequestPolicy(Part):
    default: Quantity = None
    validValues: Many[Quantity] = None
    validRange: Range | None = None


class Amount(Part):
    value: Quantity = None
    requestPolicy: RequestPolicy | None = None


class CounterSet(Named):
    counterSet: Text = None
    counters: dict[str, Amount] | None = None
    compatibilityGroups: Texts = None


class OnNodes(Part):
    nodeName: Text = None
    nodeSelector: NodeSelector | None = None
    allNodes: Flag = None


class BasicDevice(OnNodes):
    attributes: dict[str, Attribute] | None = None
    capacity: dict[str, Amount] | None = None
    consumesCounters: Many[CounterSet] = None
    taints: Many[Taint] = None
    allowMultipleAllocations: Flag = None
    bindsToNode: Flag = None
    bindingConditions: Texts = None
    nodeAllocatableResources: Map = None
    nodeAllocatableResourceMappings: Map = None


class Device(BasicDevice):
    name: Text = None
    basic: BasicDevice | None = None  # v1beta1


class Pool(Named):
    generation: Count = None
    resourceSliceCount: Count = None


class SliceSpec(OnNodes):
    driver: Text = None
    pool: Pool | None = None
    perDeviceNodeSelection: Flag = None
    devices: Many[Device] = None
    sharedCounters: Many[CounterSet] = None


class ResourceSlice(Object):
    spec: SliceSpec | None = None


class DeviceName(Part):
    driver: Text = None
    pool: Text = None
    device: Text = None


class TaintSelector(DeviceName):
    deviceClassName: Text = None
    selectors: Many[DeviceSelector] = None


class TaintRuleSpec(Part):
    deviceSelector: TaintSelector | None = None
    taint: Taint | None = None


class DeviceTaintRule(Object):
    spec: TaintRuleSpec | None = None


class CapacityRequests(Part):
    requests: Amounts = None


class Choice(Named):
    deviceClassName: Text = None
    selectors: Many[DeviceSelector] = None
    allocationMode: Text = None
    count: Count = None
    adminAccess: Flag = None
    tolerations: Many[Toleration] = None
    capacity: CapacityRequests | None = None
    derivedAttributes: Many[Named] = None


class Request(Choice):
    """v1beta1 has the fields of `exactly` at the top."""

    exactly: Choice | None = None
    firstAvailable: Many[Choice] = None


class Constraint(Part):
    requests: Texts = None
    matchAttribute: Text = None
    distinctAttribute: Text = None


class Wanted(Part):
    requests: Many[Request] = None
    constraints: Many[Constraint] = None


class ClaimSpec(Part):
    devices: Wanted | None = None


class Result(DeviceName):
    request: Text = None
    adminAccess: Flag = None
    shareID: Text = None
    consumedCapacity: Amounts = None
    bindingConditions: Texts = None


class Results(Part):
    results: Many[Result] = None


class Allocation(Part):
    devices: Results | None = None
    nodeSelector: NodeSelector | None = None


class Consumer(Named):
    resource: Text = None
    uid: Text = None


class DeviceStatus(Status):
    driver: Text = None
    pool: Text = None
    device: Text = None


class ClaimStatus(Part):
    allocation: Allocation | None = None
    reservedFor: Many[Consumer] = None
    devices: Many[DeviceStatus] = None


class ResourceClaim(Object):
    spec: ClaimSpec | None = None
    status: ClaimStatus | None = None


class TemplateSpec(Part):
    spec: ClaimSpec | None = None


class ResourceClaimTemplate(Object):
    spec: TemplateSpec | None = None
