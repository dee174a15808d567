"""Looks ahead on a random small cluster, then does the thing on the real control plane and compares.

Each seed counts one workload's further replicas, and then drains nodes through the eviction API or loses a zone.
"""

import asyncio
import contextlib
import random
import time
from collections import Counter
from functools import partial
from typing import NamedTuple
from unittest import mock

from bot.answers.ahead import outage, outlook
from bot.app.engine import Engine
from bot.config.schema import ClusterConfig, Config
from bot.model.ahead import Ahead
from bot.model.question import Question
from tests.lab.controlplane import ControlPlane

RIGHT, OTHER_PODS, UNSURE, WRONG = "right", "right verdict, other pods", "unsure", "wrong"
ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
QUIET_SECONDS = 2.5  # longer than the scheduler's longest back-off here
SCHEDULER = """apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
podMaxBackoffSeconds: 1
leaderElection: {{leaderElect: false}}
clientConnection: {{kubeconfig: "{}", qps: 500, burst: 500}}
"""


class Check(NamedTuple):
    seed: int
    what: str
    verdict: str
    said: object
    happened: object


@contextlib.contextmanager
def court():
    """Yields the function that tries a seed."""
    with ControlPlane(name="ahead") as plane:
        (plane.dir / "scheduler.yaml").write_text(SCHEDULER.format(plane.kubeconfig))
        plane.start_scheduler(f"--config={plane.dir}/scheduler.yaml")
        plane.start_controllers()
        yield lambda seed, **fixed: Site(plane, seed, fixed).run()


