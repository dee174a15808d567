"""Storage blockers that differ from node to node: a volume's zone, attach limits, a disk in use."""

from bot.diagnosis.blockers import Blocked, Held
from bot.diagnosis.storage import chain
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.raw import items
from bot.scheduler import claims
from bot.scheduler.plugins.node_volume_limits import VolumeLimit
from bot.scheduler.plugins.volume_binding import CannotProvision, VolumeElsewhere
from bot.scheduler.plugins.volume_restrictions import VolumeInUse
from bot.scheduler.plugins.volume_zone import OtherZone
from bot.simulation.new_nodes import Growth


def places(held: Held, zones_only: bool = False) -> list[str]:
    """Where the bound volumes are: zones, or a local volume's node."""
    pinned = (r for r in held.rejections if isinstance(r, VolumeElsewhere | OtherZone))
    unmet = {requirement for rejection in pinned for requirement in rejection.unmet}
    return sorted({value for r in unmet if not zones_only or r.key.endswith("zone") for value in r.values})


def finding(cause: Cause, blocked: Blocked, held: Held, growth: Growth) -> Finding:
    context, snapshot = blocked.context, blocked.snapshot
    first = held.rejections[0]
    facts = blocked.facts | {"growth": growth}
    match first:
        case VolumeLimit(driver, limit, _, _):
            return Finding(cause, say("storage.attach_limit", driver=driver, limit=limit, **facts), shared=blocked.pool)
        case VolumeInUse(volume, holder):
            return chain.in_use(context, volume, holder)
        case VolumeElsewhere(claim, volume, unmet) | OtherZone(claim, volume, unmet):
            phrase = say(
                "storage.elsewhere",
                claim=claim,
                volume=volume,
                places=places(held),
                zonal=bool(places(held, zones_only=True)),
                zones=sorted({info.node.zone for info in snapshot.infos(blocked.nodes)} - {""}),
                reachable=(blocked.nodes & ~held.nodes).bit_count(),
                key_absent=[r.key for r in unmet if not snapshot.index.label(r.key) & blocked.nodes],
                **facts,
            )
            return Finding(cause, phrase)
    assert isinstance(first, CannotProvision)
    live = context.snapshot.get(claims.CLAIM, first.claim, context.namespace)
    resource = live or snapshot.get(claims.CLAIM, first.claim, context.namespace)
    assert resource is not None  # the filter has just read it
    if first.why == "no-volume":
        return chain.no_volume(context, resource, snapshot)
    storage_class = claims.class_of(resource, snapshot)
    terms = items(storage_class.spec, "allowedTopologies") if storage_class else []
    allowed = [
        value for term in terms for rule in items(term, "matchLabelExpressions") for value in rule.get("values") or ()
    ]
    facts |= {"claim": first.claim, "name": claims.class_name(resource), "allowed": allowed}
    return Finding(cause, say("storage.topology" if first.why == "topology" else "storage.no_capacity", **facts))
