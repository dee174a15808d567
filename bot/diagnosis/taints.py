"""The tolerations that a release needs on its own pool. Never a blanket one, nor one for a node's state."""

import re
from collections.abc import Iterable, Sequence

from bot.diagnosis import ignored, inference, names
from bot.diagnosis.case import Subject
from bot.diagnosis.intent import Aim, requirements
from bot.diagnosis.pools import Label, is_pool_key, means_out_of_use, toleration_for, tolerations_in
from bot.model import podspec, selectors
from bot.model.diagnosis import Edit, Finding, say
from bot.model.objects import Pod
from bot.model.raw import Raw, dotted, items, mapping
from bot.model.selectors import Taint

FIELDS = ("tolerations",)
_HARDWARE = re.compile(r"spot|preempt|gpu|tpu|/arch\b|/os\b", re.I)


def tolerating(subject: Subject, needed: Sequence[Taint], replaced: Iterable[str] = ()) -> Edit:
    """Drops a toleration that was meant for this pool and matches no taint of the cluster; keeps the others."""
    keys = {*replaced, *(taint.key for taint in needed), *(taint.value for taint in needed)}

    def is_mistaken(raw: Raw) -> bool:
        toleration = selectors.toleration(raw)
        aimed = toleration.key in keys or any(names.is_typo(toleration.key, taint.key) for taint in needed)
        return bool(toleration.key) and aimed and not any(map(toleration.tolerates, subject.pools.taints))

    kept = [raw for raw in items(subject.template.spec, "tolerations") if not is_mistaken(raw)]
    return Edit("tolerations", kept + [toleration_for(taint) for taint in needed])


def findings(subject: Subject, pod: Pod, aim: Aim) -> tuple[list[Finding], list[str]]:
    """What the pool's fences need, and the nodes that the pod is then meant for."""
    pools, nodes, own = subject.pools, aim.nodes, pod.spec.tolerations
    unmet = {name: tuple(selectors.untolerated(pools.fences(subject.snapshot.nodes[name].node), own)) for name in nodes}
    admitted = [name for name in nodes if not unmet[name]]
    subject.decide("taints", admitted=len(admitted), nodes=len(nodes))
    if admitted or not nodes:
        return [], admitted
    source = subject.keys.beside("tolerations", "nodeSelector", "affinity")
    needed = min(unmet.values(), key=lambda taints: (any(map(means_out_of_use, taints)), len(taints), taints))
    if not aim.chosen and not all(_marks_what_is_selected(taint, pod) for taint in needed):
        guess = inference.infer(subject, own)
        inside = [name for name in pools.members.get(guess.pool, ()) if name in unmet] if guess.pool else []
        if inside:
            nodes, needed = inside, min((unmet[name] for name in inside), key=len)
        elif not any(map(means_out_of_use, needed)):
            phrase = say("taints.every_pool", workload=subject.title, options=guess.options)
            return [Finding("taint", phrase, 3, source, fields=FIELDS, options=guess.options)], []
    facts = {"taints": [str(t) for t in needed], "pool": pools.title(nodes), "workload": subject.title}
    nodes = [name for name in nodes if set(unmet[name]) <= set(needed)]
    if any(map(means_out_of_use, needed)):
        return [Finding("taint", say("taints.out_of_use", **facts), 2, shared=pools.title(nodes))], []
    if (rival := _rival(subject, pod, nodes)) and not aim.findings:
        options = (str(facts["pool"]), rival.name)
        return [
            Finding("taint", say("taints.two_pools", rival=rival, **facts), 3, source, (), FIELDS, options=options)
        ], []
    if foreign := [str(taint) for taint in needed if not _belongs_to_pool(subject, taint, nodes)]:
        phrase = say("taints.unexplained", **facts | {"taints": foreign})
        return [Finding("taint", phrase, 3, source, (), FIELDS, options=(pools.title(nodes),))], []
    stray = ignored.stray(subject, "tolerations") if subject.keys.learnt else None
    edit = tolerating(subject, needed, (r.key for r in requirements(podspec.pod_spec(subject.template.spec))))
    dropped = [raw for raw in items(subject.template.spec, "tolerations") if raw not in edit.value]
    phrase = say("taints.untolerated", stray=dotted(stray[0]) if stray else "", dropped=dropped, **facts)
    return [Finding("taint", phrase, 1, subject.keys.at(stray[0]) if stray else source, (edit,), FIELDS)], nodes


def _marks_what_is_selected(taint: Taint, pod: Pod) -> bool:
    """A selector for a trait, such as a GPU type, calls for that trait's taint. It opens no team's pool."""
    wanted = [r for r in requirements(pod.spec) if r.operator in ("In", "Exists")]
    traits = set(_HARDWARE.findall(" ".join(map(str, wanted)).lower().replace("accelerator", "gpu tpu")))
    same_label = any(r.key == taint.key and r.matches({taint.key: taint.value}) for r in wanted)
    return same_label or not traits.isdisjoint(_HARDWARE.findall(str(taint).lower()))


def _belongs_to_pool(subject: Subject, taint: Taint, nodes: list[str]) -> bool:
    """Whether a taint is part of what the pool is, rather than something that was put on it for another reason."""
    infos = [subject.snapshot.nodes[name] for name in nodes[:50]]
    node, label = infos[0].node, subject.pools.label_of(infos[0].node)
    own = {names.stem(value) for key, value in node.labels.items() if value and is_pool_key(key)}
    mirrors = taint.key in node.labels or own & {names.stem(taint.value), names.stem(taint.key.rpartition("/")[2])}
    trees = [subject.keys.merged, *(s.values.data for s in (subject.pools.users.get(label, ()) if label else ()))]
    named = {raw.get("key") for tree in trees for raw in tolerations_in(tree)}
    named |= {t.key for info in infos for other in info.pods if not other.is_daemon for t in other.spec.tolerations}
    if subject.case.question.pool or mirrors or taint.key in named:
        return True
    came_later = any(
        p.node in nodes and selectors.untolerated([taint], p.spec.tolerations) for p in subject.workload.placed
    )
    return not came_later and (len(subject.pools.fences(node)) == 1 or bool(_HARDWARE.search(str(taint))))


def _rival(subject: Subject, pod: Pod, nodes: list[str]) -> Label | None:
    """Another pool that the tolerations and the release's name both point to, against the selector."""
    if subject.case.question.pool:
        return None
    for label in inference.tolerated_pools(subject, pod.spec.tolerations):
        if names.stem(label.name) == names.stem(subject.case.name) and nodes[0] not in subject.pools.members[label]:
            return label
    return None


def for_class_without_nodes(subject: Subject, aim: Aim) -> list[Finding]:
    """A selector that is being pointed at a pool with no nodes takes its toleration along."""
    if aim.label is None:
        return []
    taint, old = Taint(aim.label.key, aim.label.value, "NoSchedule"), mapping(subject.template.spec, "nodeSelector")
    tolerations = tuple(map(selectors.toleration, items(subject.template.spec, "tolerations")))
    if not selectors.untolerated([taint], tolerations) or not any(t.key in old for t in tolerations):
        return []
    edit = tolerating(subject, [taint], old)
    facts = {"pool": aim.label.value, "workload": subject.title, "stray": "", "dropped": []}
    phrase = say("taints.untolerated", taints=[str(taint)], **facts)
    return [Finding("taint", phrase, 1, subject.keys.beside("tolerations"), (edit,), FIELDS)]
