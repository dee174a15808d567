"""Whether a chart of the repo makes deployers, told without rendering it."""

import posixpath
from functools import partial

from bot.errors import InputError
from bot.model.raw import items
from bot.sources.install import text
from bot.sources.view import View
from bot.sources.yaml.scan import DEPLOYERS

DEPLOYING = {"argocd-apps"}  # published charts that do


def about(view: View, path: str) -> tuple[bool, frozenset[str]]:
    """Also its folder and those of its file:// dependencies, each with a slash."""
    return view.remember(("chart", path), partial(_about, path=path))


def _about(view: View, path: str) -> tuple[bool, frozenset[str]]:
    metadata = view.many_values([posixpath.join(path, "Chart.yaml")]).popitem()[1]
    dependencies = [] if isinstance(metadata, InputError) else items(metadata.data, "dependencies")
    local = any(text(found.get("repository")).startswith("file://") for found in dependencies)
    folders = view.tools.charts.folders(view.tree, path) if local else [path]
    below = (view.kinds_below(posixpath.join(own, part)) for own in folders for part in ("templates", "charts"))
    deploys = any(kinds & DEPLOYERS for kinds in below) or any(text(d.get("name")) in DEPLOYING for d in dependencies)
    return deploys, frozenset(f"{own}/" for own in folders)
