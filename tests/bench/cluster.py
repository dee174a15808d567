"""A generated cluster of 30 pods a node, and the releases on it that are Pending."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from random import Random

import msgspec

from tests.bench import shapes
from tests.bench.shapes import HOSTNAME, ZONE, Object, ago, digest, owned_by, thing

NAME = "k8s-bench-prd-ase1"
POOLS = [f"pool-{letter}" for letter in "abcdefghij"]
PODS_PER_NODE = 30
DAEMONS = ("node-exporter", "log-shipper", "network-agent")
FAULTS = ("selector-key-style", "taint", "request-too-large", "insufficient-resources", "selector-key-style")
STRANDED = 50  # Pending pods of each Deployment in an outage
FIXABLE = FAULTS[:2]
Item = tuple[str, str, str, Callable[[], bytes]]  # kind, namespace, name, and its JSON


@dataclass
class App:
    name: str
    namespace: str
    pool: str
    kind: str
    values: Object
    nodes: list[str | None] = field(default_factory=list)  # for each replica
    fault: str = ""
    charted: bool = False
    sidecar: bool = False

    @property
    def labels(self) -> Object:
        return {"app.kubernetes.io/instance": self.name, "app.kubernetes.io/name": "service"}

    @property
    def template(self) -> Object:
        containers = [shapes.container("main", self.name, self.values["resources"])]
        if self.sidecar:
            containers.append(shapes.container("proxy", "proxy", {"requests": {"cpu": "20m", "memory": "64Mi"}}))
        placement = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")
        return {"containers": containers} | {key: self.values[key] for key in placement if key in self.values}


def item(obj: Object) -> Item:
    content = msgspec.json.encode(obj)
    return obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"], lambda: content


class Cluster:
    """Ten pools at any size, so a pool grows with the cluster. A namespace holds about 300 pods."""

    def __init__(self, size: int, plain: int = 90, charted: int = 21, outage: bool = False) -> None:
        """The charted releases, and as many without a chart after the `plain` ones, have a fault with a fix.

        With `outage`, one zone of three is unreachable, and twice as many pods as there are nodes wait for it.
        """
        self.rng, self.outage = Random(size), outage
        self.nodes = {f"gke-bench-{POOLS[n % 10]}-{n:04}": POOLS[n % 10] for n in range(size)}
        self.namespaces = [f"team-{n:03}" for n in range(size // 10)]
        turns = {pool: itertools.cycle([n for n, p in self.nodes.items() if p == pool]) for pool in POOLS}
        self.apps: list[App] = []
        for name in DAEMONS:
            values = {"tolerations": [{"operator": "Exists"}], "resources": {"requests": {"cpu": "50m"}}}
            self.apps.append(App(name, "kube-system", "", "DaemonSet", values, list(self.nodes)))
        left = size * (PODS_PER_NODE - len(DAEMONS))
        while left:
            app = self._app(f"service-{len(self.apps):05}", min(left, self.rng.choice([2, 3, 3, 6, 12, 24, 40])))
            app.nodes = [next(turns[app.pool]) for _ in range(app.values["replicaCount"])]
            app.kind, app.sidecar = self.rng.choices(["Deployment", "StatefulSet"], [19, 1])[0], self.rng.random() < 0.3
            left -= len(app.nodes)
            self.apps.append(app)
        wanted = [(FAULTS[n % len(FAULTS)], False) for n in range(plain)]
        wanted += [(FIXABLE[n % len(FIXABLE)], chart) for chart in (False, True) for n in range(charted)]
        self.broken = [self._broken(number, *kind) for number, kind in enumerate(wanted)]
        for number in range(2 * size // STRANDED if outage else 0):
            self._stranded(number)

    def _stranded(self, number: int) -> None:
        """A replica runs in each zone that is left. The spread rule wants the next in the lost one."""
        app = self._app(f"stranded-{number:04}", STRANDED + 2)
        own = {"matchLabels": {"app.kubernetes.io/instance": app.name}}
        spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own}
        app.values = {key: value for key, value in app.values.items() if key != "affinity"}
        app.values["topologySpreadConstraints"] = [spread]
        app.fault, app.nodes = (
            "node-not-ready",
            [*list(self.nodes)[POOLS.index(app.pool) : 20 : 10], *[None] * STRANDED],
        )
        self.apps.append(app)

    def _app(self, name: str, replicas: int) -> App:
        rng = self.rng
        pool, namespace = POOLS[len(self.apps) % 10], rng.choice(self.namespaces)
        requests = {"cpu": f"{rng.randrange(2, 12) * 50}m", "memory": f"{rng.randrange(1, 16) * 128}Mi"}
        values = {"namespace": namespace, "replicaCount": replicas, "image": f"registry.example.com/{name}:1.4.2"}
        values |= {"nodeSelector": {"dedicated": pool}, "resources": {"requests": requests}}
        values["tolerations"] = [{"key": "dedicated", "operator": "Equal", "value": pool, "effect": "NoSchedule"}]
        own, style = {"labelSelector": {"matchLabels": {"app.kubernetes.io/instance": name}}}, rng.random()
        if style < 0.2:
            spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", **own}
            values["topologySpreadConstraints"] = [spread]
        elif style < 0.4:
            required = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": HOSTNAME, **own}]}
            values["affinity"] = {"podAntiAffinity": required}
        return App(name, namespace, pool, "Deployment", values)

    def _broken(self, number: int, fault: str, charted: bool) -> App:
        app = self._app(f"stuck-{digest(str(number))}", 3)
        app.fault, app.charted, app.nodes = fault, charted, [None] * 3
        if app.fault == "selector-key-style":
            key, value = "cloud.google.com/compute-class", f"{app.pool}-cc"
            app.values["nodeSelector"] = {key: value}
            app.values["tolerations"][0] |= {"key": key, "value": value}
        elif app.fault == "taint":
            del app.values["tolerations"]
        else:
            app.values["resources"]["requests"]["cpu"] = "24" if app.fault == "request-too-large" else "15"
        self.apps.append(app)
        return app

    def items(self) -> Iterator[Item]:
        """All but the events."""
        for n, (name, pool) in enumerate(self.nodes.items()):
            zone = "abc"[n // 10 % 3]
            yield item(shapes.node(name, pool, f"east1-{zone}", lost=self.outage and zone == "c"))
            yield item(self.lease(name))
            driver = {"name": "pd.csi.storage.gke.io", "nodeID": name, "allocatable": {"count": 127}}
            yield item(thing("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]}))
        for namespace in self.namespaces:
            yield item(thing("v1", "Namespace", namespace, status={"phase": "Active"}))
            yield item(thing("v1", "ServiceAccount", "default", namespace))
        yield item(thing("storage.k8s.io/v1", "StorageClass", "ssd", provisioner="pd.csi.storage.gke.io"))
        for app in self.apps:
            yield from map(item, self._controllers(app))
            yield from self.pods(app)

    def lease(self, node: str) -> Object:
        spec = {"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": ago(0).replace("Z", ".000000Z")}
        return thing("coordination.k8s.io/v1", "Lease", node, "kube-node-lease", spec=spec)

    def _controllers(self, app: App) -> Iterator[Object]:
        count, ready = len(app.nodes), 0 if app.fault else len(app.nodes)
        template = {"metadata": {"labels": app.labels}, "spec": app.template}
        spec = {"replicas": count, "selector": {"matchLabels": app.labels}, "template": template}
        status = {"replicas": count, "readyReplicas": ready, "availableReplicas": ready, "observedGeneration": 1}
        meta = {"labels": app.labels, "annotations": {"meta.helm.sh/release-name": app.name}, "generation": 1}
        yield thing("apps/v1", app.kind, app.name, app.namespace, meta, spec=spec, status=status)
        if app.kind == "Deployment":
            for generation in (-1, 0):  # the last revision is kept, scaled to zero
                note = {"annotations": {"deployment.kubernetes.io/revision": str(generation + 2)}}
                mine = meta | note | owned_by(app.kind, app.name, app.namespace)
                name = f"{app.name}-{digest(app.name + str(generation))}"
                state = {"spec": spec, "status": status} if generation == 0 else {"spec": spec | {"replicas": 0}}
                yield thing("apps/v1", "ReplicaSet", name, app.namespace, mine, **state)
        for ordinal in range(count if app.kind == "StatefulSet" else 0):
            claim, volume = f"data-{app.name}-{ordinal}", f"pvc-{shapes.uid(f'{app.name}{ordinal}')}"
            both, size = {"accessModes": ["ReadWriteOnce"], "storageClassName": "ssd"}, {"storage": "50Gi"}
            meta, bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, {"phase": "Bound"}
            spec = both | {"resources": {"requests": size}, "volumeName": volume}
            yield thing("v1", "PersistentVolumeClaim", claim, app.namespace, meta, spec=spec, status=bound)
            spec = both | {"capacity": size, "claimRef": {"namespace": app.namespace, "name": claim}}
            spec["csi"] = {"driver": "pd.csi.storage.gke.io", "volumeHandle": f"projects/bench/disks/{volume}"}
            yield thing("v1", "PersistentVolume", volume, spec=spec, status=bound)

    def pods(self, app: App, generation: int = 0, pending: bool = False) -> Iterator[Item]:
        """Each generation has new names, labels, owners and requests. The JSON is made when it is asked for."""
        revision, template = digest(app.name + str(generation)), app.template
        owner = ("ReplicaSet", f"{app.name}-{revision}") if app.kind == "Deployment" else (app.kind, app.name)
        labels = app.labels | {
            "pod-template-hash" if app.kind == "Deployment" else "controller-revision-hash": revision
        }
        if generation:
            main = template["containers"][0]
            main["resources"] = {"requests": main["resources"]["requests"] | {"ephemeral-storage": f"{generation}Mi"}}
        if app.kind == "StatefulSet":
            labels["statefulset.kubernetes.io/pod-name"] = "@NAME@"
            template["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-@NAME@"}}]
        if app.kind == "DaemonSet":
            terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["@NODE@"]}]}]
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
            template["affinity"] = {"nodeAffinity": required}
        meta = {"labels": labels, "uid": "@UID@", "creationTimestamp": "@TIME@", **owned_by(*owner, app.namespace)}
        patterns = {
            placed: msgspec.json.encode(shapes.pod("@NAME@", app.namespace, meta, template, placed, "@TOKEN@"))
            for placed in {"@NODE@" if where and not pending else None for where in app.nodes}
        }
        for ordinal, where in enumerate(app.nodes):
            suffix = ordinal if app.kind == "StatefulSet" else f"{revision}-{ordinal:05x}"
            name = f"{app.name}-{suffix}"
            pattern = patterns["@NODE@" if where and not pending else None]
            yield "Pod", app.namespace, name, partial(_fill, pattern, name, where or "", generation)

    def events(self) -> Iterator[Object]:
        """One for each Pending pod, and four for the last pod to start in each workload."""
        for app in self.apps:
            pods = [content for *_, content in itertools.islice(self.pods(app), len(app.nodes) if app.fault else 1)]
            for pod in (msgspec.json.decode(content()) for content in pods):
                if app.fault == "node-not-ready" and "nodeName" not in pod["spec"]:
                    total = len(self.nodes)
                    spread = f"{total // 15} node(s) didn't match pod topology spread constraints"
                    said = f"{total - total // 15} node(s) had untolerated taint(s), {spread}"
                    yield shapes.event(pod, "FailedScheduling", f"0/{total} nodes are available: {said}.")
                elif "nodeName" not in pod["spec"]:
                    total, pool = len(self.nodes), math.ceil(len(self.nodes) / len(POOLS))
                    said = f"{total} node(s) had untolerated taint(s)"
                    if app.fault not in ("taint", "selector-key-style"):
                        said = f"{pool} Insufficient cpu, {total - pool} node(s) had untolerated taint(s)"
                    yield shapes.event(pod, "FailedScheduling", f"0/{total} nodes are available: {said}.")
                else:
                    for reason in ("Scheduled", "Pulled", "Created", "Started"):
                        yield shapes.event(pod, reason, f"{reason} container main of {pod['metadata']['name']}")


def _fill(pattern: bytes, name: str, node: str, generation: int) -> bytes:
    token = digest(f"{name}/{generation}", 32)
    parts = {"NAME": name, "NODE": node, "TOKEN": token[:5], "TIME": ago(3600 + int(token[:4], 16))}
    parts["UID"] = f"{token[:8]}-{token[8:12]}-{token[12:16]}-{token[16:20]}-{token[20:]}"
    for key, value in parts.items():
        pattern = pattern.replace(f"@{key}@".encode(), value.encode())
    return pattern
