"""A cluster and a repo, built by hand for states that the lab cannot produce, and asked through the real engine."""

import asyncio
import copy
import json

import yaml

from bot.app.engine import Engine
from bot.config.repo import RepoConfig
from bot.config.schema import ClusterConfig, Config
from bot.model.question import Question
from bot.model.raw import moment, timestamp
from bot.report.markdown import markdown

NOW = "2026-03-01T12:00:00Z"
ZONE = "topology.kubernetes.io/zone"
EMPTY_KUBECONFIG = "apiVersion: v1\nkind: Config\nclusters: []\nusers: []\ncontexts: []\n"
KINDS = (
    "Namespace Node Pod Event PersistentVolumeClaim PersistentVolume ResourceQuota LimitRange ServiceAccount "
    "Deployment ReplicaSet StatefulSet DaemonSet Job StorageClass CSIDriver CSINode PriorityClass Lease"
)
API = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps/v1"),
    **dict.fromkeys(("StorageClass", "CSIDriver", "CSINode"), "storage.k8s.io/v1"),
    **dict.fromkeys(("Workload", "LocalQueue", "ClusterQueue", "ResourceFlavor"), "kueue.x-k8s.io/v1beta1"),
    **dict.fromkeys(("NodePool", "NodeClaim"), "karpenter.sh/v1"),
    **dict.fromkeys(("Application", "Rollout"), "argoproj.io/v1alpha1"),
    "Job": "batch/v1",
    "Lease": "coordination.k8s.io/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "ComputeClass": "cloud.google.com/v1",
    "ExternalSecret": "external-secrets.io/v1",
    "HelmRelease": "helm.toolkit.fluxcd.io/v2",
    "ResourceClaim": "resource.k8s.io/v1",
}


def ago(seconds):
    return timestamp(moment(NOW) - seconds)


def condition(kind, status, reason="", message="", age=1500):
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": ago(age)}


def tolerate(pool, key="dedicated"):
    return {"key": key, "operator": "Equal", "value": pool, "effect": "NoSchedule"}


def on(pool, cpu="100m", **more):
    """Values that send a release to a pool."""
    resources = {"requests": {"cpu": cpu, "memory": "128Mi"}}
    return {"nodeSelector": {"dedicated": pool}, "tolerations": [tolerate(pool)], "resources": resources, **more}


def spec_of(values):
    keys = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "schedulerName", "volumes")
    container = {"name": "main", "image": values.get("image", "app:1"), "resources": values.get("resources", {})}
    return copy.deepcopy({key: values[key] for key in keys if key in values} | {"containers": [container]})


