"""Changes of a cluster that can leave pods Pending. `serve` stores these records, so a field is never renamed."""

from typing import Literal

from msgspec import Struct

from bot.model.fields import FieldEdit
from bot.model.objects import Node

What = Literal["node_gone", "cordoned", "tainted", "relabelled", "not_ready", "scaled", "grew", "quota_shrank"]


class ClusterChange(Struct, frozen=True, omit_defaults=True):
    at: float
    what: What
    kind: str
    name: str
    namespace: str = ""
    before: str = ""
    after: str = ""
    node: Node | None = None  # as it was before
    undo: tuple[FieldEdit, ...] = ()  # for an object that is no node


class History(Struct, frozen=True):
    since: float  # nothing is known of the time before
    changes: tuple[ClusterChange, ...] = ()  # the oldest first
