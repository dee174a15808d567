"""Pods that run, but not where they belong."""

from collections.abc import Iterable

from msgspec.structs import replace

from bot.diagnosis.autoscaling import empty_pools
from bot.diagnosis.context import Context
from bot.diagnosis.findings import Findings, Note, Observation, Target
from bot.diagnosis.placement import inference, selector, spread
from bot.inventory.labels import (
    SHARED_TRAITS,
    Label,
    is_pool_key,
)
from bot.model import podspec, selectors
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.fields import FieldEdit
from bot.model.node_index import NodeSet, union
from bot.model.objects import Pod
from bot.model.raw import mapping
from bot.scheduler.plugins import node_affinity

MOST_REPLAYED = 10
Misplaced = tuple[list[Pod], list[Observation]]


def examine(context: Context) -> Misplaced:
    running = [pod for pod in context.workload.placed if pod.node in context.snapshot.nodes]
    if not running:
        return [], []
    found: list[Observation] = []
    for check in (_relabelled, _older_than_template, _by_the_scheduler, _unselected):
        misplaced, seen = check(context, running)
        found += seen
        if misplaced:
            break
    wanted = [str(requirement) for requirement in running[0].spec.node_requirements]
    facts = _facts(context, running)
    if not misplaced and wanted and context.question.question == "wrong_node":
        found.append(Note(say("notes.as_selected", wanted=wanted, **facts)))
    return misplaced, [*found, context.decided("running", pools=facts["actual"], misplaced=len(misplaced))]


def outside(context: Context, pods: Iterable[Pod], nodes: NodeSet) -> list[Pod]:
    return [pod for pod in pods if pod.node in context.snapshot.nodes and not context.index.has(nodes, pod.node)]


def _facts(context: Context, pods: list[Pod]) -> dict[str, object]:
    return {
        "workload": context.title,
        "pods": [pod.name for pod in pods],
        "nodes": list(dict.fromkeys(pod.node for pod in pods)),
        "actual": context.pools.title(context.index.of(pod.node for pod in pods)),
    }


def _relabelled(context: Context, running: list[Pod]) -> Misplaced:
    """A selector is applied only at scheduling, so a pod stays when its node's label changes."""
    nodes = context.snapshot.nodes
    misplaced = [pod for pod in running if node_affinity.unmet(pod.spec, nodes[pod.node].node)]
    if not misplaced:
        return [], []
    first, node = misplaced[0], nodes[misplaced[0].node].node
    requirement, matching = node_affinity.unmet(first.spec, node)[0], context.index.selected(first.spec)
    facts = {"wanted": str(requirement), "key": requirement.key, "now": node.labels.get(requirement.key)}
    phrase = say("wrong_node.relabelled", room=matching.bit_count(), **facts, **_facts(context, misplaced))
    return misplaced, [Target(matching), Finding(Cause.NODE_RELABELLED, phrase, shared=node.name)]


def _older_than_template(context: Context, running: list[Pod]) -> Misplaced:
    workload = context.workload
    nodes = context.index.selected(podspec.pod_spec(workload.spec))
    if workload.is_stand_in or not (misplaced := outside(context, running, nodes)):
        return [], []
    facts = {"paused": bool(workload.resource.spec.get("paused")), "strategy": workload.strategy.get("type", "")}
    return misplaced, [
        Target(nodes),
        Finding(Cause.STALE_REVISION, say("wrong_node.older", **facts, **_facts(context, misplaced))),
    ]


def _by_the_scheduler(context: Context, running: list[Pod]) -> Misplaced:
    replays = (([pod], spread.bug_misplaced(context, pod)) for pod in running[-MOST_REPLAYED:])
    return next((replay for replay in replays if replay[1]), ([], []))


