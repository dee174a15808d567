"""A tree's YAML files, parsed once for each content however many commits share it."""

import posixpath
from collections.abc import Iterable
from functools import partial

from bot.errors import InputError
from bot.model.raw import dig
from bot.model.release import Values
from bot.sources.cache import Cache
from bot.sources.git.tree import Tree
from bot.sources.yaml import syntax
from bot.sources.yaml.values import part, read_document, read_values

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class Parsed:
    """What outlives a commit."""

    def __init__(self) -> None:
        self.values: Cache[Values | InputError] = Cache(50_000)
        self.manifests: Cache[tuple[Values | InputError, ...]] = Cache(50_000)


class Files:
    def __init__(self, tree: Tree, parsed: Parsed) -> None:
        self.tree, self._parsed = tree, parsed

    def values(self, path: str) -> Values:
        found = self.many_values([path])[path]
        if isinstance(found, InputError):
            raise InputError(found.cause, found.file, found.line)
        return found

    def many_values(self, paths: Iterable[str]) -> dict[str, Values | InputError]:
        keys = {path: (path, self.tree.files.get(path)) for path in paths}
        contents = self.tree.read_many(path for path, key in keys.items() if key not in self._parsed.values)
        return {p: self._parsed.values.get(key, partial(self._values, p, contents.get(p))) for p, key in keys.items()}

    def _values(self, path: str, content: bytes | None) -> Values | InputError:
        try:
            return read_values(path, self.tree.read(path) if content is None else content)
        except InputError as error:
            return InputError(error.cause, error.file, error.line)

    def manifests(self, paths: Iterable[str]) -> list[Values | InputError]:
        """The Kubernetes objects in these files, and the fault of each document that cannot be read."""
        keys = {path: (path, self.tree.files.get(path)) for path in paths}
        contents = self.tree.read_many(path for path, key in keys.items() if key not in self._parsed.manifests)
        return [
            manifest
            for path, key in keys.items()
            for manifest in self._parsed.manifests.get(key, partial(self._manifests, path, contents.get(path)))
        ]

    def _manifests(self, path: str, content: bytes | None) -> tuple[Values | InputError, ...]:
        found: list[Values | InputError] = []
        try:
            text = syntax.decode(path, self.tree.read(path) if content is None else content)
            for document in syntax.split(path, text):
                try:
                    if "\nkind: CustomResourceDefinition" not in document.text and "kind" in document.text:
                        found += _objects(read_document(path, document))
                except InputError as error:
                    found.append(InputError(error.cause, error.file, error.line))
        except InputError as error:
            found.append(InputError(error.cause, error.file, error.line))
        return tuple(found)


def is_yaml(path: str) -> bool:
    return path.endswith((".yaml", ".yml", ".json")) or posixpath.basename(path) in KUSTOMIZATIONS


def _objects(document: Values) -> list[Values]:
    listed = document.data.get("items")
    if document.data.get("kind") == "List" and isinstance(listed, list):
        return [found for index in range(len(listed)) for found in _objects(part(document, ("items", index)))]
    named = isinstance(dig(document.data, "metadata", "name"), str) and isinstance(document.data.get("kind"), str)
    return [document] if named else []
