"""From a pod's selector and node affinity to the nodes that it is meant for, and what is wrong with them."""

import copy
import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.diagnosis import empty_pools, ignored, inference, names
from bot.diagnosis.case import Subject
from bot.diagnosis.pools import CONVENTIONAL_KEYS, Label, is_pool_key
from bot.diagnosis.workloads import pinned_node
from bot.model import podspec, selectors
from bot.model.diagnosis import Edit, Finding, say
from bot.model.objects import HOSTNAME, Pod
from bot.model.podspec import PodSpec
from bot.model.raw import KeyPath, Raw, dotted, items, mapping, walk
from bot.model.release import Location
from bot.model.selectors import Requirement
from bot.scheduler import node_affinity

FIELDS = ("nodeSelector", "affinity")


class Aim(Struct, frozen=True):
    nodes: list[str]  # empty when there is no pool, or it has no nodes now
    findings: list[Finding] = []
    label: Label | None = None  # when the pool was inferred
    chosen: bool = True  # False when the pod selects no pool, so that a fenced one is not its own


def selected(subject: Subject, spec: PodSpec) -> list[str]:
    return [name for name, info in subject.snapshot.nodes.items() if not node_affinity.unmet(spec, info.node)]


def admitting(subject: Subject, spec: PodSpec, nodes: list[str]) -> list[str]:
    return [name for name in nodes if subject.pools.admits(subject.snapshot.nodes[name].node, spec.tolerations)]


def requirements(spec: PodSpec) -> list[Requirement]:
    return [*spec.node_selector, *(r for term in spec.node_terms or () for r in term.expressions)]


def selects_a_pool(spec: PodSpec) -> bool:
    return any(is_pool_key(r.key) and r.operator in ("In", "Exists") for r in requirements(spec))


def aim(subject: Subject, pod: Pod) -> Aim:
    if own := pinned_node(pod):
        return Aim([own] if own in subject.snapshot.nodes else [])
    if not subject.snapshot.nodes and not empty_pools.find(subject, pod):
        return Aim([], [Finding("no-nodes", say("nodes.none_at_all"), escalates=True, shared="cluster")])
    if not selects_a_pool(pod.spec) and (misplaced := ignored_selector(subject)):
        return misplaced
    nodes = selected(subject, pod.spec)
    subject.decide("selector", selector=[str(r) for r in requirements(pod.spec)], matching=len(nodes))
    if not nodes:
        return _matches_nothing(subject, pod)
    names_nodes = any(r.key == HOSTNAME and r.operator == "In" for r in requirements(pod.spec))
    return Aim(admitting(subject, pod.spec, nodes) or nodes, chosen=selects_a_pool(pod.spec) or names_nodes)


def ignored_selector(subject: Subject) -> Aim | None:
    stray = ignored.stray(subject, "nodeSelector") if subject.workload.kind != "Pod" else None
    if stray is None:
        return None
    path, labels = stray
    wanted = mapping(subject.template.spec, "nodeSelector") | {k: v for k, v in labels.items() if v is not None}
    nodes = selected(subject, PodSpec(node_selector=selectors.equalities(wanted)))
    works = subject.keys.path("nodeSelector") if subject.keys.learnt else None
    facts = {"key": dotted(path), "works": dotted(works or ()), "labels": labels, "workload": subject.title}
    source = subject.keys.at(path)
    if works and not nodes and subject.case.live:
        edited = subject.template.edited([Edit("nodeSelector", wanted)])
        pod = Pod("", subject.namespace, {}, podspec.pod_spec(edited.spec))
        dead = next((r for r in pod.spec.node_selector if r.key in labels and is_pool_key(r.key)), None)
        guess = inference.infer(subject, pod.spec.tolerations, dead)
        if dead and guess.pool and not empty_pools.find(subject, pod):
            wanted = {k: v for k, v in wanted.items() if k != dead.key} | {guess.pool.key: guess.pool.value}
            nodes = selected(subject, PodSpec(node_selector=selectors.equalities(wanted)))
            facts["labels"] = {guess.pool.key: guess.pool.value}
    if works:
        edits = (Edit("nodeSelector", wanted),)
        return Aim(nodes, [Finding("selector-ignored", say("selector.ignored", **facts), 1, source, edits)])
    variant = "selector.never_read" if subject.keys.learnt else "selector.not_in_pods"
    return Aim(nodes, [Finding("selector-ignored", say(variant, **facts), 2, source)])


