"""Kubernetes' terms in plain words, and how one bears on a report."""

import re

from bot.model.report import Detail, Report
from bot.report.wording import Worded, Wording

# A block of wording/terms.j2, the words that ask for it, and the cause codes that it lies behind.
_TERMS = (
    ("taint", r"taint|tolerat|noschedule|noexecute", r"taint"),
    ("anti_affinity", r"anti[- ]?affinity", r"anti-affinity"),
    ("pod_affinity", r"pod ?affinity", r"^pod-affinity"),
    ("selector", r"selector|affinity", r"selector|preference|relabelled"),
    ("spread", r"spread|skew|topology", r"spread"),
    ("first_consumer", r"first ?consumer|claim waits?", r"^$"),
    ("storage_class", r"storage ?class|provisioner", r"storage-class|provision"),
    ("claim", r"\bpvc?s?\b|claim|volume", r"volume|pvc|storage"),
    ("quota", r"quota", r"^quota"),
    ("requests", r"request|\blimits?\b|\d+m\b|insufficient|allocatable", r"insufficient|too-large|unit"),
    ("cordon", r"cordon|drain", r"cordon"),
    ("budget", r"\bpdb|budget", r"^$"),
    ("preemption", r"preempt|priority", r"preempt"),
    ("compute_class", r"compute[- ]?class", r"^$"),
    ("autoscaler", r"autoscal|karpenter|scale[- ]up", r"scale-up|at-max"),
    ("kueue", r"kueue|queue", r"queue|admission-check"),
    ("host_port", r"host ?port", r"host-port"),
    ("rollout", r"rollout|deadlock|surge", r"rollout"),
    ("gate", r"\bgate", r"gate"),
    ("daemon_set", r"daemon ?set", r"^$"),
    ("stateful_set", r"stateful ?set", r"^$"),
    ("layer", r"\blayer", r"^$"),
    ("simulation", r"simulat|verified", r"^$"),
    ("marks", r"\b(?:yellow|red|green|icon|sign|emoji)\b", r"^$"),
    ("pool", r"pool", r"no-nodes"),
    ("pending", r"pending|unschedul|scheduler", r"^$"),
)


def asked_about(text: str) -> tuple[str, ...]:
    found: list[str] = []
    said = text.lower()
    for term, words, _ in _TERMS:
        said, count = re.subn(words, "", said)  # "anti-affinity" does not also ask about "affinity"
        found += [term] * bool(count)
    return tuple(found[:2])


def explained(words: Wording, terms: tuple[str, ...], report: Report | None) -> Detail:
    """With no term, the one behind the report's first cause."""
    code = report.causes[0].code if report and report.causes else "-"
    behind = [term for term, _, codes in _TERMS if re.search(codes, code)][:1]
    lines = [words(f"terms.{term}") for term in terms or behind]
    if report:
        lines.append(words("terms.here", why=Worded(report.headline.why or report.headline.what)))
    if report and report.next_step and report.next_step.proof and set(terms) <= {"simulation"}:
        lines.append(report.next_step.proof)
    return Detail(tuple(lines))
