"""What Karpenter says of a pool: in its NodePool and NodeClaims, or else in the pods' events."""

from collections.abc import Sequence

from bot.diagnosis.autoscaling import empty_pools, scale_up
from bot.diagnosis.context import Context
from bot.inventory.labels import (
    KARPENTER_POOL,
)
from bot.model import podspec, quantity, selectors
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.objects import Event, Pod, Resource
from bot.model.raw import mapping


def pool_of(context: Context, pod: Pod, nodes: Sequence[str]) -> Resource | None:
    own = {context.snapshot.nodes[name].node.labels.get(KARPENTER_POOL) for name in nodes}
    usable = [
        pool
        for pool in empty_pools.karpenter_pools(context.snapshot, pod)
        if not selectors.untolerated(empty_pools.karpenter_taints(pool), pod.spec.tolerations)
    ]
    return min(usable, key=lambda pool: pool.name not in own, default=None)


def finding(
    context: Context, pods: Sequence[Pod], nodes: Sequence[str], events: list[Event], more: int
) -> Finding | None:
    pool = pool_of(context, pods[0], nodes)
    latest = next((event for event in events if "karpenter" in event.source), None)
    if pool is None and latest is None:
        return None
    empty = None if nodes else empty_pools.find(context, pods[0])
    name = pool.name if pool else empty.name if empty else context.pools.title(context.index.of(nodes))
    claims = [
        claim
        for claim in context.snapshot.all("NodeClaim")
        if (claim.labels.get(KARPENTER_POOL) == name or (latest and f"nodeclaim/{claim.name}" in latest.message))
        and claim.deleting is None
        and not ((done := claim.condition("Initialized") or claim.condition("Ready")) and done.true)
    ]
    if claims:
        return _node_claim(context, name, min(claims, key=lambda claim: claim.created))
    if pool and (ready := pool.condition("Ready")) and ready.status == "False":
        return scale_up.failed(name, f"NodePool {name} is not ready: {ready.message or ready.reason}")
    said = latest.message if latest else ""
    if limit := _exhausted(context, pool, pods, nodes, more, bool(empty_pools.OVER_LIMITS.search(said))):
        return Finding(Cause.POOL_AT_MAX, say("autoscaling.at_limit", pool=name, seen=said, **limit), shared=name)
    if latest is None:
        return None
    if latest.reason == "Nominated":
        waited = min(pod.created for pod in context.unscheduled)  # the event is repeated while the pod waits
        return scale_up.in_progress(context, name, waited if latest.count > 1 else latest.at, said)
    if empty_pools.OVER_LIMITS.search(said) and pool is None:
        return scale_up.at_maximum(name, len(nodes), more, seen=said)
    return scale_up.not_triggered(name, said)


def _node_claim(context: Context, pool: str, claim: Resource) -> Finding:
    stages = [(kind, claim.condition(kind)) for kind in ("Launched", "Registered", "Initialized")]
    kind, stage = next(((k, c) for k, c in stages if not (c and c.true)), stages[-1])
    seen = f"NodeClaim {claim.name} is not {kind}" + (f": {stage.reason}: {stage.message}" if stage else "")
    refused = stage and (stage.status == "False" or stage.reason not in ("", "AwaitingReconciliation"))
    # Karpenter replaces a claim that never registers, so the pod's wait counts, not only this claim's.
    waited = min([claim.created or context.snapshot.now, *(pod.created for pod in context.unscheduled)])
    replaced = kind == "Registered" and context.age(waited) > 2 * scale_up.DEADLINE
    if kind == "Launched" and refused:
        return scale_up.failed(pool, seen)
    return scale_up.in_progress(context, pool, waited if replaced else claim.created, seen)


def _exhausted(
    context: Context, pool: Resource | None, pods: Sequence[Pod], nodes: Sequence[str], more: int, told: bool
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
