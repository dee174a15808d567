"""What cluster-autoscaler says of a pool: in its status ConfigMap, or else in the pods' events."""

import re
from collections.abc import Sequence

from bot.diagnosis.autoscaling import empty_pools, scale_up
from bot.diagnosis.context import Context
from bot.inventory import autoscaler_status, names
from bot.inventory.autoscaler_status import Group
from bot.inventory.labels import (
    PROVIDER_KEYS,
)
from bot.model.diagnosis import Finding
from bot.model.objects import Event, Pod

REASONS = ("TriggeredScaleUp", "FailedScaleUp", "NotTriggerScaleUp")
_AT_MAXIMUM = re.compile(r"max (node group size|limit|cluster [\w, ]+ limit) reached")


def groups_of(context: Context, pod: Pod, nodes: Sequence[str]) -> list[Group]:
    snapshot, groups = context.snapshot, autoscaler_status.groups(context.snapshot)
    if not nodes:
        empty = empty_pools.find(context, pod)
        return [group for group in groups if empty and names.holds(group.name, empty.name)]
    labels = context.pools.members.keys()
    keys = {label.key for label in labels if label.key in PROVIDER_KEYS} or {context.pools.style or ""}
    every = {label.value for label in labels if label.key in keys}
    own = {snapshot.nodes[name].node.labels.get(key) for name in nodes for key in keys}
    stems = {name.rpartition("-")[0] for name in nodes}  # GKE names a node after its instance group

    def is_own(group: Group) -> bool:
        longest = max((value for value in every if names.holds(group.name, value)), key=len, default=None)
        return group.name.removesuffix("-grp") in stems or (longest is not None and longest in own)

    return list(filter(is_own, groups))


def finding(context: Context, pod: Pod, nodes: Sequence[str], events: list[Event], more: int) -> Finding | None:
    events = [event for event in events if event.reason in REASONS]
    latest = events[0] if events else None
    asked = next((event for event in events if event.reason == "TriggeredScaleUp"), None)
    failure = next((event for event in events if event.reason == "FailedScaleUp"), None)
    groups = groups_of(context, pod, nodes) or [
        group for group in autoscaler_status.groups(context.snapshot) if asked and f"{group.name} " in asked.message
    ]
    empty = None if nodes else empty_pools.find(context, pod)
    pool = context.pools.title(context.index.of(nodes)) or (empty.name if empty else "")
    tries = sum(e.count for e in events if asked and (e.reason, e.name) == (asked.reason, asked.name))
    waited = min((own.created for own in context.unscheduled), default=context.snapshot.now)
    if asked and latest is asked and tries > 1 and context.age(waited) > 2 * scale_up.DEADLINE:
        # Each new try would otherwise renew the deadline.
        return scale_up.in_progress(context, pool, waited, asked.message)
    if failure and asked and latest is failure and failure.at > asked.at:
        return scale_up.failed(pool, failure.message)
    for group in groups:
        if group.scale_up == "InProgress":
            seen = asked.message if asked else f"{group.name}: {group.registered} of {group.target} nodes registered"
            return scale_up.in_progress(context, pool, asked.at if asked else group.since, seen)
    for group in groups:
        if group.scale_up in ("Backoff", "Unhealthy"):
            return scale_up.failed(
                pool, group.error or (failure.message if failure else f"{group.name}: {group.scale_up}")
            )
    if groups and all(group.target >= group.maximum for group in groups):
        return scale_up.at_maximum(pool, sum(g.maximum for g in groups), more, groups=[g.name for g in groups])
    if latest is None:
        return None
    if latest.reason == "TriggeredScaleUp":
        # An idle group shows that an old request was met, and that its node has filled since.
        settled = groups and context.age(latest.at) > scale_up.DEADLINE
        return None if settled else scale_up.in_progress(context, pool, latest.at, latest.message)
    if latest.reason == "FailedScaleUp" or "backoff" in latest.message:
        if failure or not groups:
            return scale_up.failed(pool, (failure or latest).message)
    # The event counts every node group, so with the pool's own below its maximum it speaks of others.
    elif (limit := _AT_MAXIMUM.search(latest.message)) and (not groups or "cluster" in limit[0]):
        return scale_up.at_maximum(pool, len(nodes), more, seen=latest.message)
    return scale_up.not_triggered(pool, latest.message)
