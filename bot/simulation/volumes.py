"""Binding, provisioning and attaching volumes."""

from msgspec.structs import replace

from bot.model.objects import ZONE, Node, Pod, Resource
from bot.model.raw import items
from bot.model.snapshot import Snapshot
from bot.scheduler import claims, versions
from bot.scheduler.plugins.node_volume_limits import MIGRATED
from bot.scheduler.plugins.volume_binding import VolumeBinding

_DEFAULT_CLASS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")


def default_class(snapshot: Snapshot) -> str | None:
    marked = [c for c in snapshot.all(claims.CLASS) if any(c.annotations.get(key) == "true" for key in _DEFAULT_CLASS)]
    return max(marked, key=lambda c: c.created).name if marked else None


def driver_of(storage_class: Resource) -> str:
    provisioner = str(storage_class.spec.get("provisioner"))
    return next((driver for plugin, driver, _ in MIGRATED.values() if plugin == provisioner), provisioner)


def topology_keys(driver: str, snapshot: Snapshot) -> list[str] | None:
    """None when no node has the driver."""
    entries = (entry for node in snapshot.all("CSINode") for entry in items(node.spec, "drivers"))
    return next((list(entry.get("topologyKeys") or ()) for entry in entries if entry.get("name") == driver), None)


def is_registered(driver: str, snapshot: Snapshot) -> bool:
    return snapshot.get("CSIDriver", driver) is not None or topology_keys(driver, snapshot) is not None


def new_claim(claim: Resource, snapshot: Snapshot) -> Resource:
    spec = dict(claim.spec)
    if spec.get("storageClassName") is None:
        spec["storageClassName"] = default_class(snapshot)
    return replace(claim, uid="", spec=spec, created=snapshot.now, status={"phase": "Pending"})


def _bound(claim: Resource, volume: Resource) -> list[Resource]:
    done = {"pv.kubernetes.io/bind-completed": "yes"}
    reference = {"namespace": claim.namespace, "name": claim.name}
    return [
        replace(claim, annotations=done, spec=claim.spec | {"volumeName": volume.name}, status={"phase": "Bound"}),
        replace(volume, spec=volume.spec | {"claimRef": reference}, status={"phase": "Bound"}),
    ]


def _provisioned(claim: Resource, storage_class: Resource, node: Node | None, snapshot: Snapshot) -> Resource:
    """The volume is tied to the node's topology, or without a node to what the class allows."""
    driver, name = driver_of(storage_class), f"new-{claim.namespace}-{claim.name}"
    terms = [
        {"matchExpressions": [rule | {"operator": "In"} for rule in items(term, "matchLabelExpressions")]}
        for term in items(storage_class.spec, "allowedTopologies")
    ]
    if node and not is_shareable(claim):
        keys = topology_keys(driver, snapshot)
        rules = [
            {"key": k, "operator": "In", "values": [node.labels[k]]}
            for k in ([ZONE] if keys is None else keys)
            if k in node.labels
        ]
        terms = [{"matchExpressions": rules}] if rules else terms
    spec = {"storageClassName": storage_class.name, "csi": {"driver": driver, "volumeHandle": name}}
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}} if terms else {}
    return Resource(claims.VOLUME, name, annotations={"pv.kubernetes.io/provisioned-by": driver}, spec=spec | affinity)


def bind_at_once(claim: Resource, snapshot: Snapshot) -> list[Resource]:
    """What the volume controller makes of a claim that does not wait for its pod: nothing, or it and its volume."""
    wanted, storage_class = claims.volume_name(claim), claims.class_of(claim, snapshot)
    if (
        claims.is_bound(claim)
        or claim.deleting is not None
        or (claims.waits_for_consumer(claim, snapshot) and not wanted)
    ):
        return []
    if usable := [volume for volume in claims.usable_volumes(claim, snapshot) if wanted in ("", volume.name)]:
        return _bound(claim, usable[0])
    if wanted or storage_class is None or driver_of(storage_class) == claims.NO_PROVISIONER:
        return []
    return _bound(claim, _provisioned(claim, storage_class, None, snapshot))


def bind_for(pod: Pod, snapshot: Snapshot) -> Snapshot:
    """Binds the claims that waited for this pod, which has just got its node."""
    binding, node = VolumeBinding(pod, snapshot, versions.features(snapshot.minor)), snapshot.nodes[pod.node].node
    existing, _ = binding.choose(node)
    changed = []
    for claim, _ in binding.delayed:
        if storage_class := claims.class_of(claim, snapshot):
            changed += _bound(claim, existing.get(claim.name) or _provisioned(claim, storage_class, node, snapshot))
    return snapshot.with_objects(changed)


def is_shareable(claim: Resource) -> bool:
    return not {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(claim.spec.get("accessModes") or ())


def held_elsewhere(pod: Pod, snapshot: Snapshot) -> tuple[str, Pod] | None:
    """A ReadWriteOnce claim of the pod's, and the pod that has its disk attached to another node.

    The scheduler does not keep such a disk's users on one node. Attaching it fails afterwards.
    """
    for claim in claims.claims_of(pod, snapshot):
        for other in () if is_shareable(claim) else snapshot.pods_in(pod.namespace):
            if claim.name in other.claims and other.phase == "Running" and other.node not in ("", pod.node):
                return claim.name, other
    return None