class Site:
    """`fixed` overrides the draws of those names."""

    def __init__(self, plane, seed, fixed):
        self.plane, self.seed, self.random, self.name = plane, seed, random.Random(seed), f"seed{seed}"
        self.nodes, self.workloads, self.fixed = {}, {}, fixed

    def run(self):
        self.build()
        try:
            checks = [self.replicas()]
            return [*checks, self.drain() if self.fixed.get("drains", self.random.random() < 0.7) else self.lose()]
        finally:
            self.clear()

    def create(self, api, kind, name, **body):
        meta = {"name": name, "namespace": self.name}
        return self.plane.create({"apiVersion": api, "kind": kind, "metadata": meta, **body})

    def build(self):
        pick = self.random
        self.plane.namespace(self.name)
        for number in range(self.fixed.get("nodes", pick.randint(3, 6))):
            name, zone = f"{self.name}-node-{number}", f"zone-{'abc'[number % 3]}"
            room = {"cpu": str(pick.choice([2, 4, 4])), "memory": "16Gi", "pods": str(pick.choice([6, 110, 110]))}
            status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
            meta = {"name": name, "labels": {HOST: name, ZONE: zone, "pool": self.name}}
            self.plane.create({"apiVersion": "v1", "kind": "Node", "metadata": meta, "status": status})
            self.patch_node(name, {"spec": {"taints": []}})
            self.nodes[name] = zone
        for number in range(self.fixed.get("workloads", pick.randint(2, 4))):
            self.add_workload(f"app{number}")
        self.rest(lambda pods: len(pods) >= len(self.workloads))
        if pick.random() < 0.25:
            self.create("v1", "ResourceQuota", "team", spec={"hard": {"pods": str(len(self.pods()) + 2)}})
            while not self.plane.call("GET", f"/api/v1/namespaces/{self.name}/resourcequotas/team")["status"]:
                time.sleep(0.1)

    def add_workload(self, name):
        pick, labels = self.random, {"app": name}
        selector, requests = {"matchLabels": labels}, {"cpu": f"{pick.choice([500, 1000, 1000, 1500])}m"}
        spec = {"containers": [{"name": "main", "image": "app:1", "resources": {"requests": requests}}]}
        spec["nodeSelector"] = {"pool": self.name}
        rule = self.fixed.get("rule", pick.choice(["none", "none", "apart", "spread"]))
        if rule == "apart":
            terms = [{"topologyKey": HOST, "labelSelector": selector}]
            spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        elif rule == "spread":
            spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
            spec["topologySpreadConstraints"] = [spread | {"labelSelector": selector}]
        kind, template = pick.choice(["Deployment", "Deployment", "StatefulSet"]), {"metadata": {"labels": labels}}
        replicas = self.fixed.get("replicas", pick.randint(1, 3))
        body = {"replicas": replicas, "selector": selector, "template": template | {"spec": spec}}
        self.workloads[name] = self.create("apps/v1", kind, name, spec=body)
        budgets = [None, None, {"maxUnavailable": 1}, {"minAvailable": 1}, {"minAvailable": "50%"}]
        if budget := self.fixed.get("budget", pick.choice(budgets)):
            self.create("policy/v1", "PodDisruptionBudget", name, spec=budget | {"selector": selector})

    def pods(self):
        return self.plane.call("GET", f"/api/v1/namespaces/{self.name}/pods")["items"]

    def running(self):
        return Counter(pod["metadata"]["labels"]["app"] for pod in self.pods() if pod["spec"].get("nodeName"))

    def patch_node(self, name, body, part=""):
        self.plane.call("PATCH", f"/api/v1/nodes/{name}{part}", body)

    def remove(self, pod):
        with contextlib.suppress(RuntimeError):  # it has gone already
            path = f"/api/v1/namespaces/{self.name}/pods/{pod['metadata']['name']}"
            self.plane.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}})

    def rest(self, step=lambda pods: True):
        """Plays the kubelets until nothing has moved for a while, and `step`, which is given the pods, is content."""
        seen, since, deadline = None, time.monotonic(), time.monotonic() + 120
        while time.monotonic() - since < QUIET_SECONDS:
            assert time.monotonic() < deadline, "the cluster did not come to rest"
            self.plane.run_bound_pods()
            pods = self.pods()
            for pod in (pod for pod in pods if "deletionTimestamp" in pod["metadata"]):
                self.remove(pod)
            state = {(pod["metadata"]["uid"], pod["spec"].get("nodeName"), pod["status"]["phase"]) for pod in pods}
            if not step(pods) or state != seen:
                seen, since = state, time.monotonic()
            time.sleep(0.1)

    def look(self, ahead, release=None):
        async def ask():
            async with Engine(
                Config(clusters={"ahead": ClusterConfig(kubeconfig=str(self.plane.kubeconfig))})
            ) as engine:
                kind = "pending" if release else "cluster"
                question = Question(kind, None, "ahead", self.name, typed_release=release, cluster_only=True)
                return await engine.study(question, partial(outlook.answer, ahead=ahead))

        # Every other seed takes the way of a large outage.
        with mock.patch.object(outage, "MOST_SETTLED", outage.MOST_SETTLED * (self.seed % 2)):
            return asyncio.run(ask())

    def scale(self, workload, replicas):
        path = f"{self.plane.collection(workload)}/{workload['metadata']['name']}/scale"
        self.plane.call("PATCH", path, {"spec": {"replicas": replicas}})
        self.rest()

    def replicas(self):
        name, workload = self.random.choice(sorted(self.workloads.items()))
        desired = workload["spec"]["replicas"]
        (said,) = self.look(Ahead("replicas"), name).replicas
        self.scale(workload, desired + said.more + 3)
        happened = max(self.running()[name] - desired, 0)
        self.scale(workload, desired)
        return Check(self.seed, f"replicas of {name}", RIGHT if said.more == happened else WRONG, said.more, happened)

    def drain(self):
        nodes = self.random.sample(sorted(self.nodes), self.random.randint(1, 2))
        said, before = self.look(Ahead("drain", tuple(nodes))), self.running()
        for node in nodes:
            self.patch_node(node, {"spec": {"unschedulable": True}})

        def evict(pods):
            for meta in (pod["metadata"] for pod in pods if pod["spec"].get("nodeName") in nodes):
                eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": meta["name"]}}
                eviction["deleteOptions"] = {"preconditions": {"uid": meta["uid"]}}
                with contextlib.suppress(RuntimeError):  # a budget refuses it for now, or the pod has gone
                    self.plane.call("POST", f"/api/v1/namespaces/{self.name}/pods/{meta['name']}/eviction", eviction)
            return True

        self.rest(evict)
        blocked = {pod["metadata"]["labels"]["app"] for pod in self.pods() if pod["spec"].get("nodeName") in nodes}
        return self.judge(f"drain of {' '.join(nodes)}", said, before, blocked)

    def lose(self):
        """As the node controller would: the nodes stay, unreachable, and their pods are evicted."""
        zone = self.random.choice(sorted(set(self.nodes.values())))
        said, before = self.look(Ahead("lose", (zone,))), self.running()
        lost = [name for name, own in self.nodes.items() if own == zone]
        taints = [{"key": "node.kubernetes.io/unreachable", "effect": effect} for effect in ("NoSchedule", "NoExecute")]
        for node in lost:
            self.patch_node(node, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, "/status")
            self.patch_node(node, {"spec": {"taints": taints}})
        time.sleep(0.5)  # for the scheduler's cache
        for pod in (pod for pod in self.pods() if pod["spec"].get("nodeName") in lost):
            self.remove(pod)
        self.rest()
        return self.judge(f"loss of {zone}", said, before, None)

    def judge(self, what, said, before, blocked):
        """Where workloads compete for the last room, which of them loses is the scheduler's order, and not judged."""
        (played,) = said.outages
        stranded = dict(before - self.running())
        foreseen = {one.workload.partition("/")[2]: one.pods for one in played.stranded}
        held = set() if blocked is None else {budget.name for budget in played.budgets}
        if said.ok is None:
            verdict = UNSURE
        elif said.ok != (not stranded and not blocked):
            verdict = WRONG
        else:  # a drain that is blocked strands fewer pods than a whole one would
            is_exact = held == (blocked or set()) and (bool(held) or foreseen == stranded)
            verdict = RIGHT if is_exact else OTHER_PODS
        return Check(self.seed, what, verdict, (foreseen, held), (stranded, blocked or set()))

    def clear(self):
        for workload in self.workloads.values():
            self.plane.delete(workload)
        for name in self.nodes:
            self.plane.call("DELETE", f"/api/v1/nodes/{name}")
        for pod in self.pods():
            self.remove(pod)


def main(seeds, verbose):
    counts = Counter()
    with court() as try_seed:
        for check in (check for seed in seeds for check in try_seed(seed)):
            counts[check.what.split()[0], check.verdict] += 1
            if verbose or check.verdict != RIGHT:
                said = f"said {check.said}, and {check.happened} happened"
                print(f"seed {check.seed}: {check.what}: {check.verdict}: {said}", flush=True)
    print(*(f"{what}: {count} {verdict}" for (what, verdict), count in sorted(counts.items())), sep="\n")
    return int(any(verdict == WRONG for _, verdict in counts))
