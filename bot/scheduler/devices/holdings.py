"""Which claims hold which devices."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from bot.model import podspec
from bot.model.objects import Resource
from bot.model.raw import items, mapping
from bot.model.snapshot import Snapshot
from bot.scheduler.devices.catalog import DeviceId
from bot.scheduler.devices.requests import CLAIM


class Hold(Struct, frozen=True):
    namespace: str
    claim: str
    share: tuple[tuple[str, int], ...] | None  # the capacity that it consumes; None for the whole device


Holdings = Mapping[DeviceId, tuple[Hold, ...]]
_Claims = Mapping[str, Mapping[str, Resource]]
_last: tuple[_Claims, Holdings] = ({}, {})


def _holds(claims: _Claims, others: _Claims) -> Iterator[tuple[DeviceId, Hold]]:
    """Of the claims that `others` does not have as they are. Admin access takes nothing."""
    for namespace, named in claims.items():
        same = others.get(namespace, {})
        for claim in () if named is same else (claim for name, claim in named.items() if same.get(name) is not claim):
            for result in items(claim.status, "allocation", "devices", "results"):
                share = tuple(podspec.amounts(mapping(result, "consumedCapacity")).items())
                if not result.get("adminAccess"):
                    device = (result.get("driver", ""), result.get("pool", ""), result.get("device", ""))
                    yield device, Hold(namespace, claim.name, share if result.get("shareID") else None)


def of(snapshot: Snapshot) -> Holdings:
    """A simulation changes a claim at a time, so only the difference from the last call is read."""
    global _last
    claims, (earlier, known) = snapshot.objects.get(CLAIM, {}), _last
    if claims is earlier:
        return known
    found = dict(known)
    for device, gone in _holds(earlier, claims):
        if rest := tuple(hold for hold in found.pop(device, ()) if hold != gone):
            found[device] = rest
    for device, hold in _holds(claims, earlier):
        found[device] = (*found.get(device, ()), hold)
    _last = claims, found
    return found
