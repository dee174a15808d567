"""What cluster-autoscaler or Karpenter is doing about a pool that has no room. Status comes before event text."""

from collections.abc import Sequence

from bot.diagnosis.autoscaling import cluster_autoscaler, empty_pools, karpenter
from bot.diagnosis.context import Context
from bot.diagnosis.findings import Observations
from bot.inventory import autoscaler_status
from bot.model import causes
from bot.model.causes import Cause
from bot.model.diagnosis import Finding
from bot.model.node_index import NodeSet
from bot.model.objects import Event, Pod
from bot.simulation.new_nodes import Growth

MOST_PODS = 20  # whose events are read: replicas get the same ones
# A new node might help with these, so an autoscaler may have something to say.
_WANT_A_NODE = causes.NEEDS_MORE_NODES | {
    Cause.TOPOLOGY_SPREAD,
    Cause.VOLUME_ZONE,
    Cause.VOLUME_LIMIT,
    Cause.REQUEST_TOO_LARGE,
    Cause.RESOURCE_NOT_ADVERTISED,
    Cause.NODE_CORDONED,
}
_TOO_SMALL = {Cause.REQUEST_TOO_LARGE, Cause.RESOURCE_NOT_ADVERTISED}


def weighed(
    context: Context, found: Sequence[Finding], pods: Sequence[Pod], nodes: NodeSet, growth: Growth | None
) -> Observations:
    """The findings, led by what an autoscaler says where that matters. Neither adds a node for a DaemonSet's pod."""
    seen, snapshot = {finding.cause for finding in found}, context.snapshot
    if seen.isdisjoint(_WANT_A_NODE) or pods[0].is_daemon:
        yield from found
        return
    listed = (event for pod in context.unscheduled[:MOST_PODS] for event in snapshot.events_of(pod))
    events = sorted(listed, key=lambda event: -event.at)
    present = snapshot.all("NodePool") or autoscaler_status.groups(snapshot) or any(map(_is_an_autoscalers, events))
    more, members = growth.enough if growth and present else 0, context.index.names(nodes)
    scaling = karpenter.finding(context, pods, members, events, more) if present else None
    scaling = scaling or (cluster_autoscaler.finding(context, pods[0], members, events, more) if present else None)
    yield context.decided("autoscaler", code=str(scaling.cause) if scaling else "")
    requested = any(event.reason in empty_pools.NODE_REQUESTED for event in events)
    would_help = bool(more) or Cause.NO_NODES in seen
    if scaling is None:
        yield from found
    elif scaling.cause == Cause.SCALE_UP_NOT_TRIGGERED:
        # When no node of the pool's shape would help, that is only the autoscaler agreeing.
        yield from [scaling, *found] if would_help else found
    elif seen & _TOO_SMALL:
        # A pool that picks a node's size for each pod is not bound by the nodes that it has now.
        sizes_itself = requested or karpenter.pool_of(context, pods[0], members) is not None
        yield from [scaling, *(f for f in found if f.cause not in _TOO_SMALL)] if sizes_itself else found
    else:
        yield from [scaling, *found] if would_help or requested else found


def _is_an_autoscalers(event: Event) -> bool:
    return event.reason in cluster_autoscaler.REASONS or "karpenter" in event.source


def can_grow(context: Context, pod: Pod, nodes: NodeSet) -> bool:
    members = context.index.names(nodes)
    groups = cluster_autoscaler.groups_of(context, pod, members)
    return any(group.target < group.maximum for group in groups) or karpenter.pool_of(context, pod, members) is not None
