"""The GKE ComputeClass that a pod selects, and what its status says."""

from bot.diagnosis.context import Context
from bot.inventory.labels import COMPUTE_CLASS
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.objects import Pod, Resource
from bot.model.raw import items
from bot.simulation import coming_nodes


def selected(context: Context, pod: Pod) -> Resource | None:
    rules = (rule for rule in coming_nodes.wanted(pod)[0] if rule.key == COMPUTE_CLASS and rule.operator == "In")
    return next((context.snapshot.get("ComputeClass", value) for rule in rules for value in rule.values), None)


def node_pools(compute_class: Resource) -> list[str]:
    lists = (rule.get("nodepools") for rule in items(compute_class.spec, "priorities"))
    return [str(name) for listed in lists if isinstance(listed, list) for name in listed]


def misconfigured(compute_class: Resource) -> Finding | None:
    faults = [
        str(condition.get("message") or condition.get("reason"))
        for condition in items(compute_class.status, "conditions")
        if str(condition.get("type")).endswith("Misconfigured")
        and condition.get("status") == "True"
        and condition.get("reason") != "NoRuleMatching"  # harmless
    ]
    if not faults or compute_class.is_true("Health"):
        return None
    phrase = say("autoscaling.misconfigured", pool=compute_class.name, seen=faults[0])
    return Finding(Cause.SCALE_UP_NOT_TRIGGERED, phrase, shared=compute_class.name)
