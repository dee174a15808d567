"""A live cluster, on the API server's stand-in, whose Deployments can be moved from one state to another."""

import contextlib
import time

from bot.model.raw import timestamp
from tests.cluster.fake_api import PLURALS, FakeApi, write_kubeconfig
from tests.serve.recorded import FIRST, SECOND

NAME, NAMESPACE = "shop-prd", "shop"
PAGERDUTY = {"PAGERDUTY_ROUTING_KEY": "test-routing-key"}


def ago(seconds):
    return timestamp(time.time() - seconds)


def thing(api_version, kind, name, namespace=None, meta=None, **body):
    metadata = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": ago(900), **(meta or {})}
    metadata |= {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def condition(kind, status, **more):
    return {"type": kind, "status": status, "lastTransitionTime": ago(600), **more}


def node(name="web-0", pool="web"):
    labels = {"dedicated": pool, "kubernetes.io/hostname": name}
    spec = {"taints": [{"key": "dedicated", "value": pool, "effect": "NoSchedule"}]}
    status = {"allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"}, "conditions": [condition("Ready", "True")]}
    return thing("v1", "Node", name, meta={"labels": labels}, spec=spec, status=status)


def lease(age):
    spec = {"holderIdentity": "scheduler", "leaseDurationSeconds": 15, "renewTime": ago(age)}
    return thing("coordination.k8s.io/v1", "Lease", "kube-scheduler", "kube-system", spec=spec)


def pod_spec(tolerant):
    tolerations = [{"key": "dedicated", "operator": "Equal", "value": "web", "effect": "NoSchedule"}]
    container = {"name": "main", "image": "app:1", "resources": {"requests": {"cpu": "100m"}}}
    return {"nodeSelector": {"dedicated": "web"}, "tolerations": tolerations * tolerant, "containers": [container]}


def pod_status(state):
    scheduled = condition("PodScheduled", "True")
    crashed = {"name": "main", "ready": False, "restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    crashed["lastState"] = {"terminated": {"exitCode": 1, "reason": "Error"}}
    return {
        "ignored": {"phase": "Pending"},
        "pending": {"phase": "Pending", "conditions": [condition("PodScheduled", "False", reason="Unschedulable")]},
        "ready": {"phase": "Running", "conditions": [scheduled, condition("Ready", "True")]},
        "crashing": {
            "phase": "Running",
            "conditions": [scheduled, condition("Ready", "False")],
            "containerStatuses": [crashed],
        },
    }[state]


def deployment(name, *states):
    """The Deployment, its ReplicaSet, and a pod in each state. A `pending` one lacks its pool's toleration."""
    labels, spec = {"app.kubernetes.io/instance": name}, pod_spec(tolerant="pending" not in states)
    body = {"replicas": len(states), "selector": {"matchLabels": labels}}
    body["template"] = {"metadata": {"labels": labels}, "spec": spec}
    status = {"replicas": len(states), "readyReplicas": states.count("ready")}

    def owned_by(kind, owner):
        reference = {"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": f"{kind}-{owner}", "controller": True}
        return {"labels": labels, "ownerReferences": [reference]}

    revision = {"annotations": {"deployment.kubernetes.io/revision": "1"}} | owned_by("Deployment", name)
    objects = [
        thing("apps/v1", "Deployment", name, NAMESPACE, {"labels": labels}, spec=body, status=status),
        thing("apps/v1", "ReplicaSet", f"{name}-new", NAMESPACE, revision, spec=body, status=status),
    ]
    for number, state in enumerate(states):
        placed = spec | ({"nodeName": "web-0"} if state in ("ready", "crashing") else {})
        meta = owned_by("ReplicaSet", f"{name}-new")
        objects.append(
            thing("v1", "Pod", f"{name}-new-{number}", NAMESPACE, meta, spec=placed, status=pod_status(state))
        )
    return objects


class Shop:
    def __init__(self, api: FakeApi, folder):
        self.api, self.folder, self.objects = api, folder, {}
        self.kubeconfig = write_kubeconfig(folder / "kubeconfig", api.url, NAME)
        account = thing("v1", "ServiceAccount", "default", NAMESPACE)
        api.add(node(), thing("v1", "Namespace", NAMESPACE), account)

    def config(self, slack, wait=600, hold=1, **sections):
        escalation = {"wait_seconds": wait, "recovery_seconds": hold, "pagerduty_url": f"{slack.url}/v2/enqueue"}
        clusters = {NAME: {"kubeconfig": self.kubeconfig, "owners": [FIRST, SECOND]}}
        chat = {"watch_interval_seconds": 0.2}
        return {
            "repo": {"path": str(self.repo)},
            "clusters": clusters,
            "escalation": escalation,
            "slack": chat,
        } | sections

    @property
    def repo(self):
        (self.folder / "repo").mkdir(exist_ok=True)
        return self.folder / "repo"

    def values(self, name):
        path = self.repo / "helm-overrides" / NAME / name / "custom-values.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    async def set(self, name, *states, deleted=False):
        if not self.values(name).exists():
            self.values(name).write_text(f"namespace: {NAMESPACE}\nnodeSelector:\n  dedicated: web\ntolerations: []\n")
        before, self.objects[name] = self.objects.get(name, []), [] if deleted else deployment(name, *states)
        for obj in before[len(self.objects[name]) :]:
            await self.change("DELETED", obj)
        for obj in self.objects[name]:
            await self.change("MODIFIED", obj)

    async def change(self, how, obj):
        try:
            await self.api.change(how, obj)
        except ConnectionError:  # a bot was killed; the others list again
            self.api.end_watches(PLURALS[obj["kind"]])

    def break_down(self, fault):
        self.api.fault = fault
        for plural in list(self.api.watches):
            self.api.end_watches(plural)


@contextlib.asynccontextmanager
async def running_shop(folder):
    async with FakeApi() as api:
        yield Shop(api, folder)


async def page(slack, name, **how):
    """Asks about the release and has its owner paged. Returns the report."""
    thread = await slack.say(f"why is {name} pending on {NAME}?", **how)
    report = await slack.reply_with("*Diagnosis", thread)
    await slack.click(report, "Page the owner")
    return report


def pings(slack, thread=None):
    return [post for post in slack.said(thread) if "Acknowledge" in post.controls]


def actions(slack):
    return [event["event_action"] for event in slack.pagerduty]
