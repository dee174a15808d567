"""One `helm install` that the repo describes, whichever tool performs it."""

import re
from typing import Any

from msgspec import Struct

from bot import redact
from bot.errors import InputError
from bot.model.objects import Resource
from bot.model.raw import KeyPath, Raw, mapping
from bot.model.release import Values


class ChartRef(Struct, frozen=True):
    """A folder of the repo, or else a chart in a chart repository."""

    path: str | None = None
    repo: str = ""
    name: str = ""
    version: str = ""


class Setting(Struct, frozen=True):
    """One `--set`."""

    file: str
    line: int
    path: KeyPath
    value: Any


class Install(Struct, kw_only=True):
    manifest: Raw = {}
    file: str = ""  # where the manifest is
    chart: ChartRef | None = None
    name: str = ""
    namespace: str = ""
    cluster: str = ""
    layers: list[str | Values | Setting] = []  # weakest first; a string is a file of the repo
    unread: list[str] = []
    validates: bool = True  # against the chart's values.schema.json
    problem: str = ""  # why it cannot be rendered faithfully

    @property
    def deployer(self) -> Resource | None:
        if not self.manifest:
            return None
        meta = mapping(self.manifest, "metadata")
        return Resource(
            kind=text(self.manifest.get("kind")),
            name=text(meta.get("name")),
            namespace=text(meta.get("namespace")),
            api_version=text(self.manifest.get("apiVersion")),
            spec=redact.data(mapping(self.manifest, "spec")),
        )

    @property
    def title(self) -> str:
        return f"{self.manifest.get('kind')} {mapping(self.manifest, 'metadata').get('name')} ({self.file})"


def text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else ""


def strings(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def setting(file: str, line: int, name: str, value: str, *, as_string: bool = False) -> Setting:
    """`a.b[0].c\\.d` and its value, typed as `--set` types them."""
    path: list[str | int] = []
    for piece in re.split(r"(?<!\\)\.", name):
        path.append(piece.partition("[")[0].replace("\\", ""))
        path += map(int, re.findall(r"\[(\d{1,5})\]", piece))
    if len(path) > 30:
        raise InputError("a parameter is nested deeper than Helm allows", file, line)
    typed = str if as_string else _typed
    listed = value.startswith("{") and value.endswith("}")
    return Setting(file, line, tuple(path), [*map(typed, value[1:-1].split(","))] if listed else typed(value))


def _typed(value: str) -> Any:
    if re.fullmatch(r"0|[-+]?[1-9][0-9]{0,17}", value):
        return int(value)
    return {"true": True, "false": False, "null": None}.get(value.lower(), value)
