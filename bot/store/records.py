"""What the rows' `data` holds. Rows outlive releases: give a new field a default, and never change an old one."""

from typing import Any, Literal

from msgspec import Struct, field, json, to_builtins

from bot import redact
from bot.model.question import Question

Severity = Literal["critical", "error", "warning", "info"]
Workloads = tuple[tuple[str, str], ...]  # each a namespace and Kind/name


def encoded(record: Struct) -> str:
    """The only way from a record to a row."""
    return json.encode(redact.strings(to_builtins(record))).decode()


class Incoming(Struct, frozen=True, omit_defaults=True):
    """A message, a slash command or shortcut, a click, or the opening of the Home tab."""

    id: str
    kind: Literal["message", "command", "click", "home"]
    channel: str
    user: str
    thread: str = ""  # where the answer goes; a command has none yet
    text: str = ""
    in_thread: bool = False
    addressed: bool = True
    direct: bool = False
    shared: bool = False  # with another organisation
    foreign: bool = False  # the user is from one
    action: str = ""
    value: str = ""
    attached: str = ""  # the text of an alert, or of the message that was forwarded or chosen
    app: bool = False  # another app wrote it, and `user` is that app's bot ID
    edited: bool = False
    in_grid: bool = False  # a `foreign` user may be of another workspace of our own organisation

    @property
    def is_alert(self) -> bool:
        return self.app and not self.addressed


class Summary(Struct, frozen=True):
    """Enough of a report to say later what has changed."""

    state: str
    causes: tuple[str, ...] = ()
    ready: dict[str, tuple[int, int]] = {}  # by workload: ready and desired
    commit: str | None = None
    troubled: Workloads = ()


class Posted(Struct, frozen=True):
    ts: str
    text: str
    blocks: list[dict[str, Any]]


class Thread(Struct, frozen=True):
    question: Question
    summary: Summary | None = None
    first_report: Posted | None = None  # on this subject


class Scope(Struct, frozen=True):
    """What can change the answer to a question."""

    workloads: Workloads = ()  # none, for a question about the whole cluster
    release: str | None = None  # in the repo


class Progress(Struct, frozen=True):
    """What has been seen so far of a recovery."""

    troubled: Workloads = ()  # these must be seen ready
    scope: Scope | None = None
    ready_since: float | None = None
    seen_at: float = 0
    severity: Severity | None = None  # of the trouble, when it was last seen


class Watch(Struct, frozen=True):
    key: str
    channel: str
    thread: str
    user: str
    question: Question
    expires_at: float
    seen: tuple[tuple[str, ...], ...] = ()  # the sets of causes that have been reported
    first_report: Posted | None = None
    progress: Progress = field(default_factory=Progress)
    shown: tuple[tuple[str, ...], dict[str, tuple[int, int]]] | None = None  # that report's causes and ready replicas


class Incident(Struct, frozen=True):
    """What an escalation says, and how far down the list of owners it is."""

    question: Question
    channel: str
    thread: str
    asker: str
    owners: tuple[str, ...]  # the first `step` of them have been pinged
    state: str  # of the report
    what: str
    why: str = ""
    evidence: tuple[str, ...] = ()
    ask: str = ""
    pools: tuple[str, ...] = ()
    step: int = 0
    step_at: float = 0
    paged: bool = False  # PagerDuty may have an open alert
    announced: str = ""  # the last state that the threads were told of
    troubled: Workloads = ()
    severity: Severity = "critical"
    opened_by: str = ""  # the question, whose answer goes before the first ping
    invited: tuple[str, ...] = ()  # whom a person named. They count as owners of this incident
    handovers: int = 0  # how many have been carried out


EscalationState = Literal[
    "paging", "acknowledged", "unanswered", "answered", "resolved", "recovered", "expired", "abandoned"
]
OPEN: tuple[EscalationState, ...] = ("paging", "acknowledged", "unanswered")


class Escalation(Struct, frozen=True):
    id: str
    state: EscalationState
    incident: Incident
    created_at: float
    actor: str | None = None
    pool: str | None = None
    key: str = ""  # of the incident
    snoozed_until: float = 0
    handovers: int = 0
    handed_to: tuple[str, ...] = ()


class Link(Struct, frozen=True):
    """A thread that hears of an escalation."""

    channel: str
    thread: str
    asker: str | None = None


class Delivery(Struct, frozen=True, omit_defaults=True):
    """One thing to say, by one way. The way `owner` finds who needs a direct message, and splits into those."""

    id: str
    escalation: str
    subject: str  # shared by all the ways of saying one thing
    way: Literal["thread", "owner", "direct", "pagerduty"]
    says: str  # a macro of slack/messages.j2, or PagerDuty's event_action
    link: Link | None = None
    owner: str = ""
    person: str = ""  # who gets the direct message
    everyone: bool = False  # the thread could not be reached, so being in its channel is no help
    actor: str | None = None
    cause: str = ""
    until: float = 0  # the end of a snooze
    to: tuple[str, ...] = ()  # whom it was handed to

    @property
    def route(self) -> str:
        return f"{self.link.channel}:{self.link.thread}" if self.link else f"{self.way}:{self.person or self.owner}"


ENDINGS = ("healthy", "recovered", "resolved", "alert_cleared")


class Moment(Struct, frozen=True, omit_defaults=True):
    """One line of a timeline. Its `kind` is a branch of the macro `moment` in slack/messages.j2."""

    at: float
    channel: str
    thread: str
    kind: str
    cluster: str | None = None
    subject: str | None = None  # the release or workload
    cause: str | None = None
    actor: str | None = None
    text: str = ""
    fix: str = ""  # that the report proposed
    to: tuple[str, ...] = ()
    until: float = 0
