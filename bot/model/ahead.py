"""A question about what has not happened yet, and its answer. `--format json` prints an Outlook."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct


class Ahead(Struct, frozen=True):
    kind: Literal["drain", "lose", "replicas", "room"]
    places: tuple[str, ...] = ()  # nodes, pools or zones, as typed
    requests: Mapping[str, str] = {}  # for `room`: resource to quantity
    each: Literal["node", "zone"] | None = None  # try them one at a time
    more: int = 0  # for `replicas`: how many more are wanted
    total: int = 0  # or how many in all


class Stranded(Struct, frozen=True):
    workload: str
    namespace: str
    pods: int  # that would not run again
    running: int  # after it
    desired: int
    why: str


class Budget(Struct, frozen=True):
    name: str
    namespace: str
    allowed: int  # disruptions, now
    pods: int  # on the nodes that go
    why: Literal["none_allowed", "no_replacement", "overlap", "exceeded"]


class Outage(Struct, frozen=True):
    """What happens when some nodes are drained or lost."""

    place: str
    nodes: int
    pods: int  # that have to move
    stranded: tuple[Stranded, ...]  # the worst first
    budgets: tuple[Budget, ...]  # that block the drain, or that the loss breaks


class Replicas(Struct, frozen=True):
    workload: str
    namespace: str
    desired: int
    running: int
    more: int  # that fit, beyond `desired`
    at_least: bool  # every one that was tried fitted
    limit: str


class PoolRoom(Struct, frozen=True):
    """Quantities are in thousandths of a CPU, a byte or a device. Only nodes that take pods count."""

    name: str
    nodes: int
    usable: int
    allocatable: Mapping[str, int]
    free: Mapping[str, int]
    largest: Mapping[str, int]  # free on one node
    fitting: int | None = None  # the nodes with room for one pod of the size that was asked about


class Outlook(Struct, frozen=True):
    cluster: str | None
    ok: bool | None  # None when the question could not be answered
    lines: tuple[str, ...]  # the answer in sentences, the verdict first
    table: str = ""
    outages: tuple[Outage, ...] = ()
    replicas: tuple[Replicas, ...] = ()
    pools: tuple[PoolRoom, ...] = ()


class Stuck(Struct, frozen=True):
    cluster: str
    namespace: str
    workload: str
    ready: int
    desired: int
    cause: str
    summary: str


class Trouble(Struct, frozen=True):
    """The workloads of the fleet that have one kind of cause."""

    cause: str
    down: int  # how many of them have no ready replica
    workloads: tuple[Stuck, ...]


class Survey(Struct, frozen=True):
    """One cluster's part of the fleet."""

    cluster: str
    stuck: tuple[Stuck, ...] = ()
    unexamined: int = 0  # further troubled workloads
    unread: str | None = None  # why the cluster could not be read


class Fleet(Struct, frozen=True):
    causes: tuple[Trouble, ...]  # the worst first
    clear: tuple[str, ...]  # the clusters on which nothing is stuck
    unread: Mapping[str, str]  # cluster to reason
    unexamined: Mapping[str, int]
