"""A diagnosis before it is put into words."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from bot.model.objects import Event
from bot.model.raw import KeyPath
from bot.model.release import FileEdit, Location
from bot.model.report import Mark, State, ValuesLine
from bot.model.snapshot import NodeInfo

Layer = Literal[1, 2, 3]


class Phrase(Struct, frozen=True):
    """Names a block of templates/wording: `capacity.full` is the block `full` of capacity.j2."""

    key: str
    facts: Mapping[str, Any] = {}


def say(key: str, /, **facts: Any) -> Phrase:
    return Phrase(key, facts)


class Edit(Struct, frozen=True):
    """Sets a field of a workload, named as in `Rendered.keys`, or what lies at `below` within it.

    The field `name` replaces the name `old` wherever the pod refers to it.
    """

    field: str
    value: Any
    below: KeyPath = ()
    old: str = ""


class Finding(Struct, frozen=True):
    """One cause and what to do about it. With no `code` it blames nothing, and only advises.

    The phrase's block is the summary. Beside it, `NAME_do` is the step, `NAME_seen` the evidence, a line each,
    `NAME_then` what is left to do after a merge, and `NAME_ask` the question for the owner.
    """

    code: str
    phrase: Phrase
    layer: Layer = 2
    source: Location | None = None
    edits: tuple[Edit, ...] = ()
    fields: tuple[str, ...] = ()  # of the template: when the repo has changed one, a sync may settle this
    simulated: bool = True  # False when placing pods proves nothing about the edits
    shared: str = ""  # what all the workloads with this very cause have in common, such as a pool or a node
    escalates: bool = False
    options: tuple[str, ...] = ()  # the pools that the owner can choose from
    evidence: tuple[Phrase, ...] = ()


class Cause(Struct, frozen=True):
    finding: Finding
    workload: str | None
    pods: int = 0


class Step(Struct, frozen=True):
    layer: Layer
    findings: tuple[Finding, ...]
    changes: tuple[FileEdit, ...] = ()
    verified: bool = False
    rendered: bool = False
    proof: Phrase | None = None
    then: tuple[Phrase, ...] = ()
    held: bool = False  # to be taken only after the other steps


class Check(Struct, frozen=True):
    name: str
    mark: Mark
    evidence: Phrase
    style: str = ""


class WorkloadState(Struct, frozen=True):
    name: str
    namespace: str
    state: State
    ready: int
    desired: int
    since: float | None = None
    affected: int = 0


class PoolState(Struct, frozen=True):
    name: str
    intended: bool
    nodes: int
    fitting: int
    blockers: tuple[tuple[Phrase, int], ...]  # with the number of nodes
    pools: int = 1  # more when this row stands for all the remaining pools


class Diagnosis(Struct, frozen=True):
    state: State
    workloads: tuple[WorkloadState, ...] = ()
    causes: tuple[Cause, ...] = ()
    steps: tuple[Step, ...] = ()  # the most urgent first
    checks: tuple[Check, ...] = ()
    decisions: tuple[Phrase, ...] = ()  # the block is the check, `NAME_seen` what was seen, `NAME_do` the branch
    pools: tuple[PoolState, ...] = ()
    events: tuple[Event, ...] = ()
    nodes: tuple[tuple[NodeInfo, str], ...] = ()  # with the pool's name
    values: tuple[ValuesLine, ...] = ()
    notes: tuple[Phrase, ...] = ()
    remarks: tuple[Phrase, ...] = ()  # "nothing is Pending, but ..."
