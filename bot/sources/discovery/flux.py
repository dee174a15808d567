"""Flux HelmReleases to the installs that they make."""

import posixpath
from collections.abc import Sequence

from bot.errors import InputError
from bot.model.raw import Raw, dig, items, mapping
from bot.model.release import Values
from bot.sources.discovery import kustomize
from bot.sources.discovery.argocd import within
from bot.sources.discovery.kustomize import Built
from bot.sources.helm.install import ChartRef, Install, setting, strings, text
from bot.sources.yaml.files import Files
from bot.sources.yaml.values import part


def installs(files: Files, manifests: Sequence[Values], prefix: str) -> list[Install]:
    if not any(manifest.data["kind"] == "HelmRelease" for manifest in manifests):
        return []
    builds = kustomize.builds(files, manifests)
    named: dict[tuple[str, str], list[tuple[int, Built]]] = {}
    for index, objects in enumerate(builds):
        for built in objects:
            named.setdefault(built.identity, []).append((index, built))
    return [
        _Reader(files, prefix, named, index, built).install
        for index, objects in enumerate(builds)
        for built in objects
        if built.identity[0] == "HelmRelease"
    ]


class _Reader:
    def __init__(
        self, files: Files, prefix: str, named: dict[tuple[str, str], list[tuple[int, Built]]], build: int, own: Built
    ) -> None:
        self._files, self._prefix, self._named, self._build, self._own = files, prefix, named, build, own
        spec, name = mapping(own.data, "spec"), own.identity[1]
        target = text(spec.get("targetNamespace"))
        self.install = Install(
            manifest=own.data,
            file=own.file,
            name=text(spec.get("releaseName")) or (f"{target}-{name}" if target else name),
            namespace=target or own.namespace,
            validates=not dig(spec, "upgrade", "disableSchemaValidation"),
            problem=own.problem,
        )
        for step in (self._chart, self._values):
            try:
                step(spec)
            except InputError as error:
                self.install.problem = str(error)
        if spec.get("postRenderers"):
            self.install.unread.append("the patches of its postRenderers")

    def _find(self, reference: Raw) -> Built | None:
        """Clusters reuse names, so the object in the same build wins, and then the one in the nearest folder."""
        namespace = reference.get("namespace") or self._own.namespace
        found = self._named.get((text(reference.get("kind")), text(reference.get("name"))), [])
        ranked = [
            ((build == self._build, len(posixpath.commonpath([built.file, self._own.file]))), built)
            for build, built in found
            if not namespace or built.namespace in ("", namespace)
        ]
        return max(ranked, key=lambda pair: pair[0])[1] if ranked else None

    def _chart(self, release: Raw) -> None:
        spec = mapping(release, "chart", "spec")
        reference = mapping(release, "chartRef") or mapping(spec, "sourceRef")
        if reference.get("kind") == "HelmChart" and (chart := self._find(reference)):
            spec = mapping(chart.data, "spec")
            reference = mapping(spec, "sourceRef")
        source = mapping(found.data, "spec") if (found := self._find(reference)) else {}
        url, name = text(source.get("url")), text(spec.get("chart"))
        path = within(self._prefix, name)
        value_files = strings(spec.get("valuesFiles"))
        if reference.get("kind") == "GitRepository":
            if path is None or posixpath.join(path, "Chart.yaml") not in self._files.tree.files:
                raise InputError(f"the chart of {self.install.title}, {name}, is not in this repo")
            self.install.chart = ChartRef(path)
            for file in (within(self._prefix, file) or file for file in value_files):
                if file in self._files.tree.files or not spec.get("ignoreMissingValuesFiles"):
                    self.install.layers.append(file)
        elif not url:
            raise InputError(
                f"the {text(reference.get('kind')) or 'source'} of {self.install.title} is not in the repo"
            )
        elif reference.get("kind") == "OCIRepository":
            repo, _, name = url.rpartition("/")
            version = text(dig(source, "ref", "semver") or dig(source, "ref", "tag"))
            self.install.chart = ChartRef(repo=repo, name=name, version=version)
        else:
            self.install.chart = ChartRef(repo=url, name=name, version=text(spec.get("version")))
            self.install.layers += [f"chart:{file}" for file in value_files]

    def _values(self, release: Raw) -> None:
        layers, settings = self.install.layers, []
        for reference in items(release, "valuesFrom"):
            key, found = text(reference.get("valuesKey")) or "values.yaml", self._find(reference)
            title, target = f"{reference.get('kind')} {reference.get('name')}", text(reference.get("targetPath"))
            if found and key in found.generated and not target:
                layers.append(found.generated[key])
            elif found and found.origins and key in mapping(found.data, "data") and found.identity[0] == "ConfigMap":
                origin = found.origins[0]
                if target:
                    value = text(origin.data["data"][key])
                    settings.append(setting(origin.file, origin.lines["data", key], target, value))
                else:
                    layers.append(part(origin, ("data", key)))
            elif reference.get("kind") == "Secret" or reference.get("optional") or target:
                self.install.unread.append(title)
            else:
                self.install.problem = f"{self.install.title} takes values from {title}, which is not in the repo"
        layers += [part(origin, ("spec", "values")) for origin in self._own.origins]
        layers += settings  # a targetPath overrides even the inline values
