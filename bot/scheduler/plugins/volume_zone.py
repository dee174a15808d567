"""VolumeZone: the zone and region labels of a bound volume against the node's."""

from bot.model.selectors import Requirement
from bot.model.snapshot import NodeInfo
from bot.scheduler import claims
from bot.scheduler.plugin import Plugin, Pods, Rejection

_MODERN = {f"failure-domain.beta.kubernetes.io/{part}": f"topology.kubernetes.io/{part}" for part in ("zone", "region")}
_LABELS = (*_MODERN, *_MODERN.values())


class OtherZone(Rejection, frozen=True):
    plugin = "VolumeZone"
    claim: str
    volume: str
    unmet: tuple[Requirement, ...]


class ZoneUnknown(Rejection, frozen=True):
    plugin = "VolumeZone"
    claim: str


class VolumeZone(Plugin):
    def prepare(self) -> None:
        snapshot = self.snapshot
        self.unknown: list[Rejection] = [ZoneUnknown(name) for name in claims.missing_claims(self.pod, snapshot)]
        self.zoned: list[OtherZone] = []
        for claim in claims.claims_of(self.pod, snapshot):
            if volume := claims.volume_of(claim, snapshot):
                self.zoned += [
                    OtherZone(claim.name, volume.name, (Requirement(key, "In", tuple(volume.labels[key].split("__"))),))
                    for key in _LABELS
                    if volume.labels.get(key)
                ]
            elif claims.volume_name(claim):
                self.unknown += [ZoneUnknown(claim.name)] if snapshot.knows(claims.VOLUME) else []
            elif not claims.waits_for_consumer(claim, snapshot) and snapshot.knows(claims.CLASS):
                self.unknown.append(ZoneUnknown(claim.name))
        self.active = bool(self.unknown or self.zoned)

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        labels = info.node.labels
        if not any(key in labels for key in _LABELS):
            return self.unknown if self.features.volume_checks_in_prefilter else []
        if self.features.zone_labels_interchangeable:
            labels = {**{old: labels[new] for old, new in _MODERN.items() if new in labels}, **labels}
        return self.unknown + [zone for zone in self.zoned if not zone.unmet[0].matches(labels)]
