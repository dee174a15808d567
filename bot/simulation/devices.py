"""Making, allocating and releasing ResourceClaims."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from bot.model import quantity
from bot.model.node_index import NodeSet
from bot.model.objects import Node, Owner, Pod, Resource
from bot.model.raw import Raw, items, mapping
from bot.model.snapshot import Snapshot
from bot.scheduler import versions
from bot.scheduler.devices import capacity, claims, extended
from bot.scheduler.devices.allocator import Allocated, Grant, Short
from bot.scheduler.devices.requests import CLAIM, TEMPLATE, ask
from bot.scheduler.plugins.dynamic_resources import DynamicResources


def are_wanted(pod: Pod, snapshot: Snapshot) -> bool:
    return bool(pod.spec.devices or extended.classes_for(pod.spec, snapshot, versions.features(snapshot.minor)))


class Shortages:
    """The nodes with too few free devices for a pod. Placing pods frees none, so its replicas need not look again."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[NodeSet, int]] = {}

    def of(self, plugin: DynamicResources, nodes: NodeSet, placed: Sequence[Pod]) -> NodeSet:
        """`placed` are all the pods that have been placed so far."""
        snapshot, key = plugin.snapshot, (plugin.pod.spec, plugin.own)
        short, seen = self._known.get(key, (0, None))
        infos = snapshot.infos(nodes) if seen is None else [snapshot.nodes[pod.node] for pod in placed[seen:]]
        short |= snapshot.index.of(info.node.name for info in infos if isinstance(plugin.outcome(info.node), Short))
        self._known[key] = short, len(placed)
        return short


def refusal(resource: Resource) -> str:
    """For a claim or a template from the repo, which nothing has checked yet."""
    try:
        if resource.kind in (CLAIM, TEMPLATE):
            hash(ask(mapping(resource.spec, "spec") or resource.spec))
    except (ValueError, TypeError) as error:
        return f"its requests are not valid: {error}"
    return ""


def late_claims(pod: Pod, snapshot: Snapshot, before: Snapshot) -> list[Resource]:
    """Those that a waiting pod gets from the templates which `before` lacked."""
    unmade = (
        entry for entry, claim in claims.of_pod(pod, snapshot) if claim == claims.Unusable(entry.template, "unmade")
    )
    late = (entry for entry in unmade if not before.get(TEMPLATE, entry.template, pod.namespace))
    return [claim for entry in late if (claim := claims.from_template(pod, entry, snapshot))]


def _result(grant: Grant) -> Raw:
    result: Raw = dict(zip(("driver", "pool", "device"), grant.device.id, strict=True))
    if grant.device.shared and isinstance(
        used := capacity.consumed(grant.device.raw, dict(grant.choice.capacity)), dict
    ):
        result |= {"shareID": "new", "consumedCapacity": {name: quantity.show("", n) for name, n in used.items()}}
    return result | {"request": grant.choice.name, "adminAccess": grant.choice.admin}


def _allocation(grants: list[Grant], node: Node) -> Raw:
    """It is usable on the nodes that reach all its devices."""
    found: Raw = {"devices": {"results": list(map(_result, grants))}}
    terms = [term for grant in grants for term in items(grant.device.place, "nodeSelector", "nodeSelectorTerms")]
    if any(grant.device.place.get("nodeName") or grant.device.raw.get("bindsToNode") for grant in grants):
        terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name]}]}]
    joined = {
        part: [rule for term in terms for rule in items(term, part)] for part in ("matchExpressions", "matchFields")
    }
    return found | ({"nodeSelector": {"nodeSelectorTerms": [joined]}} if terms else {})


def allocated_for(pod: Pod, plugin: DynamicResources) -> list[Resource]:
    """The claims of a pod that has just got its node, with their devices and reserved for it."""
    node = plugin.snapshot.nodes[pod.node].node
    outcome, used = plugin.outcome(node), list(plugin.allocated)
    implied = Resource(CLAIM, f"{pod.name}-extended-resources", pod.namespace, owner=Owner("Pod", pod.name))
    for position, claim in enumerate([*(claim for _, claim in plugin.open), implied]):
        grants = (
            [grant for grant in outcome.grants if grant.claim == position] if isinstance(outcome, Allocated) else []
        )
        used += [replace(claim, status={"allocation": _allocation(grants, node)})] if grants else []
    return [_reserved(claim, {*claims.users(claim), pod.name}) for claim in used]


def _reserved(claim: Resource, users: set[str]) -> Resource:
    """A claim gives its devices back when its last pod has gone."""
    reserved = {"reservedFor": [{"resource": "pods", "name": name} for name in sorted(users)]}
    return replace(claim, status=claim.status | reserved if users else {})


def without(pods: Collection[Pod], snapshot: Snapshot) -> Snapshot:
    """The cluster once these pods have gone, and their claims are deleted or released."""
    changed, deleted = [], []
    for namespace in {pod.namespace for pod in pods}:
        gone = {pod.name for pod in pods if pod.namespace == namespace}
        for claim in snapshot.all(CLAIM, namespace):
            if claim.owner and claim.owner.kind == "Pod" and claim.owner.name in gone:
                deleted.append(claim)
            elif not (claim.owner and claim.owner.kind == "Pod") and gone.intersection(claims.users(claim)):
                changed.append(_reserved(claim, set(claims.users(claim)) - gone))
    return snapshot.with_pods(drop=pods).with_objects(changed, deleted)
