"""The objects of a folder: built by kustomize, or read as they are when there is nothing to build."""

import contextlib
import posixpath
from fnmatch import fnmatchcase

from msgspec.structs import replace

from bot.errors import InputError
from bot.model.raw import Raw, dig, mapping
from bot.model.release import Values
from bot.sources.git.tree import inside
from bot.sources.helm.program import Target, as_yaml
from bot.sources.install import ChartRef, Declared, Folder, strings, text, unique
from bot.sources.kustomize import closure
from bot.sources.kustomize.closure import ABOVE, Closure, Inflation
from bot.sources.view import View
from bot.sources.yaml.files import is_yaml
from bot.sources.yaml.scan import DEPLOYERS, REFERRED
from bot.sources.yaml.values import merge

_ORIGIN = "whypending/origin"
_NO_SCHEMA = f"{ABOVE}no-schema.json"


def is_plain(view: View, folder: Folder) -> bool:
    here = view.at(folder.where)
    return folder.manifests is not None and not folder.changes and not any(map(here.is_folder, folder.manifests))


def declared(view: View, folder: Folder, kube_version: str = "", deployers_only: bool = False) -> list[Declared]:
    here = view.at(folder.where)
    if is_plain(view, folder):
        return [Declared(found, (found.file,)) for found in here.manifests(folder.manifests or (), strict=True)]
    found = closure.of(view, folder)
    if found.problem:
        raise InputError(found.problem)
    if deployers_only:
        with contextlib.suppress(InputError):
            return _built(here, folder, _for_deployers(here, folder, found), kube_version)
    return _built(here, folder, found, kube_version)


def _for_deployers(view: View, folder: Folder, found: Closure) -> Closure:
    """A build that is several times quicker, and is right for the deployers' own objects.

    Kustomize spends most of a small build on reading the schema of the built-in kinds, which says nothing of them.
    """
    if any(data.keys() & {"replacements", "vars", "openapi", "transformers"} for data in found.kustomizations.values()):
        return found
    kinds = {copy: view.facts(path).kinds for copy, path in found.copies.items()}
    unneeded = {copy for copy, own in kinds.items() if own and own.isdisjoint(DEPLOYERS | REFERRED)}
    kustomizations, copies = {}, dict(found.copies)
    for place, data in found.kustomizations.items():
        kustomizations[place] = kept = dict(data)
        for field in data.keys() & {"resources", "patchesStrategicMerge", "patches"}:
            entries = [
                (entry, entry if isinstance(entry, str) else "" if "target" in entry else text(entry.get("path")))
                for entry in data[field]
            ]
            kept[field] = [entry for entry, name in entries if inside(place, name) not in unneeded]
    generated = {path for paths in found.generated.values() for path in paths}
    aimed = {patch.file for patch in found.patches if patch.target}
    copies = {copy: path for copy, path in copies.items() if copy not in unneeded or path in generated or path in aimed}
    kustomizations[folder.path]["openapi"] = {"path": _NO_SCHEMA}
    patches = [patch for patch in found.patches if patch.target is not None or patch.file in copies.values()]
    return replace(found, kustomizations=kustomizations, copies=copies, patches=patches)


def _built(here: View, folder: Folder, found: Closure, kube_version: str) -> list[Declared]:
    contents = here.read_many(found.copies.values())
    files = {copy: contents[path] if path in contents else here.read(path) for copy, path in found.copies.items()}
    files[posixpath.join(folder.path, _NO_SCHEMA)] = b'{"definitions": {}}'
    for place, data in found.kustomizations.items():
        files[posixpath.join(place, "kustomization.yaml")] = as_yaml(data | {"buildMetadata": []})
        for copy in (inside(place, entry) or "" for entry in data["resources"]):
            if (path := found.copies.get(copy)) and here.facts(path).kinds & (DEPLOYERS | REFERRED):
                files[copy] = _with_origin(here, path) or files[copy]
    files |= {inflation.output: _inflated(here, inflation, kube_version) for inflation in found.inflations}
    authors = _Authors(here, folder.path, found)
    try:
        return [authors.declared(data) for data in here.tools.kustomize.build(files, folder.path)]
    except InputError:
        # Kustomize does not say which file is not YAML.
        faults = here.faults(path for path in found.copies.values() if is_yaml(path))
        if broken := next((fault for fault in faults if "not valid YAML" in fault.cause), None):
            raise InputError(f"kustomize build failed: {broken}") from None
        raise


def _with_origin(view: View, file: str) -> bytes:
    """Its objects, each naming the file. Kustomize's own origin annotations copy every object for every patch."""
    origin = {"metadata": {"annotations": {_ORIGIN: file}}}
    return b"" if view.faults([file]) else _listed([merge([own.data, origin]) for own in view.manifests([file])])


