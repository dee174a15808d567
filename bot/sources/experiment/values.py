"""The lines and edits of a Helm release's values, where a deployer holds them inline or a program wrote them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from bot.errors import InputError
from bot.model.raw import KeyPath, Raw, dig
from bot.model.release import FileEdit, Location, Release, Values
from bot.sources import describe, render
from bot.sources.checkout import Checkout
from bot.sources.discovery import walk
from bot.sources.experiment import homes
from bot.sources.experiment.homes import Home
from bot.sources.experiment.objects import patch_in_overlay
from bot.sources.experiment.setup import solver_for
from bot.sources.experiment.solver import Proposal, Solver, carried
from bot.sources.install import ValuesFile, text
from bot.sources.view import File, View
from bot.sources.yaml import places
from bot.sources.yaml.places import Place
from bot.sources.yaml.values import with_value

_VALUES = "(values)"  # the one key of the output, so that every path has a parent


class InlineValues:
    def __init__(self, checkout: Checkout, release: Release) -> None:
        self._checkout, self._release = checkout, release
        self._found = checkout.found(release.cluster, release.name)
        self._install = describe.with_own_layer(checkout.inventory, self._found)
        layers = (layer for layer in self._install.layers if isinstance(layer, ValuesFile))
        self._plain = {layer.path: layer.where for layer in layers if not (layer.context or layer.in_chart)}

    def located(self, location: Location | None) -> Location | None:
        """A negative line stands for a key that a program wrote."""
        if location is None or (location.line or 0) >= 0:
            return location
        paths = (path for layer in self._release.layers for path, line in layer.lines.items() if line == location.line)
        found = self._solver.locate((_VALUES, *next(paths)), nearest=True) if self._solver else None
        return Location(found[0][1], found[1]) if found else Location(location.file, None)

    def placed(self, edits: Sequence[FileEdit]) -> list[FileEdit] | None:
        """Edits of the release's layers as edits of the files that write those layers."""
        own = [edit for edit in edits if edit.file in self._plain]
        own = [replace(e, repo=self._plain[e.file].repo, revision=self._plain[e.file].revision) for e in own]
        if not (others := [edit for edit in edits if edit.file not in self._plain]):
            return own
        after = render.merged(_changed(self._release.layers, others))
        wanted = {(_VALUES, *edit.path): self._needed(dig(after, *edit.path), edit.path) for edit in others}
        solved = self._solver.solve(wanted) if self._solver else None
        return None if solved is None else own + solved

    def _needed(self, value: Any, path: KeyPath) -> Any:
        """Without the nulls that remove nothing of the chart's, since the key itself can go."""
        if not isinstance(value, dict):
            return value
        defaults = self._release.rendering.defaults if self._release.rendering else ()
        kept = (key for key in value if value[key] is not None or any(dig(d.data, *path, key) for d in defaults))
        return {key: self._needed(value[key], (*path, key)) for key in kept}

    @cached_property
    def _solver(self) -> Solver | None:
        try:
            return solver_for(self._checkout, self._found, self._produce, self._declared, self._new_patch)
        except InputError:
            return None

    def _produce(self, view: View) -> Raw:
        install = describe.with_own_layer(self._checkout.inventory, self._found, self._found.retraced(view))
        return {_VALUES: render.merged(render.layers(view, install)[0])}

    def _declared(self, texts: dict[File, str], path: KeyPath) -> list[Home]:
        install, found = self._install, list[Home]()
        for file in (file for file in texts if file[1] in self._plain):
            roots = [Place(index, (), root, root.line) for index, root in places.roots(file[1], texts[file])]
            found += [Home(file, root, (_VALUES,)) for root in roots[-1:]]
        files = [file for own in (*install.files, install.file) for file in texts if file[1] == own]
        kind = text(install.manifest.get("kind"))
        for file, place in homes.of_objects(texts, files, kind, install.name) if kind else ():
            found.append(Home(file, place, (_VALUES,), install.inline))
        return found

    def _new_patch(self, path: KeyPath, old: Any, new: Any) -> Proposal:
        install, view = self._install, self._checkout.view()
        if not install.manifest or "sources" in install.inline or self._found.root is None:
            return []
        parent = walk.follow(view, self._found.root, self._found.route[:-1], self._found.known_clusters)
        body = with_value({}, (*install.inline, *path[1:]), carried(None, old, new, nulls=True))
        api_version, kind = (text(install.manifest.get(key)) for key in ("apiVersion", "kind"))
        return patch_in_overlay(view, parent.folder, api_version, kind, install.name, body)


def _changed(layers: Sequence[Values], edits: Sequence[FileEdit]) -> list[Values]:
    """Where one file holds several layers, an edit goes to the last that has its key, or else to the last."""
    result = list(layers)
    for edit in edits:
        if own := [index for index, layer in enumerate(result) if layer.file == edit.file]:
            index = next((i for i in reversed(own) if edit.path in result[i].lines), own[-1])
            result[index] = replace(result[index], data=with_value(result[index].data, edit.path, edit.value))
    return result
