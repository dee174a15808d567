"""ValidatingAdmissionPolicies are not evaluated. One that may object to a change is a gap in its proof."""

import re
from collections.abc import Collection, Iterator

from bot.inventory.kinds.base import Workload
from bot.model import selectors
from bot.model.raw import Raw, items, mapping
from bot.model.snapshot import Snapshot

# The words by which a policy would mention each part of a template, where that is not the part's own name.
_WORDS = {"images": "image", "claims": "volumes", "references": "envFrom|env|volumes", "ports": "ports|hostPort"}


def _selects(match: Raw, workload: Workload, snapshot: Snapshot) -> bool:
    space = snapshot.get("Namespace", workload.namespace)
    by_namespace, by_object = (
        selectors.selector(match.get(key) or {}) for key in ("namespaceSelector", "objectSelector")
    )
    names = {"*", "*/*", "pods", "replicasets", f"{workload.kind.lower()}s"}
    rules = items(match, "resourceRules")
    return (
        (space is None or by_namespace.matches(space.labels))
        and (by_object.matches(workload.labels) or by_object.matches(workload.resource.labels))
        and (not rules or any(names.intersection(rule.get("resources") or ()) for rule in rules))
    )


def in_question(workload: Workload, changed: Collection[str], passed_at: float, snapshot: Snapshot) -> Iterator[str]:
    """The enforced policies that cover the workload and mention a changed part, or are newer than its last pod."""
    for binding in snapshot.all("ValidatingAdmissionPolicyBinding"):
        policy = snapshot.get("ValidatingAdmissionPolicy", binding.spec.get("policyName") or "")
        if policy is None or "Deny" not in (binding.spec.get("validationActions") or ()):
            continue
        matches = mapping(policy.spec, "matchConstraints"), mapping(binding.spec, "matchResources")
        rules = (rule for key in ("validations", "variables", "matchConditions") for rule in items(policy.spec, key))
        text = " ".join(str(rule.get("expression")) for rule in rules)
        mentioned = any(re.search(rf"\b(?:{_WORDS.get(part, part)})\b", text) for part in changed)
        untried = max(policy.created, binding.created) > passed_at
        if (mentioned or untried) and all(_selects(match, workload, snapshot) for match in matches):
            yield policy.name
