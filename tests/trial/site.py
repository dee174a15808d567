"""One company on the real control plane: building it, breaking it, and seeing how its release really fares."""

import contextlib
import time

from tests.trial.company import AGENT_CPU, HOST, RESTRICTED, ZONE, quota_specs
from tests.trial.machines import Machines, amount, now
from tests.trial.mirror import PATHS, is_ready, name_of

QUIET_SECONDS = 0.15  # with nothing owed and nothing moving
PATIENT_SECONDS = 1.5  # the same, before a release is held to be stuck for good
OWED_SECONDS = 8  # an answer that seems owed for this long is not coming
NEIGHBOURS = "neighbours"
LASTING = ("Namespace", "PriorityClass", "Lease", "Event")  # not cleared by kind; events expire
# The trial makes none of these, so a snapshot may say that there are none.
ABSENT = (
    *("Job", "CronJob", "HorizontalPodAutoscaler", "PodDisruptionBudget", "RuntimeClass", "CSIStorageCapacity"),
    *("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ConfigMap"),
    *("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"),
)


def manifest(kind, name, namespace=None, labels=None, **body):
    api = PATHS[kind].rpartition("/")[0].removeprefix("/apis/").removeprefix("/api/")
    meta = {"name": name, "labels": labels or {}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api, "kind": kind, "metadata": meta, **body}


def _tenant(name, cpu):
    resources = {"requests": {"cpu": f"{cpu}m", "memory": "64Mi"}}
    container = {"name": "main", "image": f"registry.example.com/{name}:1", "resources": resources}
    return {"containers": [container | {"securityContext": RESTRICTED}], "tolerations": [{"operator": "Exists"}]}


