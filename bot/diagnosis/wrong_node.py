"""Pods that run, but not where they belong."""

from msgspec import Struct

from bot.diagnosis import empty_pools, inference, intent, placement, replicas, spread, taints
from bot.diagnosis.blueprint import blueprint
from bot.diagnosis.case import Subject
from bot.diagnosis.intent import Aim
from bot.diagnosis.pools import SHARED_TRAITS, Label, is_pool_key
from bot.model import podspec
from bot.model.diagnosis import Edit, Finding, say
from bot.model.objects import Pod
from bot.model.raw import mapping
from bot.scheduler import node_affinity

MOST_REPLAYED = 10


class Misplaced(Struct, frozen=True):
    pods: list[Pod] = []
    findings: list[Finding] = []


def examine(subject: Subject) -> Misplaced:
    infos = subject.snapshot.nodes
    running = [pod for pod in subject.workload.placed if pod.node in infos]
    if not running:
        return Misplaced()
    found = (
        _relabelled(subject, running) or _older_than_template(subject, running) or _by_the_scheduler(subject, running)
    )
    found = found or _unselected(subject, running)
    wanted = [str(requirement) for requirement in intent.requirements(running[0].spec)]
    if not found and wanted and subject.case.question.question == "wrong_node":
        subject.notes.append(say("notes.as_selected", wanted=wanted, **_facts(subject, running)))
    subject.decide(
        "running", pools=subject.pools.title(pod.node for pod in running), misplaced=len(found.pods) if found else 0
    )
    return found or Misplaced()


def _facts(subject: Subject, pods: list[Pod]) -> dict[str, object]:
    return {
        "workload": subject.title,
        "pods": [pod.name for pod in pods],
        "nodes": list(dict.fromkeys(pod.node for pod in pods)),
        "actual": subject.pools.title(pod.node for pod in pods),
    }


def _relabelled(subject: Subject, running: list[Pod]) -> Misplaced | None:
    """A selector is applied only at scheduling, so a pod stays when its node's label changes."""
    unmet = {pod.name: node_affinity.unmet(pod.spec, subject.snapshot.nodes[pod.node].node) for pod in running}
    strays = [pod for pod in running if unmet[pod.name]]
    if not strays:
        return None
    requirement = unmet[strays[0].name][0]
    now = subject.snapshot.nodes[strays[0].node].node.labels.get(requirement.key)
    subject.nodes = intent.selected(subject, strays[0].spec)
    phrase = say(
        "wrong_node.relabelled",
        wanted=str(requirement),
        key=requirement.key,
        now=now,
        room=len(subject.nodes),
        **_facts(subject, strays),
    )
    return Misplaced(strays, [Finding("node-relabelled", phrase, shared=strays[0].node)])


def _older_than_template(subject: Subject, running: list[Pod]) -> Misplaced | None:
    spec = podspec.pod_spec(subject.live_template.spec)
    strays = [pod for pod in running if node_affinity.unmet(spec, subject.snapshot.nodes[pod.node].node)]
    if not strays or subject.workload.pending or not subject.workload.resource.uid:
        return None
    subject.nodes = intent.selected(subject, spec)
    paused = bool(subject.workload.resource.spec.get("paused"))
    phrase = say(
        "wrong_node.older", paused=paused, strategy=subject.template.strategy.get("type", ""), **_facts(subject, strays)
    )
    return Misplaced(strays, [Finding("stale-revision", phrase)])


def _by_the_scheduler(subject: Subject, running: list[Pod]) -> Misplaced | None:
    replays = ((pod, spread.bug_misplaced(subject, pod)) for pod in running[-MOST_REPLAYED:])
    return next((Misplaced([pod], [bug]) for pod, bug in replays if bug), None)


def _unselected(subject: Subject, running: list[Pod]) -> Misplaced | None:
    pod, asked = replicas.model(subject, subject.template), subject.case.question.question == "wrong_node"
    if intent.selects_a_pool(pod.spec):
        subject.nodes = intent.selected(subject, pod.spec)
        return None
    aim = intent.ignored_selector(subject) or _preferred(subject, pod, running) or _absent(subject, pod, running, asked)
    if aim is None:
        return None
    inside = set(aim.nodes)
    strays = [p for p in running if p.node not in inside]
    if not strays:
        subject.notes.append(say("notes.on_pool_by_luck", workload=subject.title))
        return None
    if not aim.nodes or not any(finding.edits for finding in aim.findings):
        subject.nodes = aim.nodes
        return Misplaced(strays, aim.findings)
    moved = replicas.model(subject, placement.edited(subject, aim.findings))
    fenced, subject.nodes = taints.findings(subject, moved, aim)
    # The toleration belongs to the same fix: its absence keeps no pod Pending today.
    companions = [Finding("", f.phrase, f.layer, f.source, f.edits, options=f.options) for f in fenced]
    found = aim.findings + companions
    there = placement.once_edited(subject, found) if subject.nodes else []
    return Misplaced(strays, found + there)


