"""Helm's output to objects, and the fields of a workload that values can feed."""

import re
from typing import Any

from bot.errors import InputError
from bot.model.raw import KeyPath, Raw, dig, items, mapping, walk
from bot.sources.install import text
from bot.sources.yaml.scan import DEPLOYERS
from bot.sources.yaml.syntax import Document
from bot.sources.yaml.values import read_document

POD_FIELDS = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "priorityClassName")
NAME_ONLY = ("Secret", "ConfigMap", "ServiceAccount")
FOR_PODS = (
    "ResourceClaim",
    "ResourceClaimTemplate",
    "PersistentVolumeClaim",
    "RuntimeClass",
    "PriorityClass",
    "StorageClass",
    "ResourceQuota",
    "LimitRange",
    "HorizontalPodAutoscaler",
)
# Most of a large chart's output, and never a workload.
_SKIPPED = re.compile(
    r"CustomResourceDefinition|(Cluster)?Role(Binding)?|Service(Monitor)?|PrometheusRule|PodMonitor|Ingress"
    r"|\w+WebhookConfiguration|NetworkPolicy|PodDisruptionBudget|ResourceFlavor|PersistentVolume"
)
_KIND = re.compile(r"""^kind: *["']?(\w+)""", re.M)
_METADATA = re.compile(r"^metadata:.*\n(?:(?:[ #].*|\r?)\n)*", re.M)


def read(output: str) -> list[Raw]:
    """A Secret's or ConfigMap's data is never parsed, or else dropped at once."""
    found = []
    for document in re.split(r"^---[ \t\r]*$", output, flags=re.M):
        kind = match[1] if (match := _KIND.search(document)) else ""
        if _SKIPPED.fullmatch(kind):
            continue
        if kind in NAME_ONLY and (metadata := _METADATA.search(document)):
            document = f"kind: {kind}\n{metadata[0]}"
        try:
            data = read_document("the chart's output", Document(document, 0, 1)).data
        except InputError as error:
            raise InputError(f"a {kind or 'manifest'} that the chart renders cannot be read: {error.cause}") from None
        found += kept(data)
    return found


def kept(data: Raw) -> list[Raw]:
    """The objects of one document that can bear on scheduling."""
    found = []
    for item in items(data, "items") if text(data.get("kind")).endswith("List") else [data]:
        meta = mapping(item, "metadata")
        names = {"name": text(meta.get("name") or meta.get("generateName")), "namespace": text(meta.get("namespace"))}
        if item.get("kind") in NAME_ONLY:
            found.append({"apiVersion": "v1", "kind": item["kind"], "metadata": names})
        elif text(item.get("kind")) and names["name"] and not _SKIPPED.fullmatch(text(item["kind"])):
            found.append({**item, "metadata": {**meta, **names}})
    return found


def pod_spec(manifest: Raw) -> Raw | None:
    """The pod template's spec, or the spec of an operator's resource that has scheduling fields of its own."""
    spec = mapping(manifest, "spec")
    if manifest["kind"] == "Pod":
        return spec
    for path in (("template", "spec"), ("jobTemplate", "spec", "template", "spec")):
        if "containers" in mapping(spec, *path):
            return mapping(spec, *path)
    if manifest["kind"] in DEPLOYERS:
        return None
    if any(field in spec for field in POD_FIELDS):
        return spec
    nested = [value for _, value in walk(spec) if isinstance(value, dict)]
    placed = (value for value in nested if "nodeSelector" in value or "tolerations" in value)
    return next((value for value in nested if items(value, "containers")), None) or next(placed, None)


def nested_pod_fields(manifest: Raw) -> KeyPath:
    """Where a custom resource has the placement of its one kind of pod, when that is below its spec."""
    spec = mapping(manifest, "spec")
    if spec.keys() & {"template", "jobTemplate", "containers", *POD_FIELDS}:
        return ()
    holders = {path[:-1] for path, _ in walk(spec) if path[-1] in ("nodeSelector", "tolerations", "affinity")}
    return holders.pop() if len(holders) == 1 else ()


def fields(manifest: Raw, everything: list[Raw]) -> dict[str, Any]:
    spec, pod = mapping(manifest, "spec"), pod_spec(manifest) or mapping(manifest, "spec")
    found = {field: pod.get(field) for field in POD_FIELDS}
    found["strategy"] = spec.get("strategy") or spec.get("updateStrategy")
    for container in items(pod, "initContainers") + items(pod, "containers"):
        found[f"resources/{container.get('name')}"] = container.get("resources")
    if pod is spec and "resources" in spec:  # operators name the main container after the kind
        found[f"resources/{manifest['kind'].lower()}"] = spec["resources"]
    mounted = [dig(volume, "persistentVolumeClaim", "claimName") for volume in items(pod, "volumes")]
    claims = [m for m in everything if m["kind"] == "PersistentVolumeClaim" and m["metadata"]["name"] in mounted]
    classes = ("storageClassName", "storageClass", "volume.beta.kubernetes.io/storage-class")
    found["storageClass"] = [value for path, value in walk([spec, claims]) if path[-1] in classes and value]
    return found
