"""The kinds that a diagnosis reads. deploy/rbac.yaml grants exactly these."""

from msgspec import Struct

_BUILT_IN = ("", "apps", "batch", "storage.k8s.io", "scheduling.k8s.io", "node.k8s.io", "coordination.k8s.io")


class Kind(Struct, frozen=True):
    name: str
    group: str
    plural: str
    versions: tuple[str, ...] = ("v1",)  # in order of preference
    namespaces: tuple[str, ...] = ()  # read only in these
    only: str = ""  # read only the object of this name

    @property
    def built_in(self) -> bool:
        return self.group in _BUILT_IN


VITAL = ("Node", "Pod")  # without these there is no diagnosis
_ADMISSION = "admissionregistration.k8s.io"
_KUEUE = ("v1beta2", "v1beta1")
KINDS = (
    Kind("Node", "", "nodes"),
    Kind("Pod", "", "pods"),
    Kind("Event", "", "events"),
    Kind("Namespace", "", "namespaces"),
    Kind("PersistentVolumeClaim", "", "persistentvolumeclaims"),
    Kind("PersistentVolume", "", "persistentvolumes"),
    Kind("ResourceQuota", "", "resourcequotas"),
    Kind("LimitRange", "", "limitranges"),
    Kind("ServiceAccount", "", "serviceaccounts"),
    Kind("ConfigMap", "", "configmaps", namespaces=("kube-system",), only="cluster-autoscaler-status"),
    Kind("Deployment", "apps", "deployments"),
    Kind("ReplicaSet", "apps", "replicasets"),
    Kind("StatefulSet", "apps", "statefulsets"),
    Kind("DaemonSet", "apps", "daemonsets"),
    Kind("ControllerRevision", "apps", "controllerrevisions"),
    Kind("Job", "batch", "jobs"),
    Kind("CronJob", "batch", "cronjobs"),
    Kind("HorizontalPodAutoscaler", "autoscaling", "horizontalpodautoscalers", ("v2", "v2beta2", "v1")),
    Kind("PodDisruptionBudget", "policy", "poddisruptionbudgets"),
    Kind("ValidatingAdmissionPolicy", _ADMISSION, "validatingadmissionpolicies", ("v1", "v1beta1")),
    Kind("ValidatingAdmissionPolicyBinding", _ADMISSION, "validatingadmissionpolicybindings", ("v1", "v1beta1")),
    Kind("StorageClass", "storage.k8s.io", "storageclasses"),
    Kind("CSIDriver", "storage.k8s.io", "csidrivers"),
    Kind("CSINode", "storage.k8s.io", "csinodes"),
    Kind("CSIStorageCapacity", "storage.k8s.io", "csistoragecapacities", ("v1", "v1beta1")),
    Kind("VolumeAttachment", "storage.k8s.io", "volumeattachments"),
    Kind("PriorityClass", "scheduling.k8s.io", "priorityclasses"),
    Kind("RuntimeClass", "node.k8s.io", "runtimeclasses"),
    Kind("Lease", "coordination.k8s.io", "leases", namespaces=("kube-system", "kube-node-lease")),
    Kind("ResourceClaim", "resource.k8s.io", "resourceclaims", ("v1", "v1beta2", "v1beta1")),
    Kind("Workload", "kueue.x-k8s.io", "workloads", _KUEUE),
    Kind("LocalQueue", "kueue.x-k8s.io", "localqueues", _KUEUE),
    Kind("ClusterQueue", "kueue.x-k8s.io", "clusterqueues", _KUEUE),
    Kind("Cohort", "kueue.x-k8s.io", "cohorts", _KUEUE),
    Kind("ResourceFlavor", "kueue.x-k8s.io", "resourceflavors", _KUEUE),
    Kind("AdmissionCheck", "kueue.x-k8s.io", "admissionchecks", _KUEUE),
    Kind("NodePool", "karpenter.sh", "nodepools", ("v1", "v1beta1")),
    Kind("NodeClaim", "karpenter.sh", "nodeclaims", ("v1", "v1beta1")),
    Kind("ComputeClass", "cloud.google.com", "computeclasses"),
    Kind("ExternalSecret", "external-secrets.io", "externalsecrets", ("v1", "v1beta1")),
    Kind("Application", "argoproj.io", "applications", ("v1alpha1",)),
    Kind("Rollout", "argoproj.io", "rollouts", ("v1alpha1",)),
    Kind("HelmRelease", "helm.toolkit.fluxcd.io", "helmreleases", ("v2", "v2beta2", "v2beta1")),
)
