"""An Argo CD Application to the installs that it makes."""

import posixpath
import re

from bot import redact
from bot.errors import InputError
from bot.model.raw import KeyPath, Raw, dig, items, mapping
from bot.model.release import Values
from bot.sources.discovery.templating import UNKNOWN
from bot.sources.git import globs, links
from bot.sources.git.tree import Tree, inside
from bot.sources.helm.install import ChartRef, Install, setting, strings, text
from bot.sources.yaml.values import part


def installs(application: Values, tree: Tree, prefix: str) -> list[Install]:
    """`prefix` is the tree's folder within its git repo, from whose root an Application's paths start."""
    spec = mapping(application.data, "spec")
    places: list[KeyPath] = [("spec", "sources", index) for index in range(len(items(spec, "sources")))]
    found = []
    for place in places or [("spec", "source")]:
        source = mapping(application.data, *place)
        if not (source.get("chart") or source.get("path")) or "directory" in source or "kustomize" in source:
            continue
        install = Install(
            manifest=application.data,
            file=application.file,
            name=text(dig(source, "helm", "releaseName") or dig(application.data, "metadata", "name")),
            namespace=text(dig(source, "helm", "namespace") or dig(spec, "destination", "namespace")),
            cluster=text(dig(spec, "destination", "name")),
            validates=not dig(source, "helm", "skipSchemaValidation"),
        )
        local = _value_files(install, source, items(spec, "sources"), tree, prefix)
        _chart(install, source, tree, prefix, local)
        try:
            _inline(install, application, (*place, "helm"))
        except InputError as error:
            install.problem = str(error)
        if UNKNOWN in repr((install.name, install.chart, source.get("path"), source.get("helm"))):
            install.problem = f"{install.title} uses a template value that the repo does not hold"
        if UNKNOWN in install.namespace:
            install.namespace = ""
        if install.chart or "helm" in source:
            found.append(install)
    return found


def within(prefix: str, *parts: str) -> str | None:
    path = inside(*parts)
    return None if path is None else f"{path}/".removeprefix(prefix).removesuffix("/")


def _chart(install: Install, source: Raw, tree: Tree, prefix: str, local: bool) -> None:
    url, version = text(source.get("repoURL")), text(source.get("targetRevision"))
    path = within(prefix, text(source.get("path")))
    if source.get("chart"):
        repo = url if "://" in url else f"oci://{url}"
        install.chart = ChartRef(repo=repo, name=text(source["chart"]), version=version)
    elif url.startswith("oci://"):
        repo, _, name = url.rpartition("/")
        install.chart = ChartRef(repo=repo, name=name, version=version)
    elif "plugin" in source:
        install.problem = f"{install.title} is rendered by a plugin"
    elif local and path is not None and posixpath.join(path, "Chart.yaml") in tree.files:
        install.chart = ChartRef(path)
    else:
        place = f"{text(source.get('path'))} of {redact.text(url)}"
        install.problem = f"the chart of {install.title}, {place}, is not in this repo"


def _value_files(install: Install, source: Raw, sources: list[Raw], tree: Tree, prefix: str) -> bool:
    """Adds the files in order. Returns whether the chart is in the same git repo as they are."""
    refs = {f"${other['ref']}": other for other in sources if other.get("ref")}
    local = True
    for entry in strings(dig(source, "helm", "valueFiles")):
        name = re.sub(r"^secrets(\+[\w-]+)?://(.*\?)?", "", entry)  # the helm-secrets plugin
        first, _, rest = name.partition("/")
        if first in refs:
            path = within(prefix, rest)
        elif source.get("chart") and "://" not in name:
            install.layers.append(f"chart:{name}")
            continue
        elif "://" in name or "$" in name:
            install.problem = f"{install.title} takes values from {redact.text(entry)}, outside the repo"
            continue
        else:
            path = within(prefix, rest) if not first else within(prefix, text(source.get("path")), name)
        matches = [] if path is None else globs.select(path, tree.files) if "*" in path else [path]
        if matches := [match for match in matches if match in tree.files]:
            install.layers += matches
            if first in refs:
                local &= links.address(text(refs[first].get("repoURL"))) == links.address(text(source.get("repoURL")))
        elif not dig(source, "helm", "ignoreMissingValueFiles"):
            install.problem = f"{install.title} lists the values file {redact.text(entry)}, which is not in the repo"
    return local


def _inline(install: Install, application: Values, place: KeyPath) -> None:
    helm = mapping(application.data, *place)
    # With valuesObject present, Argo CD ignores values.
    if key := next((key for key in ("valuesObject", "values") if helm.get(key)), None):
        install.layers.append(part(application, (*place, key)))
    for index, parameter in enumerate(items(helm, "parameters")):
        line = application.lines.get((*place, "parameters", index), 1)
        name, value = text(parameter.get("name")), text(parameter.get("value"))
        install.layers.append(
            setting(application.file, line, name, value, as_string=bool(parameter.get("forceString")))
        )
    install.unread += [f"the file parameter {text(found.get('name'))}" for found in items(helm, "fileParameters")]
