"""Storage blockers that differ from node to node: a volume's zone, attach limits, a disk in use."""

from bot.diagnosis import storage
from bot.diagnosis.blockers import Blocked
from bot.diagnosis.simulation import Growth
from bot.model.diagnosis import Finding, say
from bot.model.raw import items
from bot.scheduler import claims
from bot.scheduler.judge import Verdicts
from bot.scheduler.node_volume_limits import VolumeLimit
from bot.scheduler.volume_binding import CannotProvision, VolumeElsewhere
from bot.scheduler.volume_restrictions import VolumeInUse
from bot.scheduler.volume_zone import OtherZone


def places(held: Verdicts, zones_only: bool = False) -> list[str]:
    """Where the bound volumes are: zones, or a local volume's node."""
    pinned = (r for rejections in held.values() for r in rejections if isinstance(r, VolumeElsewhere | OtherZone))
    unmet = {requirement for rejection in pinned for requirement in rejection.unmet}
    return sorted({value for r in unmet if not zones_only or r.key.endswith("zone") for value in r.values})


def finding(code: str, blocked: Blocked, held: Verdicts, growth: Growth) -> Finding:
    subject, snapshot = blocked.subject, blocked.snapshot
    first = next(iter(held.values()))[0]
    facts = blocked.facts | {"growth": growth}
    match first:
        case VolumeLimit(driver, limit, _, _):
            return Finding(
                code, say("storage.attach_limit", driver=driver, limit=limit, **facts), shared=str(facts["pool"])
            )
        case VolumeInUse(volume, holder):
            return storage.in_use(volume, holder)
        case VolumeElsewhere(claim, volume, unmet) | OtherZone(claim, volume, unmet):
            phrase = say(
                "storage.elsewhere",
                claim=claim,
                volume=volume,
                places=places(held),
                zonal=bool(places(held, zones_only=True)),
                zones=sorted({snapshot.nodes[name].node.zone for name in blocked.nodes} - {""}),
                reachable=len(blocked.nodes) - len(held),
                key_absent=[
                    r.key for r in unmet if not any(r.key in snapshot.nodes[name].node.labels for name in blocked.nodes)
                ],
                **facts,
            )
            return Finding(code, phrase, fields=("nodeSelector", "affinity"))
    assert isinstance(first, CannotProvision)
    live = subject.snapshot.get(claims.CLAIM, first.claim, subject.namespace)
    resource = live or snapshot.get(claims.CLAIM, first.claim, subject.namespace)
    assert resource is not None  # the filter has just read it
    if first.why == "no-volume":
        return storage.no_volume(subject, resource, snapshot)
    storage_class = claims.class_of(resource, snapshot)
    terms = items(storage_class.spec, "allowedTopologies") if storage_class else []
    allowed = [
        value for term in terms for rule in items(term, "matchLabelExpressions") for value in rule.get("values") or ()
    ]
    facts |= {"claim": first.claim, "name": claims.class_name(resource), "allowed": allowed}
    return Finding(code, say("storage.topology" if first.why == "topology" else "storage.no_capacity", **facts))
