"""The findings that cluster-autoscaler and Karpenter have in common."""

from collections.abc import Sequence

from bot.diagnosis.autoscaling import empty_pools
from bot.diagnosis.context import Context
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say

DEADLINE = 15 * 60  # both give up on a node after this long, by default


def in_progress(context: Context, pool: str, since: float | None, seen: str) -> Finding:
    age = context.age(since)
    if age > DEADLINE:
        return Finding(Cause.SCALE_UP_FAILED, say("autoscaling.overdue", pool=pool, age=age, seen=seen), shared=pool)
    phrase = say("autoscaling.in_progress", pool=pool, deadline=(since or context.snapshot.now) + DEADLINE, seen=seen)
    return Finding(Cause.SCALE_UP_IN_PROGRESS, phrase, shared=pool)


def failed(pool: str, seen: str) -> Finding:
    return Finding(Cause.SCALE_UP_FAILED, say("autoscaling.failed", pool=pool, seen=seen), shared=pool)


def not_triggered(pool: str, seen: str) -> Finding:
    startup = bool(empty_pools.BOOT_TAINT.search(seen))
    phrase = say("autoscaling.not_triggered", pool=pool, seen=seen, startup=startup, volume="volume" in seen.lower())
    return Finding(Cause.SCALE_UP_NOT_TRIGGERED, phrase, shared=pool)


def at_maximum(pool: str, maximum: int, more: int, *, groups: Sequence[str] = (), seen: str = "") -> Finding:
    phrase = say("autoscaling.at_max", pool=pool, groups=groups, maximum=maximum, more=more, seen=seen)
    return Finding(Cause.POOL_AT_MAX, phrase, shared=pool)
