"""Who last set a workload's fields, from `metadata.managedFields`."""

from functools import lru_cache

from bot.model.raw import Raw, mapping

MANAGED_KINDS = frozenset({"Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Rollout"})
_OF_WORKLOAD = {"f:replicas": "replicas", "f:strategy": "strategy", "f:updateStrategy": "strategy"}
_OF_CONTAINER = {"f:resources": "resources", "f:image": "images", "f:ports": "ports"}
_CONTAINER_LISTS = ("f:containers", "f:initContainers")


def outline(fields_v1: Raw) -> Raw:
    """The same FieldsV1 set, cut down to what `owned` reads."""
    spec = mapping(fields_v1, "f:spec", "f:jobTemplate", "f:spec") or mapping(fields_v1, "f:spec")
    pod = mapping(spec, "f:template", "f:spec")
    pod_outline: Raw = {field: {} for field in pod if field.startswith("f:")}
    for field in _CONTAINER_LISTS:
        for container in mapping(pod, field):
            parts = mapping(pod, field, container)
            pod_outline[field][container] = {part: {} for part in _OF_CONTAINER if part in parts}
    return {"f:spec": {field: {} for field in _OF_WORKLOAD if field in spec} | {"f:template": {"f:spec": pod_outline}}}


def owned(fields_v1: Raw) -> frozenset[str]:
    spec = outline(fields_v1)["f:spec"]
    pod = spec["f:template"]["f:spec"]
    names = {name for field, name in _OF_WORKLOAD.items() if field in spec}
    names.update(field.removeprefix("f:") for field in pod)
    for field in pod.keys() & _CONTAINER_LISTS:
        # A custom resource's list is owned whole, and names no container.
        for parts in pod[field].values() or [_OF_CONTAINER]:
            names.update(_OF_CONTAINER[part] for part in parts)
    return _shared(frozenset(names))


@lru_cache(maxsize=1024)
def _shared(names: frozenset[str]) -> frozenset[str]:
    return names
