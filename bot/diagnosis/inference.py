"""Which pool a release is meant for, when its selector does not say. Gives none rather than a guess."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from bot.diagnosis import names
from bot.diagnosis.case import Subject
from bot.diagnosis.pools import COMPUTE_CLASS, SHARED_TRAITS, Label, labels_in, tolerations_in
from bot.model import selectors
from bot.model.selectors import Requirement, Toleration


class Inference(Struct, frozen=True):
    pool: Label | None
    reasons: tuple[str, ...] = ()  # blocks of wording/reasons.j2
    options: tuple[str, ...] = ()


def known_pools(subject: Subject) -> dict[Label, frozenset[str]]:
    """Each label that names a pool, with its nodes. Without a cluster, the labels that siblings select."""
    pools = subject.pools
    if not subject.case.live:
        return {label: frozenset({str(label)}) for label in pools.users}
    found = {label: frozenset(nodes) for label, nodes in pools.members.items()}
    for compute_class in subject.snapshot.all("ComputeClass"):
        found.setdefault(Label(COMPUTE_CLASS, compute_class.name), frozenset())
    return found


def tolerated_pools(subject: Subject, tolerations: Iterable[Toleration]) -> list[Label]:
    """The pools whose own fence is tolerated by name. Spot, GPU and the like are traits, not pools."""
    named = [t for t in tolerations if t.key and not SHARED_TRAITS.search(f"{t.key}={t.value}")]
    if not subject.case.live:
        return [
            label for label in subject.pools.users if any((t.key, t.value) == (label.key, label.value) for t in named)
        ]
    found = []
    for label in subject.pools.named:
        fences = subject.pools.common_fences(subject.pools.members[label])
        if any(t.tolerates(fence) and (t.value or not fence.value) for t in named for fence in fences):
            found.append(label)
    return found


def chosen_by_owner(subject: Subject) -> Label | None:
    wanted, pools = subject.case.question.pool, known_pools(subject)
    if not wanted:
        return None
    key, _, value = wanted.replace(": ", "=").rpartition("=")
    found = [label for label in pools if label.value.lower() == value.lower() and key in ("", label.key)]
    found = found or [label for label in pools if names.stem(label.name) == names.stem(value)]
    return _preferred(subject, found, "") if len({pools[label] for label in found}) == 1 else None


def _preferred(subject: Subject, labels: Iterable[Label], key: str) -> Label:
    order = [key, *subject.pools.keys]
    return min(labels, key=lambda label: (order.index(label.key) if label.key in order else len(order), label))


def infer(subject: Subject, tolerations: tuple[Toleration, ...], dead: Requirement | None = None) -> Inference:
    """`dead` is the requirement that no node meets, or None when the pod selects no pool."""
    pools, case = known_pools(subject), subject.case
    if owners := chosen_by_owner(subject):
        return Inference(owners, ("owner",))
    tolerated = tolerated_pools(subject, tolerations)
    strong = _reasons(subject, pools, tolerated, tolerations, dead)
    if not strong and dead is None and case.release:
        strong = _from_the_rest_of_the_release(subject, pools)
    groups: dict[frozenset[str] | Label, list[Label]] = defaultdict(list)
    for label in strong:
        groups[pools[label] or label].append(label)
    ranked = sorted(groups.values(), key=lambda labels: -max(len(strong[label]) for label in labels))
    scores = [max(len(strong[label]) for label in labels) for labels in ranked]
    if ranked and scores.count(scores[0]) == 1:
        best = _preferred(subject, ranked[0], dead.key if dead else "")
        return Inference(best, tuple(dict.fromkeys(reason for label in ranked[0] for reason in strong[label])))
    likely = [_preferred(subject, labels, "").name for labels in ranked] + [label.name for label in tolerated]
    everything = [label.name for label in (subject.pools.named if case.live else pools)]
    rest = names.nearest(dead.values[0] if dead and dead.values else case.name, everything, 50)
    return Inference(None, options=tuple(dict.fromkeys(likely + rest)))


def _reasons(
    subject: Subject,
    pools: Iterable[Label],
    tolerated: list[Label],
    tolerations: tuple[Toleration, ...],
    dead: Requirement | None,
) -> dict[Label, list[str]]:
    """What speaks for each pool. A reason counts as often as it is listed."""
    typed = dead.values if dead else ()
    asked = [Label(dead.key, value) for value in typed] if dead else []
    # A toleration that agrees with the selector shows that the selector's value was meant.
    agrees = any(t.value in typed for t in tolerations)
    strong: dict[Label, list[str]] = defaultdict(list)
    for label in pools:
        if dead and dead.matches({label.key: label.value}):
            continue  # siblings may share the mistake
        if any(names.stem(own.name) == names.stem(label.name) for own in asked):
            strong[label] += ["same_name"] * (2 if label.value else 1)
        elif any(_is_slip(own, label) for own in asked):
            strong[label].append("typo")
        if names.stem(label.name) == names.stem(subject.case.name) and not (agrees and label not in strong):
            strong[label].append("release_name")
    for label in tolerated:
        if label in strong or (len(tolerated) == 1 and not agrees):
            strong[label].append("toleration")
    return strong


def _is_slip(asked: Label, pool: Label) -> bool:
    return names.is_pool_typo(asked.name, pool.name) or (
        asked.key == pool.key and names.is_typo(asked.value, pool.value)
    )


def _from_the_rest_of_the_release(subject: Subject, pools: Iterable[Label]) -> dict[Label, list[str]]:
    assert subject.case.release is not None
    values = subject.case.release.merged
    selected = labels_in(values) & set(pools)
    tolerated = tolerated_pools(subject, map(selectors.toleration, tolerations_in(values)))
    return {label: ["rest_of_release"] for label in selected or tolerated}


def copied_from(subject: Subject, label: Label) -> list[str]:
    """The other clusters on which this release has the very same selector."""
    twins = subject.case.release.twins if subject.case.release else ()
    return sorted(twin.cluster for twin in twins if label in labels_in(twin.values.data))
