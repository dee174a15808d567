"""Which values key feeds a workload's field, on which line it stands, and how an edit reads in the values.

With a render the keys are known. Without one they are matched against the live template, which is weaker.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from bot.diagnosis import names
from bot.diagnosis.blueprint import Blueprint, carry
from bot.model import quantity
from bot.model.diagnosis import Edit
from bot.model.raw import KeyPath, Raw, dig, walk
from bot.model.release import FileEdit, Location, Release, Rendered, Values

WHOLE = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")


def is_opaque(value: object) -> bool:
    """Whether any of it is a Go template or encrypted, so that what it stands for is unknown."""
    text = str(value)
    return "{{" in text or "ENC[" in text or "[encrypted]" in text


def spelt_like(path: KeyPath, field: str) -> bool:
    return "".join(names.words(str(path[-1]))).removesuffix("s") == field.lower().removesuffix("s")


def scheduling_values(values: Raw) -> list[tuple[KeyPath, Any]]:
    """The selectors, tolerations, affinities, spread constraints and resources of a values tree, misspelt or not."""
    return [
        (path, value)
        for path, value in walk(values)
        if value and isinstance(value, dict | list) and any(spelt_like(path, field) for field in (*WHOLE, "resources"))
    ]


def shared_prefix(a: KeyPath, b: KeyPath) -> int:
    """How many parents two keys have in common, however those are cased or hyphenated."""
    pairs = zip(a[:-1], b[:-1], strict=False)
    differs = ("".join(names.words(str(x))) != "".join(names.words(str(y))) for x, y in pairs)
    return next((index for index, found in enumerate(differs) if found), min(len(a), len(b)) - 1)


class Keys:
    def __init__(self, release: Release | None, rendered: Rendered | None, template: Blueprint, name: str) -> None:
        self.release, self.rendered, self.template, self.name = release, rendered, template, name
        self.merged = release.merged if release else {}
        self.defaults = release.rendering.defaults if release and release.rendering else ()
        self.learnt = bool(rendered and release and release.rendering and release.rendering.probed)

    @cached_property
    def leaves(self) -> list[tuple[KeyPath, Any]]:
        return list(walk(self.merged))

    def path(self, field: str) -> KeyPath | None:
        if self.rendered and (field in self.rendered.keys or (self.learnt and field in WHOLE)):
            return self.rendered.keys.get(field)
        if self.release is None:
            return None
        kind = field.partition("/")[0]
        spellings = ("strategy", "updateStrategy", "deploymentStrategy") if kind == "strategy" else (kind,)
        found = [(path, value) for path, value in self.leaves if path[-1] in spellings]
        live = self.template.field(field)
        same = [path for path, value in found if value and is_within(value, live)]
        if same:
            return max(same, key=self._likeness)
        if self.learnt or self.prefix is None:
            return None
        return next((path for path, _ in found if path[:-1] == self.prefix), (*self.prefix, kind))

    def _likeness(self, path: KeyPath) -> tuple[int, int]:
        return sum(names.holds(self.name, str(step)) for step in path[:-1]), -len(path)

    @cached_property
    def prefix(self) -> KeyPath | None:
        """Where this workload's keys seem to stand: beside those whose values the live template has."""
        fields = {"resources": [c.get("resources") for c in self.template.spec.get("containers") or ()]}
        fields |= {field: [self.template.field(field)] for field in WHOLE}
        found = [(path, value) for path, value in self.leaves if path[-1] in fields and value]
        live = [path for path, value in found if any(is_within(value, own) for own in fields[str(path[-1])])]
        if live:
            return max(live, key=lambda path: (self._likeness(path)[0], path[-1] != "resources", -len(path)))[:-1]
        prefixes = {path[:-1] for path, _ in found}
        named = [prefix for prefix in prefixes if prefix and names.holds(self.name, str(prefix[-1]))]
        return named[0] if len(named) == 1 else () if prefixes <= {()} else None

    def own(self, field: str) -> Any:
        """The field's value in the values files, without the chart's default."""
        path = self.path(field)
        return dig(self.merged, *path) if path else None

    def default(self, path: KeyPath) -> Any:
        return next((found for values in self.defaults if (found := dig(values.data, *path)) is not None), None)

    def at(self, path: KeyPath | None) -> Location | None:
        """The line that sets this key: in the strongest values file that has it, else in the chart."""
        if path and self.release:
            for values in (*reversed(self.release.layers), *self.defaults):
                if path in values.lines and (values in self.release.layers or dig(values.data, *path) not in ({}, [])):
                    return Location(values.file, values.lines[path])
        return None

    def source(self, field: str, *below: str | int) -> Location | None:
        path = self.path(field)
        full = (*path, *below) if path else ()
        return next(filter(None, (self.at(full[:end]) for end in range(len(full), len(path or ()) - 1, -1))), None)

    def beside(self, *fields: str) -> Location | None:
        """For what is missing from the values: the nearest line of a values file."""
        if self.release is None:
            return None
        files = {values.file for values in self.release.layers}
        own = (s for field in fields if (s := self.source(field)) and s.file in files)
        return next(own, Location(self.release.file, 1))

    def holding(self, test: Callable[[KeyPath, Any], bool]) -> KeyPath | None:
        found = [path for path, value in self.leaves if not isinstance(value, dict | list) and test(path, value)]
        return max(found, key=self._likeness, default=None)

    def naming(self, name: object, *hints: str) -> KeyPath | None:
        """The key whose value is this name. A hint, part of the key, tells `existingSecret: x` from `namespace: x`."""
        return self.holding(lambda p, v: str(v) == str(name) and any(h in ".".join(map(str, p)).lower() for h in hints))

    def line_naming(self, name: object, *hints: str) -> Location | None:
        return self.at(self.naming(name, *hints))

    def request(self, container: str, resource: str, sides: Iterable[str] = ("requests", "limits")) -> KeyPath | None:
        """The key that gives a container its amount of a resource."""
        for side in sides:
            amount = dig(self.template.container(container), "resources", side, resource)
            base = self.path(f"resources/{container}")
            if amount is not None and base and _same_amount(dig(self.merged, *base, side, resource), amount):
                return (*base, side, resource)
            found = [p for p, v in self.leaves if p[-2:] == (side, resource) and _same_amount(v, amount)]
            if found:
                return max(found, key=lambda path: dig(self.merged, *path[:-3], "name") == container)
            if amount is not None and base and self.default((*base, side, resource)) is not None:
                return (*base, side, resource)
        return None

    def changes(self, edits: Iterable[Edit], before: Blueprint) -> list[FileEdit] | None:
        """None when some edit has no key to go to."""
        found: dict[KeyPath, Any] = {}
        for edit in edits:
            path = self._target(edit)
            if path is None or self.release is None:
                return None
            if edit.field in WHOLE:
                own = dig(self.merged, *path)
                if own and (isinstance(own, str) or is_opaque(own)):  # an edit would flatten the template
                    return None
                found[path] = self._whole(path, own, before.field(edit.field), edit.value)
            elif edit.value is not None or dig(self.merged, *path) is not None or self.default(path) is not None:
                found[path] = edit.value
        return [FileEdit(self._file_for(path), path, value) for path, value in found.items()]

    def _file_for(self, path: KeyPath) -> str:
        """The release's own file, unless a stronger one sets that key and would override it."""
        assert self.release is not None  # there is a key
        own = self.release.file
        return next(v.file for v in reversed(self.release.layers) if v.file == own or path in v.lines)

    def _target(self, edit: Edit) -> KeyPath | None:
        if edit.field == "name":
            return self.naming(edit.old, "secret", "claim", "configmap", "account", "class", "scheduler", "queue")
        if edit.field == "storageClass":
            return self.naming(edit.old, "class") or (self.rendered.keys.get(edit.field) if self.rendered else None)
        if edit.field.startswith("resources/"):
            side, resource = map(str, edit.below)
            if path := self.request(edit.field.partition("/")[2], resource, [side]):
                return path
        base = self.path(edit.field)
        return (*base, *edit.below) if base else None

    def _whole(self, path: KeyPath, own: Any, before: Any, after: Any) -> Any:
        default = self.default(path)
        if not isinstance(after, dict):
            return carry(own or default or [], before, after)  # Helm replaces a list whole
        # Helm merges maps, so a key that comes from a weaker file or the chart goes only with a null.
        files: tuple[Values, ...] = self.release.layers if self.release else ()
        target = self._file_for(path)
        mine = next((dig(v.data, *path) for v in files if v.file == target), None)
        mine = mine if isinstance(mine, dict) else {}
        weaker = [default, *(dig(v.data, *path) for v in files if v.file != target)]
        inherited = {key for layer in weaker if isinstance(layer, dict) for key in layer}
        gone = [key for key in before or {} if key not in after and (key in inherited or key not in mine)]
        changed = {key: value for key, value in after.items() if (before or {}).get(key) != value}
        kept = {key: value for key, value in mine.items() if key in after or key not in (before or {})}
        return kept | changed | dict.fromkeys(gone)


def _same_amount(a: object, b: object) -> bool:
    try:
        return quantity.parse(a) == quantity.parse(b)
    except ValueError:
        return False


def is_within(value: Any, live: Any) -> bool:
    """Whether the live field holds all of this value. The API server adds defaults and respells quantities."""
    if isinstance(value, dict):
        return isinstance(live, dict) and all(
            v in (None, "", {}, []) or is_within(v, live.get(k)) for k, v in value.items()
        )
    if isinstance(value, list):
        return isinstance(live, list) and all(
            item in live or any(is_within(item, other) for other in live) for item in value
        )
    if isinstance(value, bool):
        return str(value).lower() == str(live).lower()
    return bool(value == live) or _same_amount(value, live)
