"""The ResourceClaims of a pod."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from bot.model.objects import Owner, Pod, Resource
from bot.model.podspec import DeviceClaim
from bot.model.raw import items, mapping
from bot.model.snapshot import Snapshot
from bot.scheduler.devices.requests import CLAIM, TEMPLATE

ENTRY = "resource.kubernetes.io/pod-claim-name"


class Unusable(Struct, frozen=True):
    """`name` is the claim's, or for "no_template" and "unmade" the template's."""

    name: str
    why: Literal["absent", "deleting", "no_template", "unmade", "unread"]


def from_template(pod: Pod, entry: DeviceClaim, snapshot: Snapshot) -> Resource | None:
    """The claim that the controller would make."""
    template = snapshot.get(TEMPLATE, entry.template, pod.namespace)
    return template and Resource(
        CLAIM,
        f"{pod.name}-{entry.name}",
        pod.namespace,
        annotations={ENTRY: entry.name},
        owner=Owner("Pod", pod.name),
        spec=mapping(template.spec, "spec"),
    )


def of_pod(pod: Pod, snapshot: Snapshot) -> Iterator[tuple[DeviceClaim, Resource | Unusable]]:
    """A pod that exists only in a simulation gets the claims of its templates at once."""
    made = {one.get("name"): one.get("resourceClaimName") for one in items(pod.raw, "status", "resourceClaimStatuses")}
    for entry in pod.spec.devices:
        if entry.claim or (pod.uid and made.get(entry.name)):
            yield entry, _named(entry.claim or made[entry.name] or "", pod, snapshot)
        elif not (pod.uid and entry.name in made):  # else the controller has found that none is needed
            yield entry, _owned(pod, entry, snapshot)


def _named(name: str, pod: Pod, snapshot: Snapshot) -> Resource | Unusable:
    if claim := snapshot.get(CLAIM, name, pod.namespace):
        return claim if claim.deleting is None else Unusable(name, "deleting")
    return Unusable(name, "absent" if snapshot.knows(CLAIM) else "unread")


def _owned(pod: Pod, entry: DeviceClaim, snapshot: Snapshot) -> Resource | Unusable:
    simulated = snapshot.get(CLAIM, f"{pod.name}-{entry.name}", pod.namespace)
    for claim in snapshot.all(CLAIM, pod.namespace) if pod.uid and not pod.raw else filter(None, [simulated]):
        if claim.owner == Owner("Pod", pod.name) and claim.annotations.get(ENTRY) == entry.name:
            return claim
    if new := from_template(pod, entry, snapshot):
        return Unusable(entry.template, "unmade") if pod.uid else new
    return Unusable(entry.template, "no_template" if snapshot.knows(TEMPLATE) else "unread")


def is_allocated(claim: Resource) -> bool:
    return claim.status.get("allocation") is not None


def users(claim: Resource) -> list[str]:
    """The names of the pods that it is reserved for."""
    return [one.get("name") or "" for one in items(claim.status, "reservedFor")]


def unmet_conditions(claim: Resource) -> list[str]:
    """The binding conditions that the driver has yet to set to True."""
    met = {
        (one.get("driver"), one.get("pool"), one.get("device"), condition.get("type"))
        for one in items(claim.status, "devices")
        for condition in items(one, "conditions")
        if condition.get("status") == "True"
    }
    return [
        name
        for one in items(claim.status, "allocation", "devices", "results")
        for name in one.get("bindingConditions") or ()
        if (one.get("driver"), one.get("pool"), one.get("device"), name) not in met
    ]
