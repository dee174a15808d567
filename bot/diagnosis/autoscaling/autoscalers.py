"""What cluster-autoscaler or Karpenter is doing about a pool that has no room. Status comes before event text."""

from collections.abc import Sequence

from bot.diagnosis.autoscaling import cluster_autoscaler, compute_classes, empty_pools, karpenter, scale_up
from bot.diagnosis.context import Context
from bot.diagnosis.findings import Observations
from bot.inventory import autoscaler_status, workloads
from bot.inventory.labels import KARPENTER_POOL, is_pool_key
from bot.model import causes
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.node_index import NodeSet
from bot.model.objects import ZONE, Event, Pod, Resource
from bot.simulation import coming_nodes
from bot.simulation.new_nodes import Growth

MOST_PODS = 20  # whose events are read: replicas get the same ones
_PROGRAMS = {"karpenter", "cluster-autoscaler", "aws-cluster-autoscaler"}
_NAME_LABEL = "app.kubernetes.io/name"
_TOO_SMALL = {Cause.REQUEST_TOO_LARGE, Cause.RESOURCE_NOT_ADVERTISED}
# A new node might help with these, so an autoscaler may have something to say.
_WANT_A_NODE = {
    *causes.NEEDS_MORE_NODES,
    *_TOO_SMALL,
    Cause.TOPOLOGY_SPREAD,
    Cause.VOLUME_ZONE,
    Cause.VOLUME_LIMIT,
    Cause.NODE_CORDONED,
    Cause.DEVICE_CLAIM,
}


def weighed(
    context: Context, found: Sequence[Finding], pods: Sequence[Pod], nodes: NodeSet, growth: Growth | None
) -> Observations:
    """The findings, led by what an autoscaler says where that matters. Neither adds a node for a DaemonSet's pod."""
    seen, booting = {finding.cause for finding in found}, [f for f in found if f.phrase.facts.get("booting")]
    if (seen.isdisjoint(_WANT_A_NODE) and not booting) or pods[0].is_daemon:
        yield from found
        return
    listed = (event for pod in context.unscheduled[:MOST_PODS] for event in context.snapshot.events_of(pod))
    events = sorted(listed, key=lambda event: -event.at)
    requested = any(event.reason in scale_up.NODE_REQUESTED for event in events)
    if nodes and seen & {*_TOO_SMALL, Cause.VOLUME_ZONE} and not requested:
        short = next((f.phrase.facts.get("resource") for f in found if f.cause == Cause.REQUEST_TOO_LARGE), None)
        if short and (group := cluster_autoscaler.larger_group(events, short)):
            yield from [group, *(finding for finding in found if finding.cause not in _TOO_SMALL)]
            return
        found = _by_the_next_node(context, found, pods[0], events)
        if group := cluster_autoscaler.group_at_zero(context, found, events):
            yield from [group, *found]
            return
        seen = {finding.cause for finding in found}
        if not seen & _WANT_A_NODE or found[0].phrase.key == "autoscaling.out_of_reach":
            yield from found
            return
        nodes = 0 if Cause.NO_NODES in seen else nodes
        growth = growth if nodes else None
    scaling, more = _what_it_says(context, found, pods, nodes, events, growth)
    is_coming = scaling and scaling.cause == Cause.SCALE_UP_IN_PROGRESS
    in_vain = scale_up.repeated(context, events, scaling.shared) if scaling and is_coming else None
    scaling = in_vain or scaling
    yield context.decided("autoscaler", code=str(scaling.cause) if scaling else "")
    would_help = bool(more) or Cause.NO_NODES in seen
    if scaling is None:
        yield from found
    elif in_vain:
        yield from [in_vain, *(finding for finding in found if finding not in booting)]
    elif scaling.cause == Cause.SCALE_UP_IN_PROGRESS and (requested or would_help):
        # A node that is still starting is no fault, and one that was asked for this pod is large enough.
        yield from [scaling, *(f for f in found if f not in booting and f.cause not in _TOO_SMALL)]
    elif seen & _TOO_SMALL:
        # A node that has joined without its device plugin is why the scale-up seems to have failed.
        has_joined = Cause.RESOURCE_NOT_ADVERTISED in seen and "ResourceNotRegistered" in str(scaling.phrase.facts)
        stands = not requested or has_joined or scaling.cause == Cause.SCALE_UP_NOT_TRIGGERED
        yield from found if stands else [scaling, *(f for f in found if f.cause not in _TOO_SMALL)]
    elif scaling.cause == Cause.SCALE_UP_NOT_TRIGGERED:
        # When no node of the pool's shape would help, that is only the autoscaler agreeing.
        yield from [scaling, *found] if would_help else found
    else:
        yield from [scaling, *found] if would_help or requested else found


