"""The groups of pods that start together: Kubernetes' own, coscheduling's and Volcano's."""

from bot.cluster.kinds.fields import Amounts, Count, Many, Map, Named, Object, Part, Status, Text


class Gang(Part):
    minCount: Count = None


class Policy(Part):
    gang: Gang | None = None


class GroupSpec(Part):
    schedulingPolicy: Policy | None = None
    schedulingConstraints: Map = None
    parentCompositePodGroupName: Text = None
    resourceClaims: Many[Named] = None
    minMember: Count = None
    minResources: Amounts = None
    queue: Text = None


class PodGroup(Object):
    spec: GroupSpec | None = None
    status: Status | None = None


class ListedGroup(Named):
    policy: Policy | None = None


class WorkloadSpec(Part):
    podGroups: Many[ListedGroup] = None


class Workload(Object):
    """It holds the groups in Kubernetes 1.35."""

    spec: WorkloadSpec | None = None
