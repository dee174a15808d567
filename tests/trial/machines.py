"""Plays what the control plane lacks: kubelets, a disk provisioner, and attach and detach."""

import re
import time

from tests.lab.controlplane import running_status
from tests.trial.company import ZONE
from tests.trial.mirror import SELECTED_NODE, claims_of, condition, name_of

SMALLEST_MEMORY_LIMIT = 6 * 2**20
UNITS = {"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
NO_SANDBOX = (
    "Failed to create pod sandbox: rpc error: code = Unknown desc = failed to create containerd task: failed to create "
    "shim task: OCI runtime create failed: runc create failed: unable to start container process: container init was "
    "OOM-killed (memory limit too low?): unknown"
)


def amount(quantity):
    number, unit = re.fullmatch(r"([\d.]+)(\D*)", quantity).groups()
    return float(number) * UNITS[unit]


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Machines:
    def __init__(self, plane, mirror):
        self.plane, self.mirror = plane, mirror
        self.done = set()  # so that nothing is done twice while the mirror catches up
        self.attached = {}  # the node of each volume

    def _first(self, *deed):
        new = deed not in self.done
        self.done.add(deed)
        return new

    def play(self):
        """Does whatever is due, and says whether anything was."""
        before, pods = len(self.done), self.mirror.all("Pod")
        for claim in self.mirror.all("PersistentVolumeClaim"):
            self._provision(claim)
        self._detach(pods)
        for pod in pods:
            node = self.mirror.get("Node", "", pod["spec"].get("nodeName"))
            if node and condition(node, "Ready") == "True":
                try:
                    self._tend(pod)
                except RuntimeError as error:
                    if not re.search(r": (404|409|422) ", str(error)):  # the pod has gone, or has a successor
                        raise
        return len(self.done) > before

    def _tend(self, pod):
        meta = pod["metadata"]
        path = f"{self.plane.collection(pod)}/{meta['name']}"
        if "deletionTimestamp" in meta:
            if self._first("stop", meta["uid"]):
                self.plane.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}})
            return
        if ("start", meta["uid"]) in self.done:
            return
        obstacle = self._attach(pod) or self._sandbox(pod)
        if not self._first("wait" if obstacle else "start", meta["uid"]):
            return
        status = _creating_status(pod) if obstacle else running_status(pod)
        self.plane.call(
            "PATCH", f"{path}/status?fieldManager=kubelet", {"metadata": {"uid": meta["uid"]}, "status": status}
        )
        if obstacle:
            self._warn(pod, *obstacle)

    def _sandbox(self, pod):
        limits = [c["resources"].get("limits", {}).get("memory") for c in pod["spec"]["containers"]]
        if any(limit and amount(limit) < SMALLEST_MEMORY_LIMIT for limit in limits):
            return "kubelet", "FailedCreatePodSandBox", NO_SANDBOX
        return None

    def _volumes(self, pod):
        claims = (self.mirror.get("PersistentVolumeClaim", pod["metadata"]["namespace"], n) for n in claims_of(pod))
        return [f"pvc-{claim['metadata']['uid']}" for claim in claims if claim]

    def _attach(self, pod):
        node = pod["spec"]["nodeName"]
        for volume in self._volumes(pod):
            if volume not in self.attached:
                self.attached[volume] = node
                driver = name_of(self.mirror.all("CSIDriver")[0])
                spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": volume}}
                self.plane.create(_attachment(volume) | {"spec": spec, "status": {"attached": True}})
            if self.attached[volume] != node:
                users = [p for p in self.mirror.all("Pod") if p is not pod and volume in self._volumes(p)]
                said = f"Volume is already used by pod(s) {', '.join(map(name_of, users))}"
                return (
                    "attachdetach-controller",
                    "FailedAttachVolume",
                    f'Multi-Attach error for volume "{volume}" {said}',
                )
        return None

    def _detach(self, pods):
        used = {(volume, pod["spec"].get("nodeName")) for pod in pods for volume in self._volumes(pod)}
        for volume, _ in set(self.attached.items()) - used:
            del self.attached[volume]
            self.plane.delete(_attachment(volume))

    def _provision(self, claim):
        meta, spec = claim["metadata"], claim["spec"]
        node = self.mirror.get("Node", "", meta.get("annotations", {}).get(SELECTED_NODE))
        storage_class = self.mirror.get("StorageClass", "", spec.get("storageClassName"))
        if not (node and storage_class and self._first("provision", meta["uid"])):
            return
        name, driver = f"pvc-{meta['uid']}", storage_class["provisioner"]
        zone = {"key": ZONE, "operator": "In", "values": [node["metadata"]["labels"][ZONE]]}
        volume = {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "storageClassName": spec["storageClassName"],
            "claimRef": {"namespace": meta["namespace"], "name": meta["name"], "uid": meta["uid"]},
            "csi": {"driver": driver, "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
        }
        head = {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": driver}}
        self.plane.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": head, "spec": volume})

    def _warn(self, pod, component, reason, message):
        meta = pod["metadata"]
        about = {"apiVersion": "v1", "kind": "Pod"} | {key: meta[key] for key in ("namespace", "name", "uid")}
        head = {"generateName": f"{meta['name']}.", "namespace": meta["namespace"]}
        event = {"apiVersion": "v1", "kind": "Event", "metadata": head, "involvedObject": about, "type": "Warning"}
        times = {"firstTimestamp": now(), "lastTimestamp": now(), "count": 1}
        self.plane.create(event | times | {"reason": reason, "message": message, "source": {"component": component}})


def _attachment(volume):
    return {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": f"csi-{volume}"}}


def _creating_status(pod):
    states = {"PodScheduled": "True", "Initialized": "True", "Ready": "False", "ContainersReady": "False"}
    waiting = {"imageID": "", "ready": False, "restartCount": 0, "state": {"waiting": {"reason": "ContainerCreating"}}}
    return {
        "startTime": now(),
        "conditions": [{"type": kind, "status": state, "lastTransitionTime": now()} for kind, state in states.items()],
        "containerStatuses": [{"name": c["name"], "image": c["image"], **waiting} for c in pod["spec"]["containers"]],
    }
