"""Objects as large and as varied as those of a production cluster, with the fields that servers and kubelets add."""

import time
import uuid
import zlib
from typing import Any

Object = dict[str, Any]
ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
STARTED = time.time()


def ago(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(STARTED - seconds))


def digest(text: str, length: int = 8) -> str:
    return (f"{zlib.crc32(text.encode()):08x}" * 8)[:length]


def uid(text: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, text))


def _field_set(value: Any) -> Object:
    if isinstance(value, dict):
        return {f"f:{key}": _field_set(item) for key, item in value.items()}
    named = [i for i in value if isinstance(i, dict) and {"name", "type"} & i.keys()] if isinstance(value, list) else []
    keys = ["name" if "name" in item else "type" for item in named]
    return {f'k:{{"{key}":"{item[key]}"}}': _field_set(item) for key, item in zip(keys, named, strict=True)}


def thing(
    api_version: str, kind: str, name: str, namespace: str = "", meta: Object | None = None, **body: Any
) -> Object:
    metadata = {"name": name, "uid": uid(f"{kind}/{namespace}/{name}"), "creationTimestamp": ago(86400)}
    metadata |= ({"namespace": namespace} if namespace else {}) | (meta or {})
    entry = {"operation": "Update", "apiVersion": api_version, "time": ago(86400), "fieldsType": "FieldsV1"}
    metadata["managedFields"] = [entry | {"manager": k, "fieldsV1": _field_set({k: v})} for k, v in body.items()]
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def owned_by(kind: str, name: str, namespace: str) -> Object:
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid(f"{kind}/{namespace}/{name}")}
    return {"ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}]}


def node(name: str, pool: str, zone: str, lost: bool = False) -> Object:
    labels = {HOSTNAME: name, ZONE: zone, "topology.kubernetes.io/region": "east1", "dedicated": pool}
    labels |= {
        f"{prefix}kubernetes.io/{k}": v for prefix in ("", "beta.") for k, v in (("arch", "amd64"), ("os", "linux"))
    }
    labels |= {"node.kubernetes.io/instance-type": "n2-standard-16", "cloud.google.com/gke-nodepool": pool}
    labels |= {f"cloud.google.com/gke-{key}": "default" for key in ("boot-disk", "os-distribution", "logging-variant")}
    room = {"cpu": "15890m", "memory": "59894512Ki", "pods": "110", "ephemeral-storage": "47060071478"}
    states = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    states = dict.fromkeys(states, "Unknown") if lost else states
    times = {"lastHeartbeatTime": ago(60), "lastTransitionTime": ago(86400)}
    status = {
        "allocatable": room,
        "capacity": room,
        "conditions": [{"type": k, "status": v, "reason": f"Kubelet{k}", **times} for k, v in states.items()],
        "nodeInfo": {"kubeletVersion": "v1.34.3", "machineID": digest(name, 32), "bootID": uid(name)},
        "images": [
            {"names": [f"registry.example.com/app-{n}@sha256:{digest(name + str(n), 64)}"], "sizeBytes": 10**8}
            for n in range(25)
        ],
    }
    spec = {"taints": [{"key": "dedicated", "value": pool, "effect": "NoSchedule"}]}
    if lost:
        spec["taints"] += [{"key": "node.kubernetes.io/unreachable", "effect": e} for e in ("NoSchedule", "NoExecute")]
    return thing("v1", "Node", name, meta={"labels": labels}, spec=spec, status=status)


def container(name: str, app: str, resources: Object) -> Object:
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    env = [{"name": f"SETTING_{n}", "value": f"{app}-{digest(app + str(n))}"} for n in range(8)]
    env.append({"name": "POD_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}})
    return {
        "name": name,
        "image": f"registry.example.com/{app}:1.4.2",
        "args": ["--listen=:8080", f"--name={app}"],
        "env": env,
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "resources": resources,
        "livenessProbe": probe,
        "readinessProbe": probe,
        "imagePullPolicy": "IfNotPresent",
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }


def pod(name: str, namespace: str, meta: Object, template: Object, node_name: str | None, token: str) -> Object:
    """`token` stands for the parts that differ between replicas."""
    mount = {"name": f"kube-api-access-{token}", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
    sources = [{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}]
    lapse = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    spec = template | {
        "containers": [c | {"volumeMounts": [mount]} for c in template["containers"]],
        "volumes": [*template.get("volumes", ()), {"name": mount["name"], "projected": {"sources": sources}}],
        "tolerations": template.get("tolerations", [])
        + [{"key": f"node.kubernetes.io/{state}", **lapse} for state in ("not-ready", "unreachable")],
        "priority": 0,
        "schedulerName": "default-scheduler",
        "serviceAccountName": "default",
    }
    if node_name is None:
        waiting = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": ago(600)}
        status = {"phase": "Pending", "conditions": [waiting]}
        return thing("v1", "Pod", name, namespace, meta | {"creationTimestamp": ago(600)}, spec=spec, status=status)
    stages = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    running = {"ready": True, "started": True, "restartCount": 0, "state": {"running": {"startedAt": ago(3600)}}}
    status = {
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": ago(3600),
        "conditions": [{"type": stage, "status": "True", "lastTransitionTime": "@TIME@"} for stage in stages],
        "containerStatuses": [
            {"name": c["name"], "image": c["image"], "imageID": f"{c['image']}@sha256:{digest(c['image'], 64)}"}
            | {"containerID": f"containerd://{token * 12}", "resources": c["resources"], "volumeMounts": [mount]}
            | {"allocatedResources": c["resources"]["requests"], **running}
            for c in template["containers"]
        ],
    }
    return thing("v1", "Pod", name, namespace, meta, spec=spec | {"nodeName": node_name}, status=status)


def event(about: Object, reason: str, message: str) -> Object:
    meta = about["metadata"]
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{meta['name']}.{digest(reason)}", "namespace": meta["namespace"]},
        "involvedObject": {
            "kind": "Pod",
            "apiVersion": "v1",
            **{key: meta[key] for key in ("name", "namespace", "uid")},
        },
        "reason": reason,
        "message": message,
        "type": "Warning" if reason.startswith("Failed") else "Normal",
        "source": {"component": "default-scheduler" if "Schedul" in reason else "kubelet"},
        "lastTimestamp": ago(30),
    }
