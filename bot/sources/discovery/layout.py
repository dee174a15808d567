"""Where a repo keeps each release's values, by the path pattern in the config."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec.structs import replace

from bot.errors import InputError
from bot.sources.discovery.survey import Reached
from bot.sources.discovery.walk import completed
from bot.sources.git.tree import inside
from bot.sources.install import ChartRef, Install, Step, ValuesFile, unique
from bot.sources.view import View


def find_releases(pattern: str, paths: Iterable[str]) -> dict[str, dict[str, str]]:
    """The values file by cluster and release. Where both exist, the pattern's own extension wins."""
    matcher, found = compile_pattern(pattern), dict[str, dict[str, str]]()
    matches = filter(None, map(matcher.fullmatch, paths))
    for match in sorted(matches, key=lambda m: (m["cluster"], m["release"], m[0][-4:] != pattern[-4:], m[0])):
        found.setdefault(match["cluster"], {}).setdefault(match["release"], match[0])
    return found


def compile_pattern(pattern: str) -> re.Pattern[str]:
    if "{cluster}" not in pattern or "{release}" not in pattern:
        raise InputError("repo.values must hold {cluster} and {release}, as in apps/{cluster}/{release}/values.yaml")
    fixed = {"**/": "(?:[^/]+/)*", "*": "[^/]*"}
    parts: list[str] = []
    seen: set[str] = set()
    for piece in re.split(r"(\{cluster\}|\{release\}|\*\*/|\*|\.ya?ml$)", pattern.removeprefix("./")):
        if piece in ("{cluster}", "{release}"):
            parts.append(f"(?P={piece[1:-1]})" if piece in seen else f"(?P<{piece[1:-1]}>[^/]+)")
            seen.add(piece)
        else:
            parts.append(r"\.ya?ml" if piece in (".yaml", ".yml") else fixed.get(piece) or re.escape(piece))
    return re.compile("".join(parts))


def user_of(users: list[Reached], cluster: str, name: str) -> tuple[Reached, str]:
    """Of the installs that use a release's values file, the release's own; and a problem if that is unclear."""
    if len(users) == 1:
        return users[0], ""
    users = [user for user in users if user.cluster == cluster] or users
    users = [user for user in users if name in (user.install.helm_name, user.install.name)] or users
    first = users[0].install
    rival = next((u.install for u in users if (u.install.chart, u.install.layers) != (first.chart, first.layers)), None)
    return users[0], f"both {first.title} and {rival.title} use its values file, in different ways" if rival else ""


def fitted(view: View, install: Install | None, cluster: str, name: str, file: str) -> Install:
    """The release's install with its values file among the layers, and with a chart if the config has one for it."""
    own = ValuesFile(file, view.where)
    if install is None:
        step = Step("values file", cluster, name)
        chart = _configured_chart(view, cluster, name, file)
        bare = Install(
            tool="helm", step=step, name=name, helm_name=name, file=file, where=view.where, chart=chart, layers=[own]
        )
        return completed(view, bare)
    path = getattr(view.tree.files.get(file), "path", file)
    # A deployer that is pinned takes the file from its own revision.
    where = next((place for place in install.places(path) if place.repo == view.where.repo), view.where)
    own, real = ValuesFile(file, where), ValuesFile(path, where)
    layers = [own if layer == real else layer for layer in install.layers]
    if own in layers or file in install.changed_by:
        if layers != install.layers:
            install = replace(install, layers=layers, files=unique(install.files, [file]))
    elif file in install.files or real.path in install.files:  # it is the chart's own values.yaml
        install = replace(install, layers=[own, *layers])
    else:
        problem = install.problem or f"{install.title} does not list {file} among its values files"
        return replace(install, layers=[own], folder=None, problem=problem, files=(file,))
    if install.chart is None and not install.folder and (chart := _configured_chart(view, cluster, name, file)):
        return completed(view, replace(install, chart=chart, problem=""))
    return install


def _configured_chart(view: View, cluster: str, name: str, file: str) -> ChartRef | None:
    folder = posixpath.dirname(file)
    if view.exists(posixpath.join(folder, "Chart.yaml")):
        return ChartRef(folder, where=view.where)
    for chart in view.config.charts:
        if fnmatchcase(f"{cluster}/{name}" if "/" in chart.releases else name, chart.releases):
            if chart.path is None:
                return ChartRef(repo=chart.repo or "", name=chart.name or name, version=chart.version or "")
            path = chart.path.replace("{release}", name).replace("{cluster}", cluster)
            return ChartRef(path if (tidy := inside(path)) is None else tidy, where=view.where)
    return None
