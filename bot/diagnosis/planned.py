"""Workloads as the repo has them, for when there is no live one: a check before a merge, an unreachable cluster."""

from msgspec.structs import replace

from bot.diagnosis.blueprint import blueprint
from bot.diagnosis.case import Case, Subject
from bot.diagnosis.keys import WHOLE, is_opaque
from bot.diagnosis.workloads import Workload
from bot.model.objects import Resource
from bot.model.raw import KeyPath, Raw, dig, items, mapping, walk

_POD_FIELDS = (*WHOLE, "schedulerName", "priorityClassName")


def subjects(case: Case) -> list[Subject]:
    namespace = case.question.namespace or (case.release and case.release.namespace) or "default"
    live = {(w.kind, w.resource.name): w for w in case.workloads}
    drawn = [r.manifest for r in case.rendering.workloads] if case.rendering else _from_values(case)
    found = []
    for manifest in drawn:
        own = live.get((manifest.kind, manifest.name))
        replaced = own.pods + own.leaving if own else ()
        if not case.rendering and len(live) == len(drawn) == 1:  # the values can only mean that one workload
            (own,) = live.values()
            manifest, replaced = replace(manifest, kind=own.kind, name=own.resource.name), own.pods + own.leaving
        elif not case.rendering:
            replaced = tuple(pod for workload in live.values() for pod in workload.pods)
        resource = replace(
            manifest, namespace=manifest.namespace or namespace, api_version=manifest.api_version or "v1", uid=""
        )
        subject = Subject(case, Workload(resource, leaving=replaced))
        subject.live_template = subject.drawn or blueprint(resource, _claims(case, manifest))
        subject.use(subject.live_template)
        found.append(subject)
    return found


def _parts(values: Raw) -> list[KeyPath]:
    """The maps of a values tree that hold scheduling keys, and are not switched off."""
    paths = {
        path[:-1] for path, value in walk(values) if path[-1] in WHOLE and value and isinstance(value, dict | list)
    }
    usable = [path for path in paths if all(isinstance(step, str) for step in path)]
    on = [path for path in usable if not _is_switched_off(values, path)]
    return sorted(on) or [("controller",) if mapping(values, "controller", "resources") else ()]


def _is_switched_off(values: Raw, part: KeyPath) -> bool:
    return any(dig(values, *part[:end], "enabled") is False for end in range(1, len(part) + 1))


def _from_values(case: Case) -> list[Resource]:
    """Without a render, the values are read as most charts read them."""
    values = case.release.merged if case.release else {}
    found = []
    for path in _parts(values):
        part = mapping(values, *path)
        spec: Raw = {key: part[key] for key in _POD_FIELDS if part.get(key) and not is_opaque(part[key])}
        spec["nodeSelector"] = {key: value for key, value in mapping(spec, "nodeSelector").items() if value is not None}
        resources = mapping(part, "resources") if not is_opaque(part.get("resources")) else {}
        spec |= {
            "containers": [{"name": "main", "resources": resources}],
            "initContainers": items(part, "initContainers"),
        }
        labels = {"app.kubernetes.io/instance": case.name} | mapping(part, "podLabels")
        count = next((part[key] for key in ("replicaCount", "replicas") if isinstance(part.get(key), int)), 1)
        name = "-".join([case.name, *map(str, path)])
        found.append(
            Resource(
                "Values", name, spec={"replicas": count, "template": {"metadata": {"labels": labels}, "spec": spec}}
            )
        )
    return found


def _claims(case: Case, manifest: Resource) -> list[Resource]:
    values = case.release.merged if case.release else {}
    return [
        Resource("PersistentVolumeClaim", f"{manifest.name}-{name}", spec={"storageClassName": name})
        for _, name in storage_classes(values)
    ]


def _names(values: Raw, keys: tuple[str, ...]) -> list[tuple[KeyPath, str]]:
    return [
        (path, value)
        for path, value in walk(values)
        if path[-1] in keys
        and isinstance(value, str)
        and value not in ("", "-")
        and not is_opaque(value)
        and not _is_switched_off(values, path[:-1])
    ]


def storage_classes(values: Raw) -> list[tuple[KeyPath, str]]:
    return _names(values, ("storageClass", "storageClassName"))


def secrets(values: Raw) -> list[tuple[KeyPath, str]]:
    return _names(values, ("existingSecret", "existingSecretName"))