def _selecting(subject: Subject, label: Label) -> tuple[tuple[Edit, ...], list[str]]:
    selector = mapping(subject.template.spec, "nodeSelector") | {label.key: label.value}
    edits = (Edit("nodeSelector", selector),)
    return edits, intent.selected(subject, podspec.pod_spec(subject.template.edited(edits).spec))


def _preferred(subject: Subject, pod: Pod, running: list[Pod]) -> Aim | None:
    wishes = [
        r for term in pod.spec.preferred_terms for r in term.expressions if is_pool_key(r.key) and r.operator == "In"
    ]
    labels = list(
        dict.fromkeys(
            Label(r.key, value) for r in wishes for value in r.values if not SHARED_TRAITS.search(r.key + value)
        )
    )
    if not labels:
        return None
    source = subject.keys.source("affinity", "nodeAffinity", podspec.PREFERRED)
    facts = _facts(subject, running) | {"labels": labels}
    chosen = inference.chosen_by_owner(subject) or (labels[0] if len(labels) == 1 else None)
    if chosen:
        edits, nodes = _selecting(subject, chosen)
        if nodes or empty_pools.find(subject, replicas.model(subject, subject.template.edited(edits))):
            phrase = say("wrong_node.preference", pool=chosen, empty=not nodes, **facts)
            return Aim(nodes, [Finding("preference-only", phrase, 1, source, edits, intent.FIELDS)])
    nodes = [name for label in labels for name in subject.pools.members.get(label, ())]
    if not nodes and subject.case.question.question != "wrong_node":
        return None
    phrase = say("wrong_node.preference", pool=None, empty=not nodes, **facts)
    return Aim(nodes, [Finding("preference-only", phrase, 3, source, options=tuple(label.name for label in labels))])


def _absent(subject: Subject, pod: Pod, running: list[Pod], asked: bool) -> Aim | None:
    """Unasked, only a toleration for exactly one pool shows that the pods were meant for it."""
    tolerated = inference.tolerated_pools(subject, pod.spec.tolerations)
    if not asked and (len(tolerated) != 1 or _is_for_daemons(subject, tolerated[0])):
        return None
    guess = inference.infer(subject, pod.spec.tolerations)
    if guess.pool is None and not tolerated and any(not r.key.endswith("/os") for r in intent.requirements(pod.spec)):
        return None  # the pods say where they belong in other terms, and are there
    if guess.pool and _shuns(subject, pod, guess.pool):
        return None
    subject.decide("pool", pool=guess.pool, reasons=guess.reasons)
    source = subject.keys.beside("nodeSelector", "tolerations")
    facts = _facts(subject, running) | {"pool": guess.pool, "reasons": guess.reasons, "options": guess.options}
    if guess.pool is None:
        return Aim(
            [], [Finding("selector-absent", say("wrong_node.absent", **facts), 3, source, options=guess.options)]
        )
    edits, nodes = _selecting(subject, guess.pool)
    return Aim(nodes, [Finding("selector-absent", say("wrong_node.absent", **facts), 1, source, edits, intent.FIELDS)])


def _is_for_daemons(subject: Subject, pool: Label) -> bool:
    """A DaemonSet tolerates a pool to run there too, and a chart often gives all its workloads the same list."""
    daemons = (w for w in subject.case.workloads if w.kind == "DaemonSet")
    specs = (podspec.pod_spec(blueprint(daemon.resource).spec) for daemon in daemons)
    return subject.workload.kind == "DaemonSet" or any(
        not intent.selects_a_pool(spec) and pool in inference.tolerated_pools(subject, spec.tolerations)
        for spec in specs
    )


def _shuns(subject: Subject, pod: Pod, pool: Label) -> bool:
    nodes = [subject.snapshot.nodes[name].node for name in subject.pools.members.get(pool, ())]
    return bool(nodes) and all(node_affinity.unmet(pod.spec, node) for node in nodes)