def _what_it_says(
    context: Context,
    found: Sequence[Finding],
    pods: Sequence[Pod],
    nodes: NodeSet,
    events: list[Event],
    growth: Growth | None,
) -> tuple[Finding | None, int]:
    """With the number of nodes like the present ones that would do."""
    snapshot = context.snapshot
    configured = snapshot.all("NodePool") or autoscaler_status.groups(snapshot)
    if not (configured or compute_classes.selected(context, pods[0]) or any(map(_is_an_autoscalers, events))):
        return None, 0
    more, members = growth.enough if growth else 0, context.index.names(nodes)
    pool = next((f.shared for f in found if f.cause == Cause.NO_NODES), "") or context.pools.title(nodes)
    if stopped := _not_running(context, events, pool):
        return stopped, more
    scaling = karpenter.finding(context, pods, members, events, pool, more)
    if scaling is None or scaling.cause == Cause.SCALE_UP_NOT_TRIGGERED:  # a cluster may have both
        scaling = cluster_autoscaler.finding(context, pods[0], members, events, pool, more) or scaling
    return scaling, more


def _not_running(context: Context, events: list[Event], pool: str) -> Finding | None:
    """An autoscaler that runs in the cluster, has no ready pod, and has said nothing lately."""
    snapshot = context.snapshot
    if any(_is_an_autoscalers(event) and context.age(event.at) < scale_up.DEADLINE for event in events):
        return None
    spaces = (space for space, words in snapshot.words.items() if not words.keys().isdisjoint(_PROGRAMS))
    own = [one for space in spaces for one in workloads.in_namespace(snapshot, space, _is_the_program)]
    if not own or any(one.key == context.workload.key or any(pod.ready for pod in one.pods) for one in own):
        return None
    states = [(pod.name, pod.trouble or pod.phase) for pod in own[0].pods]
    phrase = say("autoscaling.not_running", name=own[0].title, namespace=own[0].namespace, pods=states, pool=pool)
    return Finding(Cause.SCALE_UP_NOT_TRIGGERED, phrase, shared="autoscaler")


def _is_the_program(resource: Resource, _: list[Pod]) -> bool:
    return resource.kind == "Deployment" and bool(_PROGRAMS & {resource.name, resource.labels.get(_NAME_LABEL)})


def _by_the_next_node(context: Context, found: Sequence[Finding], pod: Pod, events: list[Event]) -> Sequence[Finding]:
    """A pool that picks a machine for each pod is not bound by the nodes that it has now."""
    coming = next((c for c in coming_nodes.for_pod(pod, context.snapshot) if c.is_allowed), None)
    rest = [finding for finding in found if finding.cause not in _TOO_SMALL]
    if len(rest) == len(found):
        by_zone = coming and coming.volume and coming.volume.key == ZONE and found[0].phrase.key == "storage.elsewhere"
        never = empty_pools.never_fits(context, pod, coming) if coming and by_zone else None
        return [never, *found[1:]] if never and not found[0].phrase.facts["forbidding"] else found
    lacking = next((f.phrase.facts for f in found if f.cause == Cause.RESOURCE_NOT_ADVERTISED), None)
    is_open = not any(is_pool_key(rule.key) for rule in coming_nodes.wanted(pod)[0])
    if lacking and is_open and not (coming and coming.fits):
        other = empty_pools.with_the_device(context, pod, lacking["resource"])
        if other:
            return [empty_pools.finding(context, pod, other), *rest]
    if coming is None:
        other = empty_pools.beside(context, pod)
        return [empty_pools.waiting(context, pod, other, larger=True), *rest] if other else found
    if never := empty_pools.never_fits(context, pod, coming):
        return [never, *rest]
    said = next((event.message for event in events if _is_an_autoscalers(event)), "")
    refused = "enough resources, req" in said or "satisfied resources" in said or "Insufficient" in said
    has_nodes = context.index.label(KARPENTER_POOL, [coming.template.name])  # which may only lack their device plugin
    is_bound = coming.template.kind == "ComputeClass" and not coming.template.largest
    if refused or not coming.fits or (not said and ((lacking and has_nodes) or is_bound)):
        return found
    pool = empty_pools.EmptyPool(coming.template.kind, coming.template.name, coming=coming)
    return [empty_pools.waiting(context, pod, pool, larger=True), *rest]


def _is_an_autoscalers(event: Event) -> bool:
    return event.reason in cluster_autoscaler.REASONS or scale_up.is_karpenters(event)


def can_grow(context: Context, pod: Pod, nodes: NodeSet) -> bool:
    groups = cluster_autoscaler.groups_of(context, pod, context.index.names(nodes))
    launches = any(coming.fits for coming in coming_nodes.for_pod(pod, context.snapshot))
    return launches or any(group.target < group.maximum for group in groups)
