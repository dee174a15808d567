"""As much of kustomize as decides a HelmRelease's values: resources, namespace, ConfigMap generators and patches."""

import posixpath
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from bot.errors import InputError
from bot.model.raw import Raw, dig, items, mapping
from bot.model.release import Values
from bot.sources.git.tree import inside
from bot.sources.helm.install import strings, text
from bot.sources.yaml import syntax
from bot.sources.yaml.files import KUSTOMIZATIONS, Files
from bot.sources.yaml.values import merge, read_document, with_value

MAX_STEPS = 20_000  # folders entered: bases that include each other twice over would never end


class Built(Struct, frozen=True):
    """An object after its overlays."""

    data: Raw
    file: str
    origins: tuple[Values, ...] = ()  # the manifest, then each patch
    generated: dict[str, str] = {}  # a generated ConfigMap's keys, and their files
    problem: str = ""

    @property
    def identity(self) -> tuple[str, str]:
        return text(self.data.get("kind")), text(dig(self.data, "metadata", "name"))

    @property
    def namespace(self) -> str:
        return text(dig(self.data, "metadata", "namespace"))


def builds(files: Files, manifests: Sequence[Values]) -> list[list[Built]]:
    """The objects of each outermost kustomization, and last those that are in none."""
    builder = _Builder(files)
    built = {folder: builder.build(folder, [], ()) for folder in builder.kustomizations}
    loose = [Built(m.data, m.file, (m,)) for m in manifests if m.file not in builder.used]
    return [*(objects for folder, objects in built.items() if folder not in builder.used), loose]


class _Builder:
    def __init__(self, files: Files) -> None:
        self._files, self._steps = files, 0
        self.used: set[str] = set()
        found = files.many_values(path for path in files.tree.files if posixpath.basename(path) in KUSTOMIZATIONS)
        self.kustomizations = {posixpath.dirname(p): k for p, k in found.items() if isinstance(k, Values)}

    def build(self, folder: str, objects: list[Built], parents: tuple[str, ...]) -> list[Built]:
        self._steps += 1
        if folder in parents or len(parents) > 20 or self._steps > MAX_STEPS:
            return objects
        own = self.kustomizations[folder]
        for field in ("resources", "bases", "components"):
            for path in filter(None, (inside(folder, name) for name in strings(own.data.get(field)))):
                self.used.add(path)
                if path not in self.kustomizations:
                    objects = objects + [Built(m.data, m.file, (m,)) for m in self._files.manifests([path])]
                elif field == "components":
                    objects = self.build(path, objects, (*parents, folder))
                else:
                    objects = objects + self.build(path, [], (*parents, folder))
        for kind, field in (("ConfigMap", "configMapGenerator"), ("Secret", "secretGenerator")):
            for generator in items(own.data, field):
                objects = _generate(kind, generator, own.file, objects)
        objects = self._patched(own, objects)
        if namespace := text(own.data.get("namespace")):
            objects = [replace(o, data=with_value(o.data, ("metadata", "namespace"), namespace)) for o in objects]
        return objects

    def _patched(self, own: Values, objects: list[Built]) -> list[Built]:
        rules: list[Raw] = [{"path": path} for path in strings(own.data.get("patchesStrategicMerge"))]
        rules += [{**rule, "index": index} for index, rule in enumerate(items(own.data, "patches"))]
        for rule in rules + items(own.data, "patchesJson6902"):
            target = mapping(rule, "target")
            if target.get("kind", "HelmRelease") != "HelmRelease":
                continue
            if path := rule.get("path") and inside(posixpath.dirname(own.file), text(rule["path"])):
                self.used.add(path)
                patches = self._files.manifests([path])
                body = self._files.tree.read_many([path]).get(path, b"").decode(errors="replace")
            else:
                body, line = text(rule.get("patch")), own.lines.get(("patches", rule.get("index", 0), "patch"), 0)
                try:
                    patches = [read_document(own.file, syntax.Document(body, 0, line + 1))]
                except InputError:
                    patches = []
            for patch in patches:
                aim = target or {"kind": patch.data.get("kind"), "name": dig(patch.data, "metadata", "name")}
                objects = [_apply(o, patch) if _aimed_at(aim, o) else o for o in objects]
            if target and not patches and any(field in body for field in ("/spec/values", "/spec/chart")):
                problem = f"a JSON patch in {own.file} changes its chart or values"
                objects = [replace(o, problem=problem) if _aimed_at(target, o) else o for o in objects]
        return objects


def _aimed_at(target: Raw, built: Built) -> bool:
    kind, name = built.identity
    return kind == target.get("kind", kind) == "HelmRelease" and target.get("name", name) in (name, ".*")


def _apply(built: Built, patch: Values) -> Built:
    data = merge([built.data, {"spec": mapping(patch.data, "spec")}])
    return replace(built, data=data, origins=(*built.origins, patch))


def _generate(kind: str, generator: Raw, file: str, objects: list[Built]) -> list[Built]:
    name, keys = text(generator.get("name")), {}
    for entry in strings(generator.get("files")):
        key, _, source = entry.rpartition("=")
        keys[key or posixpath.basename(source)] = inside(posixpath.dirname(file), source) or ""
    if generator.get("behavior") == "merge":
        keys = {k: v for o in objects if o.identity == (kind, name) for k, v in o.generated.items()} | keys
    data = {"kind": kind, "metadata": {"name": name, "namespace": generator.get("namespace")}}
    return [*(o for o in objects if o.identity != (kind, name)), Built(data, file, generated=keys)]
