"""Small objects for the tables of cases."""

import pytest

from bot.cluster.index import build
from bot.cluster.kinds import KINDS
from bot.model.objects import HOSTNAME, ZONE
from bot.model.podspec import REQUIRED
from bot.model.snapshot import Snapshot
from bot.scheduler.filters import Filters


def thing(kind, name, namespace="", labels=None, annotations=None, deleting=False, **body) -> dict:
    meta = {"name": name, "namespace": namespace, "labels": labels or {}, "annotations": annotations or {}}
    return {
        "kind": kind,
        "metadata": meta | ({"deletionTimestamp": "2030-01-01T00:00:00Z"} if deleting else {}),
        **body,
    }


def node(name, zone=None, labels=None, room=None, **spec) -> dict:
    labels = {HOSTNAME: name} | ({ZONE: zone} if zone else {}) | (labels or {})
    room = {"cpu": "2", "memory": "4Gi", "pods": "10"} | (room or {})
    return thing("Node", name, labels=labels, spec=spec, status={"allocatable": room})


def box(name="main", ports=(), sidecar=False, **requests) -> dict:
    container = {"name": name, "resources": {"requests": requests}, "ports": list(ports)}
    return container | ({"restartPolicy": "Always"} if sidecar else {})


def pod(name="new", on="", app="web", namespace="shop", labels=None, claims=(), status=None, deleting=False, **spec):
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
    spec = {"nodeName": on, "containers": [box()], "volumes": volumes} | spec
    status = {"phase": "Running" if on else "Pending"} | (status or {})
    return thing("Pod", name, namespace, {"app": app} | (labels or {}), deleting=deleting, spec=spec, status=status)


def nominee(on, **more) -> dict:
    return pod("nominee", status={"nominatedNodeName": on}, **more)


def term(app="web", key=HOSTNAME, **more) -> dict:
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **more}


def near(*terms) -> dict:
    return {"podAffinity": {REQUIRED: list(terms)}}


def away(*terms) -> dict:
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def spread(**more) -> list[dict]:
    return [term(key=ZONE, maxSkew=1, whenUnsatisfiable="DoNotSchedule") | more]


def within(key, operator, *values) -> dict:
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def storage_class(name="late", provisioner="disk", mode="WaitForFirstConsumer", **more) -> dict:
    return thing("StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **more)


def claim(name="data", volume=None, of="late", size="1Gi", mode="ReadWriteOnce", annotations=None, **more) -> dict:
    spec = {"storageClassName": of, "accessModes": [mode], "resources": {"requests": {"storage": size}}}
    notes = (annotations or {}) | ({"pv.kubernetes.io/bind-completed": "yes"} if volume else {})
    return thing("PersistentVolumeClaim", name, "shop", None, notes, spec=spec | {"volumeName": volume}, **more)


def volume(name="disk-1", zone=None, of="late", size="1Gi", labels=None, phase="Available", **spec) -> dict:
    spec = {"storageClassName": of, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}} | spec
    spec |= {"csi": {"driver": "disk", "volumeHandle": name}}
    spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [within(ZONE, "In", zone)]}}} if zone else {}
    return thing("PersistentVolume", name, labels=labels, spec=spec, status={"phase": phase})


def cluster(*objects, minor=34) -> Snapshot:
    """Nodes `a` and `b`, in the zones of those names, unless the objects replace them."""
    objects = [node("a", "a"), node("b", "b"), *objects]
    return build(objects, now=0, version=f"v1.{minor}.0", kinds=[kind.name for kind in KINDS])


def verdicts(*objects, minor=34):
    snapshot = cluster(*objects, minor=minor)
    return Filters(snapshot.pods["shop"]["new"], snapshot).verdicts()


def rejected(plugin, objects, minor=34) -> str:
    """The names, run together, of the nodes on which this plugin rejects the pod `new`."""
    found = verdicts(*objects, minor=minor)
    return "".join(name for name, rejections in found.items() if any(r.plugin == plugin for r in rejections))


def rules(cases: dict[str, list[tuple]]) -> list:
    """A table of rows for each plugin, as parameters that are named for their rule."""

    def case(plugin, rule, objects, nodes, minor=34):
        return pytest.param(plugin, objects, nodes, minor, id=f"{plugin}: {rule}")

    return [case(plugin, *row) for plugin, rows in cases.items() for row in rows]
