"""VolumeBinding: each claim is bound to a volume that the node can reach, or can be once the node is chosen."""

from typing import Literal

from bot.model import quantity, selectors
from bot.model.objects import Node, Resource
from bot.model.raw import items
from bot.model.selectors import Requirement
from bot.model.snapshot import NodeInfo
from bot.scheduler import claims
from bot.scheduler.plugin import Plugin, Pods, Rejection


class ClaimUnusable(Rejection, frozen=True):
    """The same on every node."""

    plugin = "VolumeBinding"
    claim: str
    why: Literal["missing", "lost", "deleting", "unbound", "volume-missing"]


class VolumeElsewhere(Rejection, frozen=True):
    plugin = "VolumeBinding"
    claim: str
    volume: str
    unmet: tuple[Requirement, ...]


class CannotProvision(Rejection, frozen=True):
    plugin = "VolumeBinding"
    claim: str
    why: Literal["no-volume", "topology", "capacity", "other-node"]


class VolumeBinding(Plugin):
    def prepare(self) -> None:
        snapshot = self.snapshot
        self.active = bool(self.pod.claims)
        self.unusable: list[Rejection] = [
            ClaimUnusable(name, "missing") for name in claims.missing_claims(self.pod, snapshot)
        ]
        self.bound: list[tuple[Resource, Resource]] = []
        self.delayed: list[tuple[Resource, list[Resource]]] = []
        for claim in sorted(claims.claims_of(self.pod, snapshot), key=claims.size):
            if claim.status.get("phase") == "Lost":
                self.unusable.append(ClaimUnusable(claim.name, "lost"))
            elif claim.deleting is not None:
                self.unusable.append(ClaimUnusable(claim.name, "deleting"))
            elif claims.is_bound(claim):
                if volume := claims.volume_of(claim, snapshot):
                    self.bound.append((claim, volume))
                elif snapshot.knows(claims.VOLUME):
                    self.unusable.append(ClaimUnusable(claim.name, "volume-missing"))
            elif claims.waits_for_consumer(claim, snapshot) and not claims.volume_name(claim):
                self.delayed.append((claim, claims.usable_volumes(claim, snapshot)))
            elif snapshot.knows(claims.CLASS) or not claims.class_name(claim) or claims.class_of(claim, snapshot):
                self.unusable.append(ClaimUnusable(claim.name, "unbound"))

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        found = list(self.unusable)
        for claim, volume in self.bound:
            if unmet := claims.unreachable_from(volume, info.node):
                found.append(VolumeElsewhere(claim.name, volume.name, tuple(unmet)))
            elif self.features.volume_hostname_is_node_name:
                names = claims.hostnames(volume)
                if names and info.node.name not in names:
                    found.append(VolumeElsewhere(claim.name, volume.name, (Requirement("metadata.name", "In", names),)))
        return found + self.choose(info.node)[1]

    def choose(self, node: Node) -> tuple[dict[str, Resource], list[Rejection]]:
        """The existing volume that each waiting claim would get on this node, and what stops the other claims."""
        chosen: dict[str, Resource] = {}
        found: list[Rejection] = []
        for claim, volumes in self.delayed:
            selected = claim.annotations.get(claims.SELECTED_NODE)
            reachable = (v for v in volumes if v not in chosen.values() and not claims.unreachable_from(v, node))
            if selected and selected != node.name:
                found.append(CannotProvision(claim.name, "other-node"))
            elif not selected and (volume := next(reachable, None)):
                chosen[claim.name] = volume
            else:
                found += self._provision(claim, node)
        return chosen, found

    def _provision(self, claim: Resource, node: Node) -> list[Rejection]:
        storage_class = claims.class_of(claim, self.snapshot)
        assert storage_class is not None  # it waits for a consumer
        provisioner = storage_class.spec.get("provisioner") or claims.NO_PROVISIONER
        if provisioner == claims.NO_PROVISIONER:
            return [CannotProvision(claim.name, "no-volume")] if self.snapshot.knows(claims.VOLUME) else []
        terms = [items(term, "matchLabelExpressions") for term in items(storage_class.spec, "allowedTopologies")]
        if terms and not any(
            term and all(node.labels.get(e["key"]) in (e.get("values") or ()) for e in term) for term in terms
        ):
            return [CannotProvision(claim.name, "topology")]
        driver = self.snapshot.get("CSIDriver", provisioner)
        tracked = driver and driver.spec.get("storageCapacity") and self.snapshot.knows("CSIStorageCapacity")
        if tracked and not any(self._holds(c, claim, node) for c in self.snapshot.all("CSIStorageCapacity")):
            return [CannotProvision(claim.name, "capacity")]
        return []

    @staticmethod
    def _holds(capacity: Resource, claim: Resource, node: Node) -> bool:
        largest = capacity.spec.get("maximumVolumeSize") or capacity.spec.get("capacity") or 0
        return (
            capacity.spec.get("storageClassName") == claims.class_name(claim)
            and quantity.parse(largest) >= claims.size(claim)
            and selectors.selector(capacity.spec.get("nodeTopology")).matches(node.labels)
        )
