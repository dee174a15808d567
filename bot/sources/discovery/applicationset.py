"""An ApplicationSet to its Applications, for the generators whose inputs the repo holds."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import islice

from bot.errors import InputError
from bot.model.raw import Raw, dig, dotted, items, mapping, walk
from bot.model.release import Values
from bot.sources.discovery.argocd import within
from bot.sources.discovery.templating import UNKNOWN, fill, normalize
from bot.sources.git import globs
from bot.sources.helm.install import strings, text
from bot.sources.yaml.files import Files
from bot.sources.yaml.values import merge, part, read_values

MAX_APPLICATIONS = 10_000


class Generators:
    def __init__(self, files: Files, prefix: str, clusters: Sequence[str], secrets: Sequence[Raw]) -> None:
        """`clusters` are the layout's. A cluster's labels are known only when the repo declares its Secret."""
        self._files, self._prefix = files, prefix
        self._clusters: dict[str, Raw | None] = dict.fromkeys(clusters)
        self._clusters |= {text(dig(s, "stringData", "name") or dig(s, "metadata", "name")): s for s in secrets}

    def applications(self, owner: Values) -> Iterator[tuple[Values, str]]:
        """Each Application, and why it cannot be trusted, if it cannot."""
        if not mapping(owner.data, "spec", "template"):
            return
        spec, template = mapping(owner.data, "spec"), part(owner, ("spec", "template"))
        go = bool(spec.get("goTemplate"))
        envelope = {"apiVersion": owner.data.get("apiVersion"), "kind": "Application"}
        envelope["metadata"] = {"namespace": dig(owner.data, "metadata", "namespace")}
        for generator in items(spec, "generators"):
            overrides = [mapping(body, "template") for body in generator.values()]
            shape = merge([envelope, template.data, *overrides])
            for parameters in islice(self._generate(generator, go), MAX_APPLICATIONS):
                data, problem = fill(shape, parameters, go), ""
                if patch := fill(text(spec.get("templatePatch")), parameters, go):
                    try:
                        if UNKNOWN not in patch:
                            data = merge([data, read_values(owner.file, patch.encode()).data])
                        elif "source" in patch or "destination" in patch:
                            raise InputError("it uses control flow")
                    except InputError:
                        problem = f"the templatePatch in {owner.file} cannot be worked out from the repo"
                yield Values(owner.file, data, template.lines), problem

    def _generate(self, generator: Raw, go: bool, depth: int = 0) -> Iterator[Raw]:
        for kind, body in generator.items():
            if not isinstance(body, dict) or depth > 2:
                continue
            for found in self._parameters(kind, body, go, depth):
                if values := mapping(body, "values"):
                    found = merge([found, {"values": fill(values, found, go)}])
                if not (selector := mapping(generator, "selector")) or _selects(selector, _flat(found)):
                    yield found

    def _parameters(self, kind: str, body: Raw, go: bool, depth: int) -> Iterator[Raw]:
        children = items(body, "generators")
        if kind == "list":
            yield from items(body, "elements")
        elif kind == "clusters":
            yield from self._cluster_parameters(mapping(body, "selector"))
        elif kind == "git":
            yield from self._git(body, go)
        elif kind == "matrix" and len(children) == 2:
            for first in islice(self._generate(children[0], go, depth + 1), MAX_APPLICATIONS):
                # The second generator's `values` may use its own parameters, so they are filled later.
                second = {
                    name: {k: v if k == "values" else fill(v, first, go) for k, v in mapping(inner).items()}
                    for name, inner in children[1].items()
                }
                yield from (merge([other, first]) for other in self._generate(second, go, depth + 1))
        elif kind == "merge" and children:
            keys = strings(body.get("mergeKeys"))
            base, *others = ([*islice(self._generate(c, go, depth + 1), MAX_APPLICATIONS)] for c in children)
            indexes = [{repr([_flat(row).get(key) for key in keys]): row for row in rows} for rows in others]
            for row in base:
                identity = repr([_flat(row).get(key) for key in keys])
                yield merge([row, *(index.get(identity, {}) for index in indexes)])

    def _cluster_parameters(self, selector: Raw) -> Iterator[Raw]:
        for name, secret in self._clusters.items():
            if secret is None or _selects(selector, mapping(secret, "metadata", "labels")):
                metadata = secret["metadata"] if secret else UNKNOWN
                server = dig(secret, "stringData", "server") or UNKNOWN
                yield {"name": name, "nameNormalized": normalize(name), "server": server, "metadata": metadata}

    def _git(self, body: Raw, go: bool) -> Iterator[Raw]:
        tree, under = self._files.tree, text(body.get("pathParamPrefix"))
        for kind, paths in (("directories", tree.folders), ("files", tree.files)):
            chosen: dict[bool, set[str]] = {False: set(), True: set()}
            for rule in items(body, kind):
                pattern = within(self._prefix, text(rule.get("path"))) or ""
                chosen[bool(rule.get("exclude"))].update(globs.select(pattern, paths))
            wanted = sorted(chosen[False] - chosen[True])
            contents = self._files.many_values(wanted) if kind == "files" else {}
            for path in wanted:
                content = contents.get(path)
                if not isinstance(content, InputError):
                    folder, name = posixpath.split(path) if content else (path, "")
                    about = _path_parameters(posixpath.join(self._prefix, folder), name, go)
                    yield {**(content.data if content else {}), **({under: about} if under else about)}


def _path_parameters(folder: str, filename: str, go: bool) -> Raw:
    names = {"basename": posixpath.basename(folder)} | ({"filename": filename} if filename else {})
    names |= {f"{key}Normalized": normalize(name) for key, name in names.items()}
    if go:
        return {"path": {"path": folder, "segments": folder.split("/"), **names}}
    segments = {f"path[{index}]": segment for index, segment in enumerate(folder.split("/"))}
    return {"path": folder, **segments, **{f"path.{key}": name for key, name in names.items()}}


def _flat(parameters: Raw) -> Raw:
    return {dotted(path): text(value) for path, value in walk(parameters)}


def _selects(selector: Raw, labels: Raw) -> bool:
    for rule in items(selector, "matchExpressions"):
        key, operator = text(rule.get("key")), rule.get("operator")
        holds = key in labels and (operator not in ("In", "NotIn") or labels[key] in strings(rule.get("values")))
        if holds != (operator in ("In", "Exists")):
            return False
    return all(text(labels.get(key)) == text(value) for key, value in mapping(selector, "matchLabels").items())
