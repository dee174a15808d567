"""Which install a values file belongs to, and the layers of values that it gets."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from bot.config.repo import ChartConfig
from bot.model.raw import dig
from bot.model.release import Values
from bot.sources.discovery import argocd, flux
from bot.sources.discovery.applicationset import Generators
from bot.sources.git.tree import inside
from bot.sources.helm.install import ChartRef, Install, text
from bot.sources.yaml.files import Files


class Installs:
    def __init__(self, files: Files, prefix: str, clusters: Sequence[str], charts: Sequence[ChartConfig]) -> None:
        self._tree, self._charts = files.tree, charts
        manifests = files.manifests(path for path in files.tree.files if not self._is_template(path))
        found = flux.installs(files, manifests, prefix)
        secret_type = ("metadata", "labels", "argocd.argoproj.io/secret-type")
        secrets = [manifest.data for manifest in manifests if dig(manifest.data, *secret_type) == "cluster"]
        generators = Generators(files, prefix, clusters, secrets)
        for manifest in manifests:
            if not text(manifest.data.get("apiVersion")).startswith("argoproj.io/"):
                continue
            single = [(manifest, "")] if manifest.data["kind"] == "Application" else None
            for application, problem in single or generators.applications(manifest):
                made = argocd.installs(application, files.tree, prefix)
                found += [replace(install, problem=problem or install.problem) for install in made]
        self._by_file: dict[str, list[Install]] = {}
        self._by_name = {(install.cluster, install.name): install for install in found}
        for install in found:
            for file in self.files_of(install):
                self._by_file.setdefault(file, []).append(install)

    def _is_template(self, path: str) -> bool:
        chart, found, _ = f"/{path}".rpartition("/templates/")
        return bool(found) and f"{chart}/Chart.yaml"[1:] in self._tree.files

    @staticmethod
    def files_of(install: Install) -> set[str]:
        """The files whose values reach the install, its chart's values.yaml included."""
        files = {layer if isinstance(layer, str) else layer.file for layer in install.layers}
        if install.chart and install.chart.path is not None:
            files.add(posixpath.join(install.chart.path, "values.yaml"))
        return files

    def find(self, cluster: str, name: str, file: str) -> Install:
        """Always an install, whose layers include `file`."""
        users = self._by_file.get(file) or self._by_file.get(getattr(self._tree.files.get(file), "path", ""), [])
        users = [install for install in users if install.cluster == cluster] or users
        users = [install for install in users if install.name == name] or users
        fallback = self._fallback(cluster, name, file)
        if not users:
            if other := self._by_name.get((cluster, name)):
                problem = other.problem or f"{other.title} does not list {file} among its values files"
                return replace(other, layers=[file], problem=problem)
            return Install(chart=fallback, name=name, layers=[file])
        install, real = users[0], getattr(self._tree.files.get(file), "path", file)
        layers = [file if layer == real else layer for layer in install.layers]
        if not any(layer == file or (isinstance(layer, Values) and layer.file == file) for layer in layers):
            layers.insert(0, file)
        install = replace(install, layers=layers)
        if rival := next((u for u in users if (u.chart, u.layers) != (users[0].chart, users[0].layers)), None):
            return replace(install, problem=f"both {install.title} and {rival.title} use {file}, in different ways")
        if install.chart is None and fallback:
            return replace(install, chart=fallback, problem="")
        return install

    def _fallback(self, cluster: str, name: str, file: str) -> ChartRef | None:
        folder = posixpath.dirname(file)
        if posixpath.join(folder, "Chart.yaml") in self._tree.files:
            return ChartRef(folder)
        for chart in self._charts:
            if fnmatchcase(f"{cluster}/{name}" if "/" in chart.releases else name, chart.releases):
                if chart.path is None:
                    return ChartRef(repo=chart.repo or "", name=chart.name or name, version=chart.version or "")
                path = chart.path.replace("{release}", name).replace("{cluster}", cluster)
                return ChartRef(path if (tidy := inside(path)) is None else tidy)
        return None