def source_of(subject: Subject, requirement: Requirement) -> Location | None:
    keys = subject.keys
    if requirement.key in mapping(subject.template.spec, "nodeSelector"):
        path = keys.path("nodeSelector")
        return (path and keys.at((*path, requirement.key))) or _written_elsewhere(subject, requirement)
    for path, value in walk(keys.own("affinity")):
        if podspec.REQUIRED in path and isinstance(value, dict) and value.get("key") == requirement.key:
            return keys.source("affinity", *path, "values", 0)
    return _written_elsewhere(subject, requirement) or keys.source("affinity")


def _written_elsewhere(subject: Subject, requirement: Requirement) -> Location | None:
    """In a global selector that is merged in, a selector given as text, or a preset that becomes an affinity."""

    def states_it(path: KeyPath, value: object) -> bool:
        words = {str(value), *re.findall(r"[\w./-]+", str(value))}
        return bool(re.search("selector|affinity", dotted(path), re.I)) and not words.isdisjoint(requirement.values)

    return subject.keys.at(subject.keys.holding(states_it))


def rewritten(subject: Subject, old: Requirement, new: Label | None) -> Edit | None:
    """The edit that puts `new` in the place of `old`. None when `old` is not in the template."""
    selector = mapping(subject.template.spec, "nodeSelector")
    if old.key in selector:
        kept = {key: value for key, value in selector.items() if key != old.key}
        return Edit("nodeSelector", kept | ({new.key: new.value} if new else {}))
    affinity: Raw = copy.deepcopy(mapping(subject.template.spec, "affinity"))
    terms = items(affinity, "nodeAffinity", podspec.REQUIRED, "nodeSelectorTerms")
    found = [r for term in terms for r in items(term, "matchExpressions") if selectors.requirements([r]) == (old,)]
    for requirement in found if new else ():
        requirement |= {"key": new and new.key, "operator": "In", "values": [new and new.value]}
    return Edit("affinity", affinity) if found and new else None


def _matches_nothing(subject: Subject, pod: Pod) -> Aim:
    if empty := empty_pools.find(subject, pod):
        subject.decide("empty_pool", pool=empty.name, kind=empty.kind)
        return Aim([], empty_pools.findings(subject, pod, empty))
    if inherited := _inherited(subject, pod):
        return inherited
    nodes = [info.node for info in subject.snapshot.nodes.values()]
    unmet = (node_affinity.unmet(pod.spec, node) for node in nodes)
    closest = min(unmet, key=lambda found: (len(found), any(r.key == subject.pools.style for r in found)))
    dead = [r for r in closest if not any(r.matches(node.labels) for node in nodes)]
    pool_like = [r for r in dead if is_pool_key(r.key) and r.operator == "In"]
    others = [r for r in requirements(pod.spec) if is_pool_key(r.key) and r.operator == "In" and r not in dead]
    if len(pool_like) == 1 and (not others or pool_like[0].key in subject.pools.node_keys):
        return _dead_pool(subject, pod, pool_like[0])
    if len(pool_like) == 1 and (left_over := _left_over(subject, pool_like[0])):
        return left_over
    guilty = (dead or closest)[0]
    if guilty.key not in str(subject.template.spec):
        return Aim([], [Finding("node-selector", say("selector.injected", label=str(guilty)), shared=str(guilty))])
    present = sorted({node.labels[guilty.key] for node in nodes if guilty.key in node.labels})
    respelt = [
        Label(guilty.key, value) for value in present if (value.lower(),) == tuple(map(str.lower, guilty.values))
    ]
    if dead and guilty.operator == "In" and respelt and (edit := rewritten(subject, guilty, respelt[0])):
        return _repointed(subject, "node-selector", guilty, edit, inference.Inference(respelt[0], ("typo",)))
    facts = {"dead": [str(r) for r in dead], "wanted": [str(r) for r in requirements(pod.spec)], "guilty": str(guilty)}
    phrase = say("selector.unmet", key=guilty.key, present=present, workload=subject.title, **facts)
    return Aim([], [Finding("node-selector", phrase, 3, source_of(subject, guilty), fields=FIELDS)])