def patched(view: View, objects: list[Raw], patches: list[Raw]) -> list[Raw]:
    """A chart's output after a deployer's own kustomize patches."""
    inline = [{key: patch[key] for key in ("patch", "target") if key in patch} for patch in patches]
    files = {
        "kustomization.yaml": as_yaml({"resources": ["all.json"], "patches": inline}),
        "all.json": _listed(objects),
    }
    return view.tools.kustomize.build(files, "")


def _listed(objects: list[Raw]) -> bytes:
    return b"---\n".join(map(as_yaml, objects))


def _inflated(view: View, inflation: Inflation, kube_version: str) -> bytes:
    """What kustomize would get from helm. Running helm here keeps it in the same sandbox and cache as any chart."""
    entry, name, version = inflation.entry, text(inflation.entry.get("name")), text(inflation.entry.get("version"))
    places = (inside(inflation.home, f"{name}-{version}", name), inside(inflation.home, name))
    local = next((path for path in places if path and view.exists(f"{path}/Chart.yaml")), None)
    if local:
        view.uses_all_below(local)
    elif not entry.get("repo"):
        raise InputError(f"the chart {name} is not in {inflation.home}")
    reference = ChartRef(local) if local else ChartRef(None, text(entry["repo"]), name, version)
    chart = view.tools.charts.load(view.tree, reference, {})

    def read(names: list[str]) -> list[Raw]:
        return [view.values(inside(inflation.folder, name) or name).data for name in names if "://" not in name]

    own, inline = read(strings([entry.get("valuesFile")])), mapping(entry, "valuesInline")
    order = {"merge": [inline, *own], "replace": [inline] if inline else own}.get(
        text(entry.get("valuesMerge")), [*own, inline]
    )
    values = merge([*order, *read(strings(entry.get("additionalValuesFiles")))])
    namespace = text(entry.get("namespace")) or "default"
    target = Target(text(entry.get("releaseName")) or "release-name", namespace, kube_version, False)
    return _listed(view.tools.renderer.objects(chart, target, values)[0])


class _Authors:
    """Tells which files write an object: the one that declares it, then each patch that is aimed at it."""

    def __init__(self, view: View, top: str, found: Closure) -> None:
        self._top, self._found = top, found
        self._named: dict[tuple[str, str], list[int]] = {}
        self._aimed: list[int] = []
        for index, (file, target) in enumerate(found.patches):
            if target is None:
                for patch in view.manifests([file]):
                    self._named.setdefault((patch.data["kind"], patch.data["metadata"]["name"]), []).append(index)
            elif file:
                self._aimed.append(index)
        changes = found.kustomizations.values()
        self._affixes = {(text(data.get("namePrefix")), text(data.get("nameSuffix"))) for data in changes} - {("", "")}

    def declared(self, data: Raw) -> Declared:
        annotations = dict(mapping(data, "metadata", "annotations"))
        first = [text(annotations.pop(_ORIGIN, ""))]
        data = {**data, "metadata": {**mapping(data, "metadata"), "annotations": annotations}}
        kind, names = text(data.get("kind")), self._names(text(dig(data, "metadata", "name")))
        if kind == "ConfigMap":
            generated = (self._found.generated.get(n) or self._found.generated.get(n.rpartition("-")[0]) for n in names)
            first += next(filter(None, generated), [])
        patches = [index for name in names for index in self._named.get((kind, name), ())]
        patches += [index for index in self._aimed if _aims_at(self._found.patches[index].target or {}, kind, names)]
        files = unique([file for file in first if file], [self._found.patches[index].file for index in sorted(patches)])
        return Declared(Values(files[-1] if files else self._top, data), files, next(iter(files), ""))

    def _names(self, name: str) -> list[str]:
        """With those that it may have had before an overlay renamed it."""
        names = [name]
        for prefix, suffix in [*self._affixes] * 2:
            names += [known.removeprefix(prefix).removesuffix(suffix) for known in names]
            names = list(dict.fromkeys(names))
        return names


def aims_at(patch: Raw, found: Declared) -> bool:
    target = mapping(patch, "target")
    return _aims_at(target, found.kind, [found.name]) if target else found.name in text(dig(patch, "patch"))


def _aims_at(target: Raw, kind: str, names: list[str]) -> bool:
    def fits(pattern: str, name: str) -> bool:
        """A target is a regular expression. Only `.*` and `|` are read here, since another might take very long."""
        return not pattern or any(fnmatchcase(name, p.replace(".*", "*")) for p in pattern.strip("^$()").split("|"))

    return fits(text(target.get("kind")), kind) and any(fits(text(target.get("name")), name) for name in names)
