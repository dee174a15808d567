"""The repo at one commit: everything that a diagnosis asks of it."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from bot.config.repo import RepoConfig
from bot.errors import InputError
from bot.model.release import FileEdit, Location, Neighbour, Release, Rendering, RepoState, Values
from bot.sources.cache import Cache
from bot.sources.discovery import inventory, layout
from bot.sources.discovery.installs import Installs
from bot.sources.git.origin import Origin
from bot.sources.git.tree import inside
from bot.sources.helm import layers, renderer
from bot.sources.helm.archives import Archives
from bot.sources.helm.charts import Chart, Charts
from bot.sources.helm.install import Install, text
from bot.sources.helm.program import Helm, as_yaml
from bot.sources.yaml.files import Files, Parsed
from bot.sources.yaml.values import inline_prefix, merge, part, read_values


class Tools:
    """What the checkouts of one repo share, so that a new commit redoes only what it changed."""

    def __init__(self, config: RepoConfig, cache_dir: Path) -> None:
        self.helm = Helm(config.helm, config.helm_timeout_seconds)
        self.charts = Charts(Archives(self.helm, cache_dir))
        self.renderer = renderer.Renderer(self.helm)
        self.parsed = Parsed()


class Checkout:
    def __init__(self, config: RepoConfig, origin: Origin, tools: Tools, state: Callable[[], RepoState]) -> None:
        self._config, self._origin, self._tools, self._state = config, origin, tools, state
        self._tree, self._files = origin.tree, Files(origin.tree, tools.parsed)
        self._paths = layout.find_releases(config.values, self._tree.files.keys() | self._tree.entries.keys())
        self._names = {cluster: tuple(names) for cluster, names in self._paths.items()}
        self._installs: Cache[Installs] = Cache(1)
        self._releases: Cache[Release] = Cache(1024)

    @property
    def state(self) -> RepoState:
        return self._state()

    def releases(self) -> Mapping[str, tuple[str, ...]]:
        return self._names

    def release(self, cluster: str, name: str, *, kube_version: str | None = None, render: bool = True) -> Release:
        release = self._releases.get((cluster, name), lambda: self._read(cluster, name))
        if "cannot pull" in release.not_rendered:  # the one reason that can pass without a new commit
            release = self._read(cluster, name)
        release = replace(release, kube_version=kube_version)
        if release.not_rendered or not render:
            return release
        try:
            install = self._install(cluster, name)
            chart, target = self._chart(release.file, install), renderer.target(release, install.validates)
            return replace(release, rendering=self._tools.renderer.probed(chart, target, release.merged))
        except InputError as error:
            return replace(release, not_rendered=str(error))

    def render(self, release: Release, changes: Sequence[FileEdit]) -> Rendering:
        """The release with the changes made. Raises InputError when helm is absent or refuses them."""
        if problem := self.release(release.cluster, release.name, render=False).not_rendered:
            raise InputError(problem)
        install = self._install(release.cluster, release.name)
        in_chart = {change.file for change in changes} - {layer.file for layer in release.layers}
        if stray := in_chart and in_chart - self._chart_files(install):
            raise InputError(f"gives no values to {release.name}", min(stray))
        edited = layers.changed([self._files.values(file) for file in sorted(in_chart)], changes)
        chart = self._chart(release.file, install, {values.file: as_yaml(values.data) for values in edited})
        merged = merge(layer.data for layer in layers.changed(release.layers, changes))
        target, before = renderer.target(release, install.validates), release.rendering
        if not changes:
            return self._tools.renderer.probed(chart, target, merged)
        known = tuple(workload.manifest.title for workload in before.workloads) if before else ()
        after = self._tools.renderer.plain(chart, target, merged, known)
        if after.schema_error and not (before and before.schema_error):
            raise InputError(f"helm template failed: {after.schema_error}")
        return after

    def location(self, file: str, line: int | None) -> Location:
        return self._origin.location(file, line)

    def exists(self, path: str) -> bool:
        return inside(path) in self._tree.files or inside(path) in self._tree.folders

    def link(self, path: str) -> str | None:
        entry = self._tree.files.get(inside(path) or "")
        return self._origin.link(entry.path if entry else inside(path) or "") if self.exists(path) else None

    def codeowners(self, path: str) -> tuple[str, ...]:
        return self._origin.owners(path)

    def owners(self, cluster: str, release: str | None) -> tuple[str, ...]:
        return self.codeowners(self._config.values.replace("{cluster}", cluster).replace("{release}", release or "-"))

    def patch(self, changes: Sequence[FileEdit]) -> str:
        """A unified diff that `git apply` takes in the repo's folder."""
        from bot.sources.yaml.diff import diff  # its YAML writer is slow to import, and seldom needed

        diffs = []
        for file in dict.fromkeys(change.file for change in changes):
            content, own = self._tree.read(file), [change for change in changes if change.file == file]
            diffs.append(diff(self._tree.files[file].path, content, own))
        return "".join(diffs)

    def locate(self, path: str) -> list[tuple[str, str]]:
        """The releases that a file feeds, as their own values, shared values, a manifest or part of their chart."""
        wanted, found = inside(path), []
        charts: dict[str | None, set[str]] = {None: set()}
        for cluster, names in self._paths.items():
            for name in names:
                install = self._install(cluster, name)
                folder = install.chart.path if install.chart else None
                if folder not in charts:
                    charts[folder] = self._chart_files(install)
                files = Installs.files_of(install) | {install.file} | charts[folder]
                files |= {self._tree.files[file].path for file in files if file in self._tree.files}
                if wanted and (wanted in files or (folder and wanted.startswith(f"{folder}/templates/"))):
                    found.append((cluster, name))
        return found

    def changed_since(self, ref: str) -> list[str]:
        """The files that differ between the working tree and its merge base with `ref`, untracked ones included."""
        if not self._origin.git:
            raise InputError(f"cannot compare with {ref!r}: the repo is not a git checkout with a commit")
        return self._origin.git.changed_since(ref)

    def _install(self, cluster: str, name: str) -> Install:
        file = self._paths.get(cluster, {}).get(name)
        if file is None:
            raise InputError(f"no override file found for {name!r} on {cluster!r}")
        arguments = self._files, self._origin.prefix, [*self._paths], self._config.charts
        return self._installs.get(None, lambda: Installs(*arguments)).find(cluster, name, file)

    def _read(self, cluster: str, name: str) -> Release:
        install, file = self._install(cluster, name), self._paths[cluster][name]
        own = _unwrapped(self._files.values(file))
        read, problem = layers.read(install, lambda path: own if path == file else self._layer(file, install, path))
        read = [layer for layer in read if layer.data or layer.file == file]
        merged = merge(layer.data for layer in read)
        if not (problem := install.problem or problem) and install.chart is None:
            problem = "no Application, HelmRelease, Chart.yaml or repo.charts entry names its chart"
        siblings, broken = self._neighbours([(cluster, other) for other in self._paths[cluster] if other != name])
        twins, _ = self._neighbours([(c, name) for c, names in self._paths.items() if c != cluster and name in names])
        classes, secrets = (
            folder.replace("{cluster}", cluster).replace("{release}", name)
            for folder in (self._config.storage_classes, self._config.external_secrets)
        )
        return Release(
            cluster=cluster,
            name=name,
            file=file,
            layers=tuple(read),
            merged=merged,
            namespace=install.namespace or text(merged.get("namespace")) or None,
            helm_name=install.name,
            deployer=install.deployer,
            not_rendered=problem,
            siblings=siblings,
            twins=twins,
            broken_siblings=broken,
            storage_classes=inventory.storage_classes(self._files, classes),
            external_secrets=inventory.external_secrets(self._files, secrets),
            unread=tuple(install.unread),
        )

    def _neighbours(self, wanted: list[tuple[str, str]]) -> tuple[tuple[Neighbour, ...], tuple[str, ...]]:
        read = self._files.many_values(self._paths[cluster][name] for cluster, name in wanted)
        found = [(cluster, name, read[self._paths[cluster][name]]) for cluster, name in wanted]
        good = tuple(Neighbour(c, name, _unwrapped(values)) for c, name, values in found if isinstance(values, Values))
        return good, tuple(name for _, name, values in found if isinstance(values, InputError))

    def _layer(self, own: str, install: Install, path: str) -> Values:
        if not path.startswith("chart:"):
            return self._files.values(path)
        chart, name = self._chart(own, install), posixpath.normpath(path.removeprefix("chart:"))
        if name not in chart.files:
            raise InputError(f"{install.title} lists the values file {name}, which is not in its chart")
        return read_values(f"chart:{chart.name}/{name}", chart.files[name])

    def _chart(self, own: str, install: Install, replaced: Mapping[str, bytes] = {}) -> Chart:
        assert install.chart
        self._tools.helm.require()
        # A wrapper's values.yaml is given as a layer; a copy in the chart would undo a change that removes a key.
        blank = {own: b""} if own == posixpath.join(install.chart.path or "", "values.yaml") else {}
        return self._tools.charts.load(self._tree, install.chart, {**blank, **replaced})

    def _chart_files(self, install: Install) -> set[str]:
        if install.chart is None or install.chart.path is None:
            return set()
        try:
            files = set(self._tools.charts.sources(self._tree, install.chart.path)[0].values())
        except InputError:
            files = set(self._tree.under(install.chart.path))
        # Other releases may keep their values in the chart's folder.
        theirs = {file for names in self._paths.values() for file in names.values()}
        return {file for file in files if file not in theirs or file.endswith("/values.yaml")}


def _unwrapped(values: Values) -> Values:
    prefix = inline_prefix(values.data)
    return part(values, prefix) if prefix else values
