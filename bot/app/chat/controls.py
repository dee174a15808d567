"""A report's buttons. Each carries its own subject, so it still means the same after the thread has moved on."""

import msgspec
from msgspec.structs import asdict, replace

from bot.model.question import Kind, Question
from bot.model.report import Report
from bot.report.blocks import Button

DIAGNOSED = ("pending", "pvc_pending", "wrong_node", "not_created", "not_ready", "healthy", "unknown")
_CARRIED = ("release", "cluster", "namespace", "pod", "claim", "typed_release", "cluster_only", "pool")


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
        return _choices(question, report)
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


def _choices(question: Question, report: Report) -> list[Button]:
    if report.needs == "cluster":
        picks = {name: replace(question, cluster=name) for name in report.candidates}
    else:
        picks = {name: replace(question, release=name, typed_release=None, pod=None) for name in report.candidates}
    return [Button("pick", encode(pick), name) for name, pick in picks.items()]
