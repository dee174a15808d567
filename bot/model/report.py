"""A diagnosis in words: what `--format json` prints, and all that the layout templates see.

A sentence here is redacted, unescaped text on one line. Backticks mark code, and whatever came from a user, a
repo or a cluster is between them. Names, messages and `Detail.code` are raw: a layout must escape them.
"""

from typing import Any, Literal

from msgspec import Struct

from bot.model.release import Commit, Location, RepoState

State = Literal[
    "pending", "pvc_pending", "wrong_node", "not_created", "not_ready", "healthy", "unknown", "not_found", "needs_input"
]
Mark = Literal["pass", "warn", "fail", "unset", "unknown"]
Level = Literal["down", "degraded", "rollout_stuck", "none"]


class CommandRow(Struct, frozen=True):
    run: str  # raw, and quoted for a POSIX shell
    mutates: bool
    why: str


class Headline(Struct, frozen=True):
    """The lines that fit on one screen of a phone. All but the first may be empty."""

    what: str
    why: str = ""
    do: str = ""
    impact: str = ""  # beyond the release itself
    changed: str = ""
    fix: str = ""  # `do`, without its word on the simulation
    proof: str = ""
    command: CommandRow | None = None


class ImpactRow(Struct, frozen=True):
    level: Level
    summary: str


class ChangedRow(Struct, frozen=True):
    at: str
    summary: str
    commit: Commit | None  # None for a change in the cluster
    revert_works: bool | None
    url: str | None = None
    pull_request: int | None = None
    pull_request_url: str | None = None


class WorkloadRow(Struct, frozen=True):
    name: str
    state: State
    ready: int
    desired: int
    since: str | None
    namespace: str = ""


class CauseRow(Struct, frozen=True):
    code: str
    workload: str | None
    summary: str
    source: Location | None
    evidence: tuple[str, ...] = ()
    pods: int = 0
    field: str | None = None  # of the workload or of its claim
    shared: str = ""  # what every workload with this very cause has in common, such as a pool


class EditRow(Struct, frozen=True):
    object: str
    namespace: str
    field: str
    value: Any


class ChangeRow(Struct, frozen=True):
    file: str
    key: str
    value: Any


class Reference(Struct, frozen=True):
    title: str
    path: str | None = None  # in the GitOps repo
    url: str | None = None


class StepRow(Struct, frozen=True):
    layer: Literal[1, 2, 3]
    summary: str
    verified: bool
    then: tuple[str, ...]
    changes: tuple[ChangeRow, ...]
    rendered: bool = False  # whether the chart was rendered for the check
    proof: str = ""  # what the simulation showed, or why there was none
    procedure: Reference | None = None
    support_request: str = ""  # several raw lines, ready to send to the provider
    edits: tuple[EditRow, ...] = ()  # the same fix, as fields of the live objects
    commands: tuple[CommandRow, ...] = ()


class EscalationRow(Struct, frozen=True):
    """Present when the owner is to be pinged without being asked for."""

    key: str  # equal for every question about one incident
    question: str
    pools: tuple[str, ...] = ()  # the possible answers, when the question is "which pool?"


class CheckRow(Struct, frozen=True):
    name: str
    mark: Mark
    title: str
    evidence: str


class DecisionRow(Struct, frozen=True):
    check: str
    observed: str
    branch: str


class EventRow(Struct, frozen=True):
    at: str
    age: str
    object: str
    reason: str
    message: str


class NodeRow(Struct, frozen=True):
    name: str
    status: str
    pool: str
    zone: str
    version: str
    free: str


class PoolRow(Struct, frozen=True):
    name: str
    intended: bool
    nodes: int
    fitting: int
    blockers: tuple[str, ...]


class ValuesLine(Struct, frozen=True):
    key: str
    value: str
    file: str
    line: int | None


class Report(Struct, frozen=True, kw_only=True):
    release: str | None
    cluster: str | None
    namespace: str | None
    state: State
    headline: Headline
    workloads: tuple[WorkloadRow, ...] = ()
    impact: ImpactRow | None = None
    changed: tuple[ChangedRow, ...] = ()
    looked_back: str = ""  # how far `changed` reaches
    causes: tuple[CauseRow, ...] = ()
    next_step: StepRow | None = None
    other_steps: tuple[StepRow, ...] = ()
    escalation: EscalationRow | None = None
    needs: Literal["release", "cluster"] | None = None  # what `candidates` are candidates for
    candidates: tuple[str, ...] = ()  # for needs_input, the choices; for not_found, the nearest names
    live_match: str | None = None  # for not_found: a live workload of that name, for a cluster-only diagnosis
    readings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what could not be read, and other limits of this answer
    values_file: Location | None = None
    scheduling_values: tuple[ValuesLine, ...] = ()
    checks: tuple[CheckRow, ...] = ()
    unreachable: str | None = None  # why the cluster could not be read
    events: tuple[EventRow, ...] = ()  # at most 5
    nodes: tuple[NodeRow, ...] = ()  # at most 5
    node_count: int = 0
    pools: tuple[PoolRow, ...] = ()  # at most 8, the intended first; the last may stand for several
    decisions: tuple[DecisionRow, ...] = ()
    references: tuple[Reference, ...] = ()
    repo: RepoState | None = None
    read_at: str | None = None


class Detail(Struct, frozen=True):
    """The answer to an Inquiry: sentences, then fixed-width text. With a `filename`, that text is a file."""

    lines: tuple[str, ...]
    code: str = ""
    filename: str | None = None
