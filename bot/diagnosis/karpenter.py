"""What Karpenter says of a pool: in its NodePool and NodeClaims, or else in the pods' events."""

from collections.abc import Sequence

from bot.diagnosis import empty_pools, scale_up
from bot.diagnosis.case import Subject
from bot.diagnosis.pools import KARPENTER_POOL
from bot.model import podspec, quantity, selectors
from bot.model.diagnosis import Finding, say
from bot.model.objects import Event, Pod, Resource
from bot.model.raw import mapping


def pool_of(subject: Subject, pod: Pod, nodes: Sequence[str]) -> Resource | None:
    own = {subject.snapshot.nodes[name].node.labels.get(KARPENTER_POOL) for name in nodes}
    usable = [
        pool
        for pool in empty_pools.karpenter_pools(subject.snapshot, pod)
        if not selectors.untolerated(empty_pools.karpenter_taints(pool), pod.spec.tolerations)
    ]
    return min(usable, key=lambda pool: pool.name not in own, default=None)


def finding(
    subject: Subject, pods: Sequence[Pod], nodes: Sequence[str], events: list[Event], more: int
) -> Finding | None:
    pool = pool_of(subject, pods[0], nodes)
    latest = next((event for event in events if "karpenter" in event.source), None)
    if pool is None and latest is None:
        return None
    empty = None if nodes else empty_pools.find(subject, pods[0])
    name = pool.name if pool else empty.name if empty else subject.pools.title(nodes)
    claims = [
        claim
        for claim in subject.snapshot.all("NodeClaim")
        if (claim.labels.get(KARPENTER_POOL) == name or (latest and f"nodeclaim/{claim.name}" in latest.message))
        and claim.deleting is None
        and not ((done := claim.condition("Initialized") or claim.condition("Ready")) and done.true)
    ]
    if claims:
        return _node_claim(subject, name, min(claims, key=lambda claim: claim.created))
    if pool and (ready := pool.condition("Ready")) and ready.status == "False":
        return scale_up.failed(name, f"NodePool {name} is not ready: {ready.message or ready.reason}")
    said = latest.message if latest else ""
    if limit := _exhausted(subject, pool, pods, nodes, more, bool(empty_pools.OVER_LIMITS.search(said))):
        return Finding("pool-at-max", say("autoscaling.at_limit", pool=name, seen=said, **limit), shared=name)
    if latest is None:
        return None
    if latest.reason == "Nominated":
        waited = min(pod.created for pod in subject.unscheduled)  # the event is repeated while the pod waits
        return scale_up.in_progress(subject, name, waited if latest.count > 1 else latest.at, said)
    if empty_pools.OVER_LIMITS.search(said) and pool is None:
        return scale_up.at_maximum(name, len(nodes), more, seen=said)
    return scale_up.not_triggered(name, said)


def _node_claim(subject: Subject, pool: str, claim: Resource) -> Finding:
    stages = [(kind, claim.condition(kind)) for kind in ("Launched", "Registered", "Initialized")]
    kind, stage = next(((k, c) for k, c in stages if not (c and c.true)), stages[-1])
    seen = f"NodeClaim {claim.name} is not {kind}" + (f": {stage.reason}: {stage.message}" if stage else "")
    refused = stage and (stage.status == "False" or stage.reason not in ("", "AwaitingReconciliation"))
    # Karpenter replaces a claim that never registers, so the pod's wait counts, not only this claim's.
    waited = min([claim.created or subject.snapshot.now, *(pod.created for pod in subject.unscheduled)])
    replaced = kind == "Registered" and subject.case.age(waited) > 2 * scale_up.DEADLINE
    if kind == "Launched" and refused:
        return scale_up.failed(pool, seen)
    return scale_up.in_progress(subject, pool, waited if replaced else claim.created, seen)


def _exhausted(
    subject: Subject, pool: Resource | None, pods: Sequence[Pod], nodes: Sequence[str], more: int, told: bool
) -> dict[str, str] | None:
    """The NodePool limit that leaves no room, with the limit that would."""
    if pool is None:
        return None
    limits, used = (podspec.amounts(raw) for raw in (mapping(pool.spec, "limits"), mapping(pool.status, "resources")))
    asked = dict(pods[0].spec.requests) | {"nodes": 1000}
    tightest = sorted(limits, key=lambda name: (limits[name] - used[name] - asked.get(name, 0)) / (limits[name] or 1))
    for name in tightest[:1]:
        if told or (asked.get(name) and used[name] + asked[name] > limits[name]):
            per_node = used[name] // len(nodes) if nodes else 0
            extra = more * per_node or asked.get(name, 0) * len(pods)
            figures = {
                "limit": limits[name],
                "used": used[name],
                "needed": max(used[name] + extra, limits[name] + 1000),
            }
            return {"resource": name} | {key: quantity.show(name, amount) for key, amount in figures.items()}
    return None
