"""Scheduling fields that the API server refuses as invalid, whatever the cluster holds."""

from collections.abc import Iterator

from bot.model import podspec, templates
from bot.model.raw import Raw, items, mapping

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_TAKE_VALUES = {"In": True, "NotIn": True, "Gt": True, "Lt": True, "Exists": False, "DoesNotExist": False}


def invalid(spec: Raw) -> Iterator[str]:
    """What is encrypted, or still a template, is passed over."""
    nodes = mapping(spec, "affinity", "nodeAffinity")
    terms = items(nodes, podspec.REQUIRED, "nodeSelectorTerms")
    terms += [mapping(term, "preference") for term in items(nodes, podspec.PREFERRED)]
    checks = (
        ("tolerations", items(spec, "tolerations"), _of_a_toleration),
        ("nodeAffinity", [rule for term in terms for rule in items(term, "matchExpressions")], _of_a_rule),
        ("topologySpreadConstraints", items(spec, "topologySpreadConstraints"), _of_a_constraint),
    )
    for field, listed, faults_of in checks:
        for item in listed:
            yield from (f"{field}: {fault}" for fault in faults_of(item) if not templates.is_opaque(item))


def _of_a_toleration(toleration: Raw) -> Iterator[str]:
    operator, effect = toleration.get("operator") or "Equal", toleration.get("effect")
    if operator not in ("Equal", "Exists", "Gt", "Lt"):
        yield f'Unsupported value: "{operator}": supported values: "Equal", "Exists"'
    if operator == "Exists" and toleration.get("value"):
        yield f'Invalid value: "{toleration["value"]}": value must be empty when operator is Exists'
    if operator != "Exists" and not toleration.get("key"):
        yield f'Invalid value: "{operator}": operator must be Exists when key is empty'
    if effect and effect not in _EFFECTS:
        yield f'Unsupported value: "{effect}": supported values: {", ".join(_EFFECTS)}'
    if toleration.get("tolerationSeconds") is not None and effect != "NoExecute":
        yield f'Invalid value: "{effect or ""}": effect must be NoExecute when tolerationSeconds is set'


def _of_a_rule(rule: Raw) -> Iterator[str]:
    operator = str(rule.get("operator") or "")
    if operator not in _TAKE_VALUES:
        yield f'Invalid value: "{operator}": not a valid selector operator'
    elif _TAKE_VALUES[operator] != bool(rule.get("values")):
        yield f"values {'must' if _TAKE_VALUES[operator] else 'may not'} be specified when operator is {operator}"


def _of_a_constraint(constraint: Raw) -> Iterator[str]:
    action = constraint.get("whenUnsatisfiable") or ""
    if action not in ("DoNotSchedule", "ScheduleAnyway"):
        yield f'Unsupported value: "{action}": supported values: "DoNotSchedule", "ScheduleAnyway"'
    if not constraint.get("maxSkew"):
        yield "Invalid value: 0: maxSkew must be greater than zero"