def _inherited(subject: Subject, pod: Pod) -> Aim | None:
    """Helm merges the chart's default selector into the override, and no node has the labels of both."""
    own, path = subject.keys.own("nodeSelector"), subject.keys.path("nodeSelector")
    selector = mapping(subject.template.spec, "nodeSelector")
    if not (isinstance(own, dict) and own and path):
        return None
    default = subject.keys.default(path) if subject.drawn else selector
    extra = [key for key in selector if key not in own and isinstance(default, dict) and key in default]
    fencing = [key for key in extra if is_pool_key(key)]
    for dropped in [*([key] for key in fencing if len(fencing) > 1), fencing]:
        kept = {key: value for key, value in selector.items() if key not in dropped}
        spec = replace(pod.spec, node_selector=selectors.equalities(kept))
        if not dropped or not selects_a_pool(spec):
            continue
        phrase = say("selector.chart_default", keys=dropped, path=dotted(path), rendered=bool(subject.drawn))
        source = subject.keys.at((*path, dropped[0])) or subject.keys.at(path)
        edit = Edit("nodeSelector", kept)
        merged = Finding("node-selector", phrase, 1, source, (edit,), FIELDS, bool(subject.drawn))
        if nodes := selected(subject, spec):
            return Aim(nodes, [merged])
        if dropped is fencing and subject.drawn:  # what is left has a fault of its own
            template, subject.template = subject.template, subject.template.edited([edit])
            rest = _matches_nothing(subject, replace(pod, spec=spec))
            subject.template = template
            covered = any(edit.field == "nodeSelector" for finding in rest.findings for edit in finding.edits)
            return replace(rest, findings=[*rest.findings, replace(merged, edits=()) if covered else merged])
    return None


def _left_over(subject: Subject, dead: Requirement) -> Aim | None:
    """Another cluster's key beside this cluster's own: the pod keeps its pool when that one goes."""
    label = Label(dead.key, dead.values[0])
    edit = rewritten(subject, dead, None) if dead.key in CONVENTIONAL_KEYS else None
    nodes = selected(subject, podspec.pod_spec(subject.template.edited([edit]).spec)) if edit else []
    if edit is None or not nodes:
        return None
    phrase = say("selector.left_over", **pool_facts(subject, "selector-key-style", label))
    return Aim(nodes, [Finding("selector-key-style", phrase, 1, source_of(subject, dead), (edit,), FIELDS)])


def _dead_pool(subject: Subject, pod: Pod, dead: Requirement) -> Aim:
    pools, label = subject.pools, Label(dead.key, dead.values[0] if dead.values else "")
    guess = inference.infer(subject, pod.spec.tolerations, dead)
    origins = inference.copied_from(subject, label)
    foreign = dead.key not in pools.node_keys and pools.style is not None
    familiar = guess.pool or origins or dead.key in CONVENTIONAL_KEYS or names.meant(dead.key, pools.keys)
    code = "selector-key-style" if foreign and familiar else "node-selector"
    subject.decide(
        "style", key=dead.key, style=pools.style, foreign=foreign, siblings=pools.sibling_keys[pools.style or ""]
    )
    subject.decide("pool", pool=guess.pool, reasons=guess.reasons)
    edit = rewritten(subject, dead, guess.pool) if guess.pool else None
    if edit:
        return _repointed(subject, code, dead, edit, guess)
    source, users = source_of(subject, dead), [sibling.name for sibling in pools.users.get(label, ())]
    if dead.key not in str(subject.template.spec):
        return Aim([], [Finding(code, say("selector.injected", label=label), 2, shared=str(label))])
    phrase = say("selector.unknown_pool", options=guess.options, users=users, **pool_facts(subject, code, label))
    return Aim([], [Finding(code, phrase, 3, source, fields=FIELDS, options=guess.options, shared=str(label))])


def pool_facts(subject: Subject, code: str, label: Label) -> dict[str, Any]:
    pools = subject.pools
    return {
        "label": label,
        "cluster": subject.case.cluster,
        "release": subject.case.name or subject.title,
        "foreign": code == "selector-key-style",
        "style": pools.style,
        "agreeing": pools.sibling_keys[pools.style or ""],
        "siblings": pools.selecting_siblings,
        "origins": inference.copied_from(subject, label),
        "named": subject.case.question.pool,
    }


def _repointed(subject: Subject, code: str, dead: Requirement, edit: Edit, guess: inference.Inference) -> Aim:
    facts = pool_facts(subject, code, Label(dead.key, dead.values[0]))
    phrase = say("selector.wrong_pool", pool=guess.pool, reasons=guess.reasons, **facts)
    nodes = selected(subject, podspec.pod_spec(subject.template.edited([edit]).spec))
    return Aim(nodes, [Finding(code, phrase, 1, source_of(subject, dead), (edit,), FIELDS)], guess.pool)
