"""The places in the input files that stand for a map of the output, so that a key added there would come out in it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bot.errors import InputError
from bot.model.raw import KeyPath, dig
from bot.sources.experiment.tracer import Spot
from bot.sources.view import File
from bot.sources.yaml import places
from bot.sources.yaml.places import Place
from bot.sources.yaml.values import value_of

NAMED_LISTS = ("containers", "initContainers", "volumes", "volumeClaimTemplates")


class Home(NamedTuple):
    file: File
    place: Place
    stands_for: KeyPath  # in the output
    below: KeyPath = ()  # from the place to the map, which the file may not have yet

    def path_to(self, path: KeyPath) -> KeyPath:
        """From the place to where the file would hold this path of the output."""
        return (*self.below, *path[len(self.stands_for) :])


def is_yaml(file: File) -> bool:
    return not file[1].endswith((".gotmpl", ".tpl", ".env")) and "/templates/" not in f"/{file[1]}"


def ancestry(content: str, spot: Spot) -> list[Place]:
    """The YAML nodes around a spot, outermost first. Empty in a template."""
    for index, root in places.roots(spot.file[1], content) if is_yaml(spot.file) else ():
        if root.start <= spot.start < root.end:
            return places.ancestry(spot.file[1], content, Place(index, (), root, root.line), spot.start)
    return []


def around(content: str, spot: Spot, path: KeyPath) -> Iterator[Home]:
    """As far up as the keys above the spot are the keys above its value in the output, innermost first."""
    nodes = ancestry(content, spot)
    while nodes and path:
        yield Home(spot.file, nodes[-1], path)
        if nodes[-1].path[-1:] != path[-1:]:
            return
        nodes, path = nodes[:-1], path[:-1]
    if nodes:
        yield Home(spot.file, nodes[-1], path)


def of_objects(texts: dict[File, str], files: Iterable[File], kind: str, name: str) -> Iterator[tuple[File, Place]]:
    """The manifests and patches of this kind. One of the very name comes after one that may have been renamed to it."""
    for file in files:
        content = texts.get(file, "")
        if kind not in content or not is_yaml(file):
            continue
        roots = [Place(index, (), root, root.line) for index, root in places.roots(file[1], content)]
        listed = (places.descend(file[1], content, root, ("patches",)) for root in roots)
        entries = [entry for own in listed if own.path for entry in places.children(file[1], content, own)]
        inline = [places.descend(file[1], content, entry, ("patch",)) for entry in entries]
        found = [(place, value_at(file, content, place)) for place in (*roots, *inline)]
        named = [(place, str(dig(data, "metadata", "name"))) for place, data in found if dig(data, "kind") == kind]
        fitting = [(own == name, place) for place, own in named if own in name or len(named) == 1]
        yield from ((file, place) for _, place in sorted(fitting, key=lambda pair: pair[0]))


def value_at(file: File, content: str, place: Place) -> Any:
    try:
        return value_of(file[1], places.opened(file[1], content, place.node))
    except InputError:
        return None


def position(listed: list[Any], step: str | int) -> int | None:
    """An item of a list is picked by its position or its name."""
    names = [dig(item, "name") or dig(item, "metadata", "name") for item in listed]
    return step if isinstance(step, int) and step < len(listed) else names.index(step) if step in names else None


def in_file(own: Any, path: KeyPath) -> tuple[KeyPath, Any]:
    """A path of the output as the file has it, with positions for names, and the file's value there."""
    found: list[str | int] = []
    for step in path:
        if isinstance(own, list):
            if (index := position(own, step)) is None:
                return (*found, len(own), *path[len(found) + 1 :]), None
            step = index
        found.append(step)
        own = dig(own, step)
    return tuple(found), own