class World:
    def __init__(self, folder):
        self.folder, self.items, self.kinds, self.version = folder, [], KINDS.split(), "v1.34.3"
        self.lease = self.add("Lease", "kube-scheduler", "kube-system", spec={"renewTime": ago(1)})
        (folder / "repo").mkdir()

    def add(self, kind, name, namespace=None, *, labels=None, annotations=None, owner=None, age=1500, **body):
        meta = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": ago(age), "labels": labels or {}}
        meta |= {"namespace": namespace} if namespace else {}
        meta |= {"annotations": annotations} if annotations else {}
        if owner:
            meta["ownerReferences"] = [{"kind": owner[0], "name": owner[1], "controller": True}]
        self.items.append({"apiVersion": API.get(kind, "v1"), "kind": kind, "metadata": meta, **body})
        return self.items[-1]

    def pool(self, name, zones="ab", *, labels=None, taints=None, cpu="4", fenced=True, age=9000):
        own = [{"key": "dedicated", "value": name, "effect": "NoSchedule"}] * fenced
        return [
            self.add(
                "Node",
                f"{name}-{n}",
                labels={"kubernetes.io/hostname": f"{name}-{n}", ZONE: zone}
                | ({"dedicated": name} if labels is None else labels),
                age=age,
                spec={"taints": own + (taints or [])},
                status={
                    "allocatable": {"cpu": cpu, "memory": "16Gi", "pods": "110"},
                    "conditions": [condition("Ready", "True", age=age)],
                },
            )
            for n, zone in enumerate(zones)
        ]

    def pod(self, name, spec, node=None, namespace="app", *, said="", status=None, **meta):
        running = {"phase": "Running", "conditions": [condition("Ready", "True"), condition("PodScheduled", "True")]}
        waiting = {"phase": "Pending", "conditions": [condition("PodScheduled", "False", "Unschedulable", said)]}
        spec = copy.deepcopy(spec) | ({"nodeName": node} if node else {})
        return self.add("Pod", name, namespace, spec=spec, status=status or (running if node else waiting), **meta)

    def fill(self, nodes, cpu="3900m"):
        for node in nodes:
            name = node["metadata"]["name"]
            self.pod(f"tenant-{name}", spec_of({"resources": {"requests": {"cpu": cpu}}}), name, "tenants")

    def values(self, values, name="app", cluster="prod"):
        path = self.folder / "repo" / "helm-overrides" / cluster / name / "custom-values.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            values if isinstance(values, str) else yaml.safe_dump({"namespace": name} | values, sort_keys=False)
        )

    def release(self, values, nodes=(None,), name="app", kind="Deployment", live=None, **pod):
        """The values, a controller with that template, and a pod on each of `nodes`; None stands for no node."""
        self.values(values, name)
        labels, spec = {"app.kubernetes.io/instance": name}, live or spec_of(values)
        body = {"replicas": len(nodes) or 1, "template": {"metadata": {"labels": labels}, "spec": spec}}
        self.controller = self.add(kind, name, name, labels=dict(labels), spec=body, status={})
        owner = (kind, name)
        if kind == "Deployment":
            revision = {"deployment.kubernetes.io/revision": "2"}
            self.add(
                "ReplicaSet",
                f"{name}-new",
                name,
                owner=owner,
                annotations=revision,
                spec={"replicas": body["replicas"]},
            )
            owner = ("ReplicaSet", f"{name}-new")
        return [
            self.pod(f"{name}-{n}", spec, node, name, owner=owner, labels=dict(labels), **pod)
            for n, node in enumerate(nodes)
        ]

    def event(self, about, reason, message, age=60, source="cluster-autoscaler", warning=True):
        meta = about["metadata"]
        involved = {"kind": about["kind"], "name": meta["name"], "namespace": meta["namespace"], "uid": meta["uid"]}
        body = {"reason": reason, "message": message, "source": {"component": source}, "lastTimestamp": ago(age)}
        kind = "Warning" if warning else "Normal"
        return self.add("Event", f"e{len(self.items)}", meta["namespace"], involvedObject=involved, type=kind, **body)

    def config(self, reachable=True):
        path = self.folder / f"cluster-{len(list(self.folder.iterdir()))}.json"
        document = {"capturedAt": NOW, "serverVersion": self.version, "kinds": self.kinds, "items": self.items}
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", **document}))
        nowhere = self.folder / "kubeconfig"
        nowhere.write_text(EMPTY_KUBECONFIG)
        cluster = ClusterConfig(snapshot=str(path)) if reachable else ClusterConfig(kubeconfig=str(nowhere))
        return Config(repo=RepoConfig(path=str(self.folder / "repo")), clusters={"prod": cluster})

    def ask(self, question="pending", release="app", reachable=True, inquiry=None, **more):
        async def run():
            async with Engine(self.config(reachable)) as engine:
                asked = Question(question, release, "prod", **more)
                return await (engine.inquire(asked, inquiry) if inquiry else engine.answer(asked))

        return asyncio.run(run()) if inquiry else Answer(asyncio.run(run()))


class Answer:
    def __init__(self, report):
        self.report, self.state, self.step = report, report.state, report.next_step
        self.text = markdown(report)
        self.codes = [cause.code for cause in report.causes]
        self.layer = self.step and self.step.layer
        self.verified = bool(self.step and self.step.verified)
        self.changes = {change.key: change.value for change in self.step.changes} if self.step else {}
        self.marks = {check.name: check.mark for check in report.checks}
