"""Finds where a value of a render's output is written, whatever the renderer.

Each place in the input files that holds the value's text gets a marker of its own. One more render shows which marker
comes out at that field.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from bot.errors import InputError
from bot.model.raw import KeyPath, Raw, dig
from bot.sources.install import text
from bot.sources.view import Edits, File, View
from bot.sources.yaml import syntax

MAX_RENDERS = 6  # for one batch, when markers break the render and the guilty ones are sought
MAX_MARKERS = 9999
_MARKER = re.compile(r"87(\d{4})")  # below a million, from where Helm prints a number with an exponent
_NUMBER = re.compile(r"[\d.]+")
_KEY = re.compile(r"""([\w./-]+)["']?\s*:\s*["']?$""")
# A marker in one of these would rename an object, or send the deployer to a file that is not there.
_IDENTITY = {"name", "namespace", "kind", "apiVersion", "path", "chart", "releaseName", "targetNamespace", "version"}


class Spot(NamedTuple):
    file: File
    start: int
    end: int
    line: int
    text: str


class Tracer:
    def __init__(
        self, texts: dict[File, str], output: Raw, output_with: Callable[[Edits], Raw], usual: Iterable[KeyPath] = ()
    ) -> None:
        """The `usual` paths are likely to be asked for, and share the first experiment."""
        self.texts, self.output, self.output_with = texts, output, output_with
        self._usual = dict.fromkeys(usual)
        self._spots: dict[KeyPath, Spot | None] = {}

    def is_usual(self, path: KeyPath) -> bool:
        return path in self._usual

    def spots(self, paths: Iterable[KeyPath]) -> dict[KeyPath, Spot]:
        """Where these scalars of the output are written. One that no file spells out is left out."""
        wanted = [path for path in paths if _traceable(dig(self.output, *path))]
        if new := [path for path in wanted if path not in self._spots]:
            usual = [] if self._spots else [path for path in self._usual if _traceable(dig(self.output, *path))]
            self._trace([*new, *usual], [] if usual else new, wide=False)
            # One marker can hide another field, as by renaming its object, so these are tried again when asked for.
            self._spots = {path: spot for path, spot in self._spots.items() if spot or path in new or path not in usual}
            self._trace([path for path in new if self._spots[path] is None], new, wide=True)
        return {path: spot for path in wanted if (spot := self._spots[path])}

    def _trace(self, paths: list[KeyPath], asked: list[KeyPath], wide: bool) -> None:
        """A `wide` search takes the parts of a value too, as a template may join them, and a number under any key."""
        keys: dict[str, set[str]] = {}
        for path in paths:
            self._spots.setdefault(path, None)
            value = text(dig(self.output, *path))
            for word in _parts(value) if wide else [value]:
                keys.setdefault(word, set()).add(str(path[-1]))
        candidates = list(self._occurrences(keys, wide))[:MAX_MARKERS] if keys else []
        batches, renders = [candidates] * bool(candidates), 0
        conditions: dict[KeyPath, Spot] = {}
        while batches and (renders := renders + 1) <= MAX_RENDERS:
            batch = batches.pop()
            halves = [batch[len(batch) // 2 :], batch[: len(batch) // 2]] if len(batch) > 1 else []
            try:
                output = self.output_with(marked(self.texts, batch))
            except InputError:
                batches += halves
                continue
            for path in paths:
                before = text(dig(self.output, *path))
                numbers = [int(n) for n in _MARKER.findall(text(dig(output, *path))) if f"87{n}" not in before]
                landed = [batch[n] for n in numbers if n < len(batch) and batch[n].text in before]
                self._spots[path] = self._spots[path] or max(landed, key=lambda spot: len(spot.text), default=None)
            # A template may test a value before it prints it, so that a marker makes the field go away.
            left = (path for path in asked if path in paths and not self._spots[path])
            if moved := [path for path in left if dig(output, *path) != dig(self.output, *path)]:
                batches += halves
                conditions |= {path: batch[0] for path in moved if not halves and path not in conditions}
        for path, spot in conditions.items():
            if spot.text == text(dig(self.output, *path)):
                self._spots[path] = self._spots[path] or spot

    def _occurrences(self, keys: dict[str, set[str]], wide: bool) -> Iterator[Spot]:
        words = "|".join(map(re.escape, sorted(keys, key=len, reverse=True)))
        pattern = re.compile(rf"""(?:(?<![\w./$-])|(?<=:-))(?:{words})(?![\w./-]|["']? *:(?:\s|$)|=)""")
        for file, content in self.texts.items():
            for found in pattern.finditer(content):
                before = content[content.rfind("\n", 0, found.start()) + 1 : found.start()]
                key = named[1] if (named := _KEY.search(before)) else ""
                own_key = key in keys[found[0]] or key == "value"
                if re.search(r"(?:^|\s)#", before) or (key in _IDENTITY and not own_key):
                    continue
                if not _NUMBER.fullmatch(found[0]) or own_key or (wide and key):
                    line = content.count("\n", 0, found.start()) + 1
                    yield Spot(file, found.start(), found.end(), line, found[0])


def texts_of(view: View, files: Sequence[File]) -> dict[File, str]:
    found = {}
    for where in dict.fromkeys(where for where, _ in files):
        paths = [path for own, path in files if own == where and not path.endswith((".tgz", ".md", ".schema.json"))]
        for path, content in view.at(where).read_many(paths).items():
            try:
                found[where, path] = syntax.decode(path, content)
            except InputError:
                continue
    return found


def marked(texts: dict[File, str], spots: Sequence[Spot]) -> dict[File, bytes]:
    """A number stays a number and an amount keeps its unit, since templates do sums with them."""
    edited: dict[File, str] = {}
    for number, spot in sorted(enumerate(spots), key=lambda pair: pair[1], reverse=True):
        marker, amount = f"87{number:04}", re.fullmatch(r"[\d.]+([A-Za-z]{0,2})", spot.text)
        content = edited.get(spot.file, texts[spot.file])
        edited[spot.file] = (
            content[: spot.start] + (marker + amount[1] if amount else spot.text + marker) + content[spot.end :]
        )
    return {file: content.encode() for file, content in edited.items()}


def _traceable(value: object) -> bool:
    return not isinstance(value, bool) and 0 < len(text(value)) < 256 and "\n" not in text(value)


def _parts(value: str) -> set[str]:
    """The value, and each run of its words: `a`, `b` and `a-b` of `a-b`."""
    words = list(re.finditer(r"[\d.]+(?=[A-Za-z]{1,2}$)" if value[0].isdigit() else r"[^\W_]+", value))[:6]
    return {value} | {value[first.start() : last.end()] for n, first in enumerate(words) for last in words[n:]}