class Site:
    def __init__(self, plane, mirror, company):
        self.plane, self.mirror, self.company, self.namespace = plane, mirror, company, company.namespace
        self.machines = Machines(plane, mirror)
        self.refused = []  # what the API server said to the last sync

    def create(self, *args, **body):
        self.mirror.note(self.plane.create(manifest(*args, **body)))

    def path(self, kind, name):
        return f"{self.plane.collection(manifest(kind, name, self.namespace))}/{name}"

    def build(self):
        company = self.company
        security = {"pod-security.kubernetes.io/enforce": "restricted"} if company.restricted else {}
        self.plane.namespace(self.namespace, security)
        self.plane.namespace(NEIGHBOURS)
        for name, spec in quota_specs(company).items():
            self.create("ResourceQuota", name, self.namespace, spec=spec)
        if company.limit_range:
            defaults = {"default": {"memory": "1Gi"}, "defaultRequest": {"cpu": "100m", "memory": "128Mi"}}
            limit = {"type": "Container", "max": {"memory": "4Gi"}, **defaults}
            self.create("LimitRange", "defaults", self.namespace, spec={"limits": [limit]})
        for pool in company.pools:
            for node in pool.nodes:
                self._add_node(pool, node)
        if any(workload.disk is not None for workload in company.workloads):
            self._add_storage()
        if company.agents:
            labels = {"app": "node-agent"}
            template = {"metadata": {"labels": labels}, "spec": _tenant("node-agent", AGENT_CPU)}
            spec = {"selector": {"matchLabels": labels}, "template": template}
            self.create("DaemonSet", "node-agent", NEIGHBOURS, spec=spec)
        expected = sum(len(pool.nodes) * (company.agents + bool(pool.taken)) for pool in company.pools)
        self.settle(lambda: len(self.neighbours()) == expected, PATIENT_SECONDS)

    def _add_node(self, pool, name):
        key, value = pool.label
        labels = {HOST: name, ZONE: pool.nodes[name], "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
        labels |= {self.company.cloud.pool_key: pool.name, key: value}
        room = {"cpu": f"{pool.cpu}m", "memory": f"{pool.cpu // 250}Gi", "ephemeral-storage": "90Gi", "pods": "110"}
        status = {"capacity": room, "allocatable": room, "conditions": [_readiness("True", "KubeletReady")]}
        taints = [{"key": key, "value": value, "effect": "NoSchedule"}] * pool.tainted
        self.create("Node", name, labels=labels, spec={"taints": taints}, status=status)
        if pool.taken:
            self.create("Pod", f"reports-{name}", NEIGHBOURS, spec=_tenant("reports", pool.taken) | {"nodeName": name})

    def _add_storage(self):
        cloud = self.company.cloud
        self.create("CSIDriver", cloud.driver, spec={"attachRequired": True})
        for name in cloud.classes:
            made = manifest("StorageClass", name, provisioner=cloud.driver, volumeBindingMode="WaitForFirstConsumer")
            default = str(name == cloud.classes[0]).lower()
            made["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": default}
            self.plane.create(made)
        for node in (node for pool in self.company.pools for node in pool.nodes):
            driver = {"name": cloud.driver, "nodeID": node, "topologyKeys": [ZONE], "allocatable": {"count": 16}}
            self.create("CSINode", node, spec={"drivers": [driver]})

    def sync(self, manifests, manager):
        """Applies as a deployer does, going on after a refusal. Returns the workloads whose spec changed."""
        self.refused, changed = [], set()
        for obj in manifests:
            before = self.mirror.get(obj["kind"], self.namespace, name_of(obj))
            try:
                after = self.plane.apply(obj, manager)
            except RuntimeError as error:
                self.refused.append(str(error))
                changed.add(f"{obj['kind']}/{name_of(obj)}")
                continue
            self.mirror.note(after)
            if not before or before["spec"] != after["spec"]:
                changed.add(f"{obj['kind']}/{name_of(obj)}")
        return changed

    def delete(self, kind, name, policy="Background"):
        """As `kubectl delete --wait=false`. Returns the test for its having gone."""
        found = self.mirror.get(kind, self.namespace, name)
        if found:
            with _gone_is_fine():
                self.plane.call("DELETE", self.path(kind, name), {"propagationPolicy": policy})
        uid = found and found["metadata"]["uid"]
        return lambda: all(obj["metadata"]["uid"] != uid for obj in self.mirror.all(kind))

    def patch(self, kind, name, body, manager, part=""):
        reply = self.plane.call("PATCH", f"{self.path(kind, name)}{part}?fieldManager={manager}", body)
        self.mirror.note(self.plane.call("GET", self.path(kind, name)) if part else reply)

    def fill(self, pool, priority):
        for node in pool.nodes:
            pods = [pod for pod in self.mirror.all("Pod") if pod["spec"].get("nodeName") == node]
            used = sum(amount(c["resources"]["requests"]["cpu"]) for pod in pods for c in pod["spec"]["containers"])
            if (free := pool.cpu - round(used * 1000)) > 0:
                spec = _tenant("batch", free) | {"nodeName": node, "priorityClassName": priority}
                self.create("Pod", f"batch-{node}", NEIGHBOURS, spec=spec)

    def _taint(self, node, key, effects, **spec):
        taints = self.mirror.get("Node", "", node)["spec"].get("taints", [])
        added = [{"key": f"node.kubernetes.io/{key}", "effect": effect, "timeAdded": now()} for effect in effects]
        self.patch("Node", node, {"spec": {"taints": taints + added, **spec}}, "kube-controller-manager")

    def cordon(self, pool):
        for node in pool.nodes:
            self._taint(node, "unschedulable", ["NoSchedule"], unschedulable=True)

    def cut_off(self, pool):
        for node in pool.nodes:
            status = {"conditions": [_readiness("Unknown", "NodeStatusUnknown")]}
            self.patch("Node", node, {"status": status}, "kube-controller-manager", "/status")
            self._taint(node, "unreachable", ["NoSchedule", "NoExecute"])
        self._evict(pool)

    def remove(self, pool):
        for node in pool.nodes:
            self.plane.delete(manifest("Node", node))
        self._evict(pool)

    def _evict(self, pool):
        self.settle()  # or the scheduler may put the successors on the same nodes
        for pod in self.mirror.all("Pod"):
            if pod["spec"].get("nodeName") in pool.nodes:
                with _gone_is_fine():
                    self.plane.delete(pod)

    def edit_cpu(self, workload, cpu):
        live = self.plane.call("GET", self.path(workload.kind, workload.name))
        containers = live["spec"]["template"]["spec"]["containers"]
        containers[0]["resources"]["requests"]["cpu"] = cpu
        edit = {"spec": {"template": {"spec": {"containers": containers}}}}
        self.patch(workload.kind, workload.name, edit, "kubectl-edit")

    def scale(self, workload, replicas):
        self.patch(workload.kind, workload.name, {"spec": {"replicas": replicas}}, "kubectl", "/scale")

    def settle(self, goal=lambda: False, quiet=QUIET_SECONDS):
        """Plays the machines until the goal is met or nothing moves any more. Says whether the goal was met."""
        mirror, acted = self.mirror, time.monotonic()
        deadline = acted + 120
        while time.monotonic() < deadline:
            seen = mirror.moves
            if self.machines.play():
                acted = time.monotonic()
                continue
            if goal():
                return True
            still = time.monotonic() - max(acted, mirror.moved_at)
            if still >= (OWED_SECONDS if mirror.is_busy() else quiet):
                return False
            with mirror.changed:
                if mirror.moves == seen:
                    mirror.changed.wait(0.05)
        raise TimeoutError("the cluster did not come to rest in two minutes")

    def settle_for_good(self, goal=lambda: False):
        """Also cuts short the back-off of controllers whose pods were refused, for as long as that helps."""
        before = None
        while not self.settle(goal) and before != (pods := self.pod_states()):
            before = pods
            for kind in ("ReplicaSet", "StatefulSet", "DaemonSet"):
                for owner in self.mirror.all(kind, self.namespace):
                    touch = {"metadata": {"annotations": {"example.com/retried": str(time.time())}}}
                    with _gone_is_fine():
                        self.patch(kind, name_of(owner), touch, "kube-controller-manager")
            self.settle(goal, PATIENT_SECONDS)
        return goal()

    def pod_states(self):
        return {(pod["metadata"]["uid"], pod["spec"].get("nodeName"), is_ready(pod)) for pod in self.mirror.all("Pod")}

    def neighbours(self):
        return {pod["metadata"]["uid"]: name_of(pod) for pod in self.mirror.all("Pod", NEIGHBOURS) if is_ready(pod)}

    def troubles(self, replicas=None):
        """For each workload that is not rolled out, whole and ready on its intended pool, what is wrong."""
        found = {w.ref: self._trouble(w, (replicas or {}).get(w.name, w.pods)) for w in self.company.workloads}
        return {ref: trouble for ref, trouble in found.items() if trouble}

    def _trouble(self, workload, wanted):
        live = self.mirror.get(workload.kind, self.namespace, workload.name)
        if not live:
            return "does not exist"
        if any(f"/{workload.name}?" in said or f"/{workload.name}-data?" in said for said in self.refused):
            return f"the sync was refused: {self.refused}"
        pods, status = self.mirror.pods_of(live), live.get("status", {})
        placed = [pod for pod in pods if is_ready(pod) and pod["spec"]["nodeName"] in workload.pool.nodes]
        updated = status.get("updatedReplicas", status.get("updatedNumberScheduled", 0))
        observed = status.get("observedGeneration") == live["metadata"]["generation"]
        if observed and wanted == len(pods) == len(placed) == updated == live["spec"].get("replicas", wanted):
            return None
        return f"{len(placed)} of {wanted} ready on {workload.pool.name}, {len(pods)} pods, {updated} up to date"

    def snapshot(self):
        items = [obj for kind in PATHS for obj in self.mirror.all(kind, self.namespace if kind == "Event" else None)]
        head = {"apiVersion": "v1", "kind": "List", "capturedAt": now(), "serverVersion": f"v{self.plane.version}"}
        return head | {"kinds": [*PATHS, *ABSENT], "items": items}

    def clear(self):
        """Owners go first. A controller may make one more object meanwhile, so it goes round until none is left."""
        kinds = [kind for kind in PATHS if kind not in LASTING]
        for _ in range(100):
            for kind in kinds:
                for collection in {self.plane.collection(obj) for obj in self.mirror.all(kind)}:
                    self.plane.call("DELETE", f"{collection}?gracePeriodSeconds=0")
            with self.mirror.changed:
                if self.mirror.changed.wait_for(lambda: not any(self.mirror.all(k) for k in kinds), 0.3):
                    break
        else:
            raise TimeoutError("the company could not be removed")
        ending = self.plane.call("DELETE", f"/api/v1/namespaces/{self.namespace}")
        self.plane.call("PUT", f"/api/v1/namespaces/{self.namespace}/finalize", ending | {"spec": {"finalizers": []}})


def _readiness(status, reason):
    return {
        "type": "Ready",
        "status": status,
        "reason": reason,
        "lastHeartbeatTime": now(),
        "lastTransitionTime": now(),
    }


@contextlib.contextmanager
def _gone_is_fine():
    try:
        yield
    except RuntimeError as error:
        if ": 404 " not in str(error):
            raise
