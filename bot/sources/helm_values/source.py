"""Turns a field of a workload into a key of the release's values, and back."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from bot.errors import InputError
from bot.model import templates
from bot.model.fields import Field, FieldEdit
from bot.model.objects import Resource
from bot.model.raw import KeyPath, dig, dotted
from bot.model.release import FileEdit, Location, Release, Rendering
from bot.model.source import Setting
from bot.sources.helm_values import ignored
from bot.sources.helm_values.keys import Keys

# Any other field is found by its value. One of these words in the key tells `existingSecret: x` from `namespace: x`.
_HINTS = {
    **dict.fromkeys(("secretName", "secretRef", "secretKeyRef", "secret"), ("secret",)),
    **dict.fromkeys(("configMapRef", "configMapKeyRef", "configMap"), ("config",)),
    **dict.fromkeys(("storageClassName", "priorityClassName", "runtimeClassName"), ("class",)),
    **dict.fromkeys(("hostPort", "containerPort"), ("port",)),
    "claimName": ("claim", "pvc"),
    "serviceAccountName": ("account",),
    "schedulerName": ("scheduler",),
    "schedulingGates": ("gate",),
    "storage": ("size",),
    "replicas": ("replica",),
    "kueue.x-k8s.io/queue-name": ("queue",),
}


def objects_of(rendering: Rendering) -> list[Resource]:
    return [*(rendered.manifest for rendered in rendering.workloads), *rendering.others]


class HelmValues:
    def __init__(
        self, release: Release, render: Callable[[Sequence[FileEdit]], Rendering], objects: Sequence[Resource]
    ) -> None:
        self._release, self._render, self._live = release, render, objects
        rendered = objects_of(release.rendering) if release.rendering else []
        self._objects = {resource.title: resource for resource in (*objects, *rendered)}
        self._keys: dict[str, Keys] = {}

    def render(self, edits: Sequence[FileEdit] = ()) -> Sequence[Resource] | None:
        if self._release.rendering is None:
            return None
        rendering = self._render(edits) if edits else self._release.rendering
        if edits and rendering.schema_error:
            raise InputError(f"the chart's schema refuses the values: {rendering.schema_error}")
        return objects_of(rendering)

    def _of(self, field: Field) -> Keys:
        if field.title not in self._keys:
            self._keys[field.title] = Keys(
                self._release, self._objects.get(field.title, Resource(field.kind, field.name))
            )
        return self._keys[field.title]

    def _part(self, field: Field) -> tuple[str, KeyPath]:
        """The part of the workload that one values key feeds, as `Rendered.keys` names it, and the path within it."""
        inside = templates.pod_path(self._of(field).resource)
        match field.path[len(inside) :] if field.path[: len(inside)] == inside else ():
            case (str(name), *below) if name in templates.PLACEMENT:
                return name, tuple(below)
            case ("containers" | "initContainers", container, "resources", *below):
                return f"resources/{container}", tuple(below)
        is_strategy = field.path[:2] in (("spec", "strategy"), ("spec", "updateStrategy"))
        return ("strategy", field.path[2:]) if is_strategy else ("", ())

    def _key(self, field: Field) -> KeyPath | None:
        keys, (part, below) = self._of(field), self._part(field)
        if not part:
            return self._by_value(field)
        if part.startswith("resources/") and len(below) == 2 and (found := keys.request(part, below)):
            return found
        base = keys.path(part)
        return (*base, *below) if base else None

    def _by_value(self, field: Field) -> KeyPath | None:
        keys, name = self._of(field), templates.naming_key(field.path)
        value = templates.value_at(keys.resource, field.path)
        if name == "image":
            repository, _, tag = str(value).rpartition(":")
            in_parts = keys.holding(
                lambda p, v: "image" in str(p).lower() and len(str(v)) > 3 and repository.endswith(str(v))
            )
            return keys.naming(value, "image") or keys.naming(tag, "tag", "version") or in_parts
        if "initContainers" in field.path and field.path[-1] == "name":
            return keys.naming(value, "init")
        found = keys.naming(value, *_HINTS.get(name, (name.lower(),))) if value is not None else None
        if found is None and name == "replicas" and keys.prefix is not None:
            counts = ((*keys.prefix, key) for key in ("replicaCount", "replicas"))
            return next((path for path in counts if dig(keys.merged, *path) is not None), None)
        if found is None and name == "storageClassName":
            rendered = self._release.rendering.workloads if self._release.rendering else ()
            fed = {one.keys["storageClass"] for one in rendered if "storageClass" in one.keys}
            return fed.pop() if len(fed) == 1 else None
        return found

    def setting(self, field: Field) -> Setting | None:
        key = self._key(field)
        return Setting(dotted(key), dig(self._release.merged, *key), self._of(field).at(key)) if key else None

    def ignored(self, field: Field) -> Setting | None:
        keys = self._of(field)
        found = ignored.stray(keys, self._part(field)[0], self._live)
        return Setting(dotted(found[0]), found[1], keys.at(found[0])) if found else None

    def locate(self, field: Field, nearest: bool = False) -> Location | None:
        keys, (part, below) = self._of(field), self._part(field)
        found = keys.at(self._key(field))
        if found is None and part in ("nodeSelector", "affinity") and below:
            found = keys.at(self._written_elsewhere(keys, templates.value_at(keys.resource, field.path)))
        if found is None and part in ("affinity", "topologySpreadConstraints"):
            found = keys.deepest(part, below)
        if found is None and templates.naming_key(field.path) == "storageClassName":
            found = keys.at(keys.holding(lambda path, _: "persistence" in path)) if nearest else None
        return found or (keys.beside(part, "nodeSelector", "tolerations", "affinity") if nearest else None)

    @staticmethod
    def _written_elsewhere(keys: Keys, wanted: object) -> KeyPath | None:
        """In a global selector that is merged in, a selector given as text, or a preset that becomes an affinity."""

        def states_it(path: KeyPath, value: object) -> bool:
            words = {str(value), *re.findall(r"[\w./-]+", str(value))}
            return bool(re.search("selector|affinity", dotted(path), re.I)) and wanted in words

        return keys.holding(states_it) if isinstance(wanted, str) and wanted else None

    def patch(self, edits: Sequence[FieldEdit]) -> Sequence[FileEdit] | None:
        found: dict[KeyPath, FileEdit] = {}
        for edit in edits:
            keys, path = self._of(edit.field), self._key(edit.field)
            if path is None:
                return None
            own: Any = dig(keys.merged, *path)
            value = edit.value
            if self._part(edit.field)[0] in templates.PLACEMENT:
                if own and (isinstance(own, str) or templates.is_opaque(own)):  # an edit would flatten the template
                    return None
                value = keys.whole(path, templates.value_at(keys.resource, edit.field.path), edit.value)
            elif value is None and own is None and keys.default(path) is None:
                continue
            if found.setdefault(path, FileEdit(keys.file_for(path), path, value)).value != value:
                return None  # two workloads need different things of one key
        return list(found.values())