def _unselected(context: Context, running: list[Pod]) -> Misplaced:
    spec = context.model.spec
    if selector.selects_a_pool(spec):
        return [], [Target(context.index.selected(spec))]
    aim = Findings.of(list(selector.ignored(context)) or _preferred(context, running) or _absent(context, running))
    if not aim.found:
        return [], []
    misplaced = outside(context, running, aim.target)
    return misplaced, list(aim) if misplaced else [Note(say("notes.on_pool_by_luck", workload=context.title))]


def _selecting(context: Context, label: Label) -> FieldEdit:
    return FieldEdit(
        context.field("nodeSelector"), mapping(context.workload.spec, "nodeSelector") | {label.key: label.value}
    )


def _preferred(context: Context, running: list[Pod]) -> list[Observation]:
    pod = context.model
    wishes = [
        r for term in pod.spec.preferred_terms for r in term.expressions if is_pool_key(r.key) and r.operator == "In"
    ]
    labels = list(
        dict.fromkeys(Label(r.key, v) for r in wishes for v in r.values if not SHARED_TRAITS.search(r.key + v))
    )
    if not labels:
        return []
    field, facts = (
        context.field("affinity", "nodeAffinity", podspec.PREFERRED),
        _facts(context, running) | {"labels": labels},
    )
    if chosen := inference.chosen_by_owner(context) or (labels[0] if len(labels) == 1 else None):
        edit = _selecting(context, chosen)
        nodes = selector.selected_after(context, edit)
        if nodes or empty_pools.find(
            context, replace(pod, spec=replace(pod.spec, node_selector=selectors.equalities(edit.value)))
        ):
            phrase = say("wrong_node.preference", pool=chosen, empty=not nodes, **facts)
            return [Target(nodes), Finding(Cause.PREFERENCE_ONLY, phrase, field, (edit,))]
    nodes = union(context.pools.members.get(label, 0) for label in labels)
    if not nodes and context.question.question != "wrong_node":
        return []
    phrase = say("wrong_node.preference", pool=None, empty=not nodes, **facts)
    return [
        Target(nodes),
        Finding(Cause.PREFERENCE_ONLY, phrase, field, refuses=True, options=tuple(label.name for label in labels)),
    ]


def _absent(context: Context, running: list[Pod]) -> list[Observation]:
    """Unless the user asked about placement, report a wrong pool only if the pods tolerate just one pool's taint."""
    spec, field = context.model.spec, context.field("nodeSelector")
    tolerated = inference.tolerated_pools(context, spec.tolerations)
    if context.workload.one_for_each_node and not all(other.one_for_each_node for other in context.workloads):
        return []  # the release's pool is for its other workloads
    if context.question.question != "wrong_node" and (len(tolerated) != 1 or _is_for_daemons(context, tolerated[0])):
        return []
    guess = inference.infer(context, spec)
    if guess.pool is None and not tolerated and any(not r.key.endswith("/os") for r in spec.node_requirements):
        return []  # the pods say where they belong in other terms, and are there
    members = context.pools.members.get(guess.pool, 0) if guess.pool else 0
    if members and not members & context.index.selected(spec):
        return []  # their own affinity rules that pool out
    phrase = say(
        "wrong_node.absent", pool=guess.pool, reasons=guess.reasons, options=guess.options, **_facts(context, running)
    )
    decision = context.decided("pool", pool=guess.pool, reasons=guess.reasons)
    if guess.pool is None:
        return [decision, Finding(Cause.SELECTOR_ABSENT, phrase, field, refuses=True, options=guess.options)]
    edit = _selecting(context, guess.pool)
    return [
        decision,
        Target(selector.selected_after(context, edit)),
        Finding(Cause.SELECTOR_ABSENT, phrase, field, (edit,)),
    ]


def _is_for_daemons(context: Context, pool: Label) -> bool:
    """A DaemonSet tolerates a pool to run there too, and a chart often gives all its workloads the same list."""
    specs = (podspec.pod_spec(workload.spec) for workload in context.workloads if workload.one_for_each_node)
    return context.workload.one_for_each_node or any(
        not selector.selects_a_pool(spec) and pool in inference.tolerated_pools(context, spec.tolerations)
        for spec in specs
    )
