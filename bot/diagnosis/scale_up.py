"""The findings that cluster-autoscaler and Karpenter have in common."""

from collections.abc import Sequence

from bot.diagnosis import empty_pools
from bot.diagnosis.case import Subject
from bot.model.diagnosis import Finding, say

DEADLINE = 15 * 60  # both give up on a node after this long, by default


def in_progress(subject: Subject, pool: str, since: float | None, seen: str) -> Finding:
    age = subject.case.age(since)
    if age > DEADLINE:
        return Finding("scale-up-failed", say("autoscaling.overdue", pool=pool, age=age, seen=seen), shared=pool)
    phrase = say("autoscaling.in_progress", pool=pool, deadline=(since or subject.snapshot.now) + DEADLINE, seen=seen)
    return Finding("scale-up-in-progress", phrase, shared=pool)


def failed(pool: str, seen: str) -> Finding:
    return Finding("scale-up-failed", say("autoscaling.failed", pool=pool, seen=seen), shared=pool)


def not_triggered(pool: str, seen: str) -> Finding:
    startup = bool(empty_pools.BOOT_TAINT.search(seen))
    phrase = say("autoscaling.not_triggered", pool=pool, seen=seen, startup=startup, volume="volume" in seen.lower())
    return Finding("scale-up-not-triggered", phrase, shared=pool)


def at_maximum(pool: str, maximum: int, more: int, *, groups: Sequence[str] = (), seen: str = "") -> Finding:
    phrase = say("autoscaling.at_max", pool=pool, groups=groups, maximum=maximum, more=more, seen=seen)
    return Finding("pool-at-max", phrase, shared=pool)
