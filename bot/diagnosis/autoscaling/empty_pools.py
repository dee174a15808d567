"""Pools that have no nodes now. They exist all the same, so a selector that names one is no typo."""

import re

from msgspec import Struct

from bot.diagnosis.context import Context
from bot.inventory import autoscaler_status, names
from bot.inventory.labels import (
    COMPUTE_CLASS,
    KARPENTER_POOL,
    is_pool_key,
)
from bot.inventory.taints import toleration_for
from bot.model import selectors
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.fields import FieldEdit
from bot.model.objects import Pod, Resource
from bot.model.raw import items, mapping
from bot.model.selectors import Requirement, Taint
from bot.model.snapshot import Snapshot

NODE_REQUESTED = ("TriggeredScaleUp", "FailedScaleUp", "Nominated")  # event reasons: an autoscaler asked for a node
BOOT_TAINT = re.compile(r"agent-not-ready|uninitialized")
OVER_LIMITS = re.compile(r"exceed limits for (nodepool|provisioner)|limits have been exhausted")
_AUTOPILOT_CLASSES = ("Balanced", "Scale-Out", "Performance", "Accelerator", "autopilot", "autopilot-spot")


class EmptyPool(Struct, frozen=True):
    kind: str
    name: str
    taints: tuple[Taint, ...] = ()


def _wanted(pod: Pod) -> list[list[Requirement]]:
    terms = [list(term.expressions) for term in pod.spec.node_terms or ()] or [[]]
    return [[*pod.spec.node_selector, *term] for term in terms]


def karpenter_taints(pool: Resource) -> tuple[Taint, ...]:
    return selectors.taints(items(pool.spec, "template", "spec", "taints"))


def karpenter_conflict(pool: Resource, wanted: list[Requirement]) -> Requirement | None:
    """The first requirement that no node of this NodePool could meet. It must define each custom label itself."""
    labels = {**mapping(pool.spec, "template", "metadata", "labels"), KARPENTER_POOL: pool.name}
    rules = selectors.requirements(items(pool.spec, "template", "spec", "requirements"))
    for requirement in wanted:
        own = [rule for rule in rules if rule.key == requirement.key]
        if requirement.key in labels or (not own and is_pool_key(requirement.key)):
            possible = requirement.matches(labels)
        else:
            values = [*requirement.values, *(value for rule in own for value in rule.values), "*"]
            possible = any(all(r.matches({requirement.key: value}) for r in (requirement, *own)) for value in values)
        if not possible:
            return requirement
    return None


def karpenter_pools(snapshot: Snapshot, pod: Pod) -> list[Resource]:
    """The NodePools that could make a node for this pod's selector; those whose taints it tolerates first."""
    found = [p for p in snapshot.all("NodePool") if any(not karpenter_conflict(p, wanted) for wanted in _wanted(pod))]
    return sorted(found, key=lambda pool: bool(selectors.untolerated(karpenter_taints(pool), pod.spec.tolerations)))


def find(context: Context, pod: Pod) -> EmptyPool | None:
    snapshot = context.snapshot
    if pools := karpenter_pools(snapshot, pod):
        return EmptyPool("NodePool", pools[0].name, karpenter_taints(pools[0]))
    labels = context.pools.members.keys()
    absent = [
        (r.key, value)
        for wanted in _wanted(pod)
        for r in wanted
        if r.operator == "In" and is_pool_key(r.key)
        for value in r.values
        if not any((label.key, label.value) == (r.key, value) for label in labels)
    ]
    for key, value in absent:
        if key == COMPUTE_CLASS and (
            snapshot.get("ComputeClass", value)
            or (value in _AUTOPILOT_CLASSES and any(name.startswith("gk3-") for name in snapshot.nodes))
        ):
            return EmptyPool("ComputeClass", value)
        for group in autoscaler_status.groups(snapshot):
            if group.registered == 0 and names.holds(group.name, value):
                return EmptyPool("node group", group.name)
    events = snapshot.events_of(pod)
    # A boot-time taint in the autoscaler's refusal is on its picture of a new node, and hides the selector's verdict.
    hidden = any(e.reason == "NotTriggerScaleUp" and BOOT_TAINT.search(e.message) for e in events)
    hidden |= not snapshot.knows("NodePool") and any(OVER_LIMITS.search(e.message) for e in events)
    typo = any(names.meant(value, (label.value for label in labels)) for _, value in absent)
    if (hidden and not typo) or any(e.reason in NODE_REQUESTED for e in events):
        return EmptyPool("pool", absent[0][1] if absent else ", ".join(map(str, _wanted(pod)[0])))
    return None


def finding(context: Context, pod: Pod, pool: EmptyPool) -> Finding:
    facts = {"pool": pool.name, "kind": pool.kind, "workload": context.title}
    needed = selectors.untolerated(filter(context.pools.is_pool_taint, pool.taints), pod.spec.tolerations)
    if not needed:
        return Finding(Cause.NO_NODES, say("nodes.empty_pool", **facts), shared=pool.name)
    edit = FieldEdit(
        context.field("tolerations"), items(context.workload.spec, "tolerations") + [toleration_for(t) for t in needed]
    )
    phrase = say("taints.untolerated", taints=[str(t) for t in needed], stray="", dropped=[], **facts)
    return Finding(Cause.TAINT, phrase, edit.field, (edit,))
