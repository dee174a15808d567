"""Learns which key feeds which field: every candidate gets its own marker, and a render shows where each lands."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from bot.errors import InputError
from bot.model.podspec import REQUIRED
from bot.model.raw import KeyPath, Raw, dig
from bot.sources.helm import manifests
from bot.sources.helm.candidates import Candidate, Mentions, candidates
from bot.sources.helm.program import BusyError
from bot.sources.process import TooSlowError
from bot.sources.yaml.values import merge, with_value

MAX_RENDERS = 14  # when markers break a template and the guilty one is sought
_MARKER = re.compile(r'wpmark(\d+)x|"91(\d{5})m"')
_PLACEMENT = ("nodeSelector", "tolerations", "affinity")
Identity = tuple[str, str | int]
Sightings = dict[tuple[Identity, str], list[Candidate]]


class Probe:
    def __init__(
        self, charts: Sequence[Mentions], defaults: Raw, values: Raw, render: Callable[[Raw], list[Raw]]
    ) -> None:
        self._values, self._render, self._renders = values, render, 0
        self._effective = merge([defaults, values])
        self._all = candidates(charts, self._effective)
        # An unset global may beat the specific key, and would hide it.
        specific = {c.field for c in self._all if not _is_global(c) and not c.guess}
        self._held_back = [c for c in self._all if _is_global(c) and c.field in specific and not self._is_set(c)]
        self.complete = True
        self._seen: Sightings = {}

    def start(self, plain_works: Callable[[], bool]) -> None:
        """The render that can run beside the plain one. If that fails too, the markers are not at fault."""
        self._plain_works = plain_works
        self._seen = self._try([c for c in self._all if c not in self._held_back])

    def keys(self, plain: list[Raw]) -> list[dict[str, list[KeyPath]]]:
        """For each object of the plain render, the keys behind each field, the one to edit first."""
        fields = [manifests.fields(manifest, plain) for manifest in plain]
        names = _identities(plain)
        found = [
            {f: self._lookup(self._seen, name, f) for f in self._fields(name, own)}
            for name, own in zip(names, fields, strict=True)
        ]
        doubts = [
            (index, field)
            for index, own in enumerate(found)
            for field, seen in own.items()
            if (seen or manifests.pod_spec(plain[index])) and self._in_doubt(field, seen, fields[index].get(field))
        ]
        if doubts:
            again = self._try([c for c in self._all if self._is_set(c) or c in self._held_back])
            for index, field in doubts:
                more = self._lookup(again, names[index], field)
                found[index][field] += [c for c in more if self._is_set(c) or not found[index][field]]
        return [
            {field: ranked for field, seen in own.items() if (ranked := self._rank(seen, shown.get(field)))}
            for own, shown in zip(found, fields, strict=True)
        ]

    def _fields(self, names: tuple[Identity, Identity], own: Raw) -> list[str]:
        return [*dict.fromkeys([*own, *(field for name, field in self._seen if name == names[0])])]

    @staticmethod
    def _lookup(seen: Sightings, names: tuple[Identity, Identity], field: str) -> list[Candidate]:
        """By name, or by position for an object whose name is random."""
        return [*seen.get((names[0] if (names[0], "nodeSelector") in seen else names[1], field), [])]

    def _in_doubt(self, field: str, seen: list[Candidate], shown: Any) -> bool:
        """Whether a fallback may be at work: nothing was seen, or only unset keys though the field is filled."""
        if not seen and field in _PLACEMENT and any(c.field == field for c in self._held_back):
            return True
        if not seen or not shown or any(map(self._is_set, seen)):
            return False
        # A chart's own default is a likely fallback only in an enclosing scope: components often have equal defaults.
        return any(
            _holds(shown, dig(self._effective, *c.path))
            for c in self._all
            if c.field == seen[0].field
            and (dig(self._values, *c.path) or _is_global(c) or seen[0].path[: len(c.path) - 1] == c.path[:-1])
        )

    def _rank(self, seen: list[Candidate], shown: Any) -> list[KeyPath]:
        # A key that is set, yet leaves the field empty, was let through only by another key's marker.
        real = [c for c in dict.fromkeys(seen) if shown or not _filled(dig(self._values, *c.path))]
        real.sort(key=lambda c: (not dig(self._values, *c.path), _is_global(c), c.guess, -len(c.path)))
        return [candidate.path for candidate in real]

    def _is_set(self, candidate: Candidate) -> bool:
        return _filled(dig(self._effective, *candidate.path))

    def _try(self, batch: list[Candidate]) -> Sightings:
        if not batch:
            return {}
        self._renders += 1
        try:
            if self._renders <= MAX_RENDERS:
                return _sightings(self._render(self._marked(batch)), batch)
        except BusyError:
            raise
        except InputError as error:
            if isinstance(error, TooSlowError) or not self._plain_works():
                self._renders = MAX_RENDERS
        if len(batch) == 1 or self._renders >= MAX_RENDERS:
            self.complete &= all(c.guess or (len(batch) == 1 and c.field not in _PLACEMENT) for c in batch)
            return {}
        sure, guesses = [c for c in batch if not c.guess], [c for c in batch if c.guess]
        batch = sorted(batch, key=lambda c: (c.field not in _PLACEMENT, c.field))
        halves = (sure, guesses) if sure and guesses else (batch[: len(batch) // 2], batch[len(batch) // 2 :])
        first, second = map(self._try, halves)
        return {key: first.get(key, []) + second.get(key, []) for key in first | second}

    def _marked(self, batch: list[Candidate]) -> Raw:
        values = self._values
        for number, (path, field, _) in enumerate(batch):
            listed = next((path[:end] for end, step in enumerate(path) if isinstance(step, int)), None)
            if listed and not dig(values, *listed):  # a list is replaced whole, so start from the chart's
                values = with_value(values, listed, dig(self._effective, *listed))
            values = with_value(values, path, _marker(field, number, dig(self._effective, *path)))
        return values


def _marker(field: str, number: int, current: Any) -> Any:
    mark = f"wpmark{number}x"
    present = {"key": mark, "operator": "Exists"}
    shapes: Raw = {
        "nodeSelector": {mark: "x"},
        "tolerations": [{**present, "effect": "NoSchedule"}],
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [present]}]}}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": mark, "whenUnsatisfiable": "ScheduleAnyway"}],
        "strategy": {mark: "x"},
        "resources": {"requests": {"cpu": f"91{number:05}m"}},  # a quantity, since templates do sums with it
    }
    if field not in shapes:
        return mark
    if isinstance(current, str):  # YAML in a string, for tpl
        return json.dumps(shapes[field])
    return merge([current, shapes[field]]) if isinstance(current, dict) and current else shapes[field]


def _sightings(rendered: list[Raw], batch: list[Candidate]) -> Sightings:
    seen: Sightings = {}
    for manifest, names in zip(rendered, _identities(rendered), strict=True):
        for field, value in manifests.fields(manifest, rendered).items():
            numbers = [int(a or b) for a, b in _MARKER.findall(json.dumps(value))] if value else []
            found = [batch[n] for n in numbers if n < len(batch) and batch[n].field == field.partition("/")[0]]
            seen[names[0], field] = seen[names[1], field] = found
    return seen


def _identities(rendered: list[Raw]) -> list[tuple[Identity, Identity]]:
    counts: dict[str, int] = {}
    found: list[tuple[Identity, Identity]] = []
    for manifest in rendered:
        kind = manifest["kind"]
        counts[kind] = counts.get(kind, 0) + 1
        found.append(((kind, manifest["metadata"]["name"]), (kind, counts[kind])))
    return found


def _is_global(candidate: Candidate) -> bool:
    return "global" in candidate.path


def _filled(value: Any) -> bool:
    return any(item is not None for item in value.values()) if isinstance(value, dict) else bool(value)


def _holds(shown: Any, value: Any) -> bool:
    if isinstance(shown, dict) and isinstance(value, dict):
        return any(key in shown and shown[key] == item for key, item in value.items())
    return isinstance(shown, list) and any(item in shown for item in (value if isinstance(value, list) else [value]))
