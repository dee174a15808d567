"""A report's buttons. Each carries its own subject, so it still means the same after the thread has moved on."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import asdict, replace

from bot.model.question import Intent, Kind, Question
from bot.model.report import Report
from bot.report.blocks import Button

DIAGNOSED = ("pending", "pvc_pending", "wrong_node", "not_created", "not_ready", "healthy", "unknown")
_CARRIED = ("release", "cluster", "namespace", "pod", "claim", "typed_release", "cluster_only", "pool")
_MOST_VALUE = 1900  # Slack allows a button 2,000 characters


class Meant(msgspec.Struct, frozen=True):
    """A reading of a message. A click on a private notice does not say which thread it was in, so this does."""

    intent: Intent
    text: str
    thread: str
    subject: str = ""  # the encoded question that it followed on from


def encode(question: Question) -> str:
    fields = {key: value for key, value in asdict(question).items() if key in _CARRIED and value}
    short = {key: value[:253] if isinstance(value, str) else value for key, value in fields.items()}
    return msgspec.json.encode({"question": question.question, **short}).decode()


def decode(value: str) -> Question | None:
    try:
        return msgspec.json.decode(value, type=Question)
    except msgspec.DecodeError:
        return None


def for_report(question: Question, report: Report) -> list[Button]:
    if report.state not in DIAGNOSED:
        return [Button("pick", encode(pick), name) for name, pick in _picks(question, report).items()]
    step = report.next_step
    offered = {
        "again": True,
        "diff": bool(step and step.verified and step.changes),
        "watch": report.state != "healthy",
        "file": True,
        "page": True,
    }
    return [Button(action, encode(question)) for action, shown in offered.items() if shown]


def offer(question: Question) -> list[Button]:
    """For a message that names a release or a cluster, but asks nothing that the bot knows."""
    if not question.release and not question.cluster:
        return []
    kind: Kind = "pending" if question.release or question.release_candidates else "cluster"
    return [Button("diagnose", encode(replace(question, question=kind)))]


def readings(intents: Sequence[Intent], text: str, thread: str, earlier: Question | None) -> list[Button]:
    return [Button(f"mean_{intent}", _meant(intent, text, thread, earlier)) for intent in intents]


def choices_for(text: str, thread: str, question: Question, report: Report) -> list[Button]:
    """For a question about capacity that lacks a name: each button asks it again, with one."""
    picks = _picks(question, report)
    return [Button("mean_capacity", _meant("capacity", text, thread, pick), name) for name, pick in picks.items()]


def decode_meant(value: str) -> Meant | None:
    try:
        return msgspec.json.decode(value, type=Meant)
    except msgspec.DecodeError:
        return None


def _meant(intent: Intent, text: str, thread: str, earlier: Question | None) -> str:
    meant = Meant(intent, text[:_MOST_VALUE], thread, encode(earlier) if earlier else "")
    while len(value := msgspec.json.encode(meant).decode()) > _MOST_VALUE and meant.text:
        meant = replace(meant, text=meant.text[: len(meant.text) * 3 // 4])
    return value


def _picks(question: Question, report: Report) -> dict[str, Question]:
    if report.needs == "cluster":
        return {name: replace(question, cluster=name) for name in report.candidates}
    return {name: replace(question, release=name, typed_release=None, pod=None) for name in report.candidates}
