"""The filters' rejections, sorted into cause codes and put into short phrases."""

from collections import defaultdict

from msgspec import Struct

from bot.diagnosis.case import Subject
from bot.diagnosis.pools import Pools
from bot.model import quantity
from bot.model.diagnosis import Phrase, say
from bot.model.objects import Node, Pod
from bot.model.snapshot import Snapshot
from bot.scheduler.filter import Rejection
from bot.scheduler.inter_pod_affinity import AffinityUnmet, Repelled
from bot.scheduler.judge import Verdicts
from bot.scheduler.node_affinity import Unselected
from bot.scheduler.node_name import OtherNode
from bot.scheduler.node_ports import PortTaken
from bot.scheduler.node_resources_fit import Insufficient, TooManyPods
from bot.scheduler.node_unschedulable import Cordoned
from bot.scheduler.node_volume_limits import VolumeLimit
from bot.scheduler.pod_topology_spread import MissingTopologyKey, Skewed
from bot.scheduler.taint_toleration import Untolerated
from bot.scheduler.volume_binding import CannotProvision, ClaimUnusable, VolumeElsewhere
from bot.scheduler.volume_restrictions import VolumeInUse
from bot.scheduler.volume_zone import OtherZone

_CODES: dict[type[Rejection], str] = {
    Cordoned: "node-cordoned",
    Unselected: "node-selector",
    PortTaken: "host-port",
    Insufficient: "insufficient-resources",
    TooManyPods: "too-many-pods",
    Skewed: "topology-spread",
    MissingTopologyKey: "topology-spread",
    AffinityUnmet: "pod-affinity",
    Repelled: "pod-anti-affinity",
    VolumeElsewhere: "volume-zone",
    OtherZone: "volume-zone",
    VolumeLimit: "volume-limit",
    VolumeInUse: "volume-in-use",
}
_UNPROVISIONABLE = {"no-volume": "no-matching-volume", "topology": "volume-zone", "capacity": "provisioning-failed"}


def code_of(rejection: Rejection, node: Node, pools: Pools) -> str:
    """Empty for what is wrong with a claim itself: the storage chain reports that once, not for each node."""
    if isinstance(rejection, Untolerated):
        code = pools.code_of(rejection.taint)
        booting = code == "node-not-ready" and any(pools.code_of(taint) == "startup-taint" for taint in node.taints)
        return "startup-taint" if booting and not (node.ready and node.ready.status == "Unknown") else code
    if isinstance(rejection, CannotProvision):
        return _UNPROVISIONABLE.get(rejection.why, "")
    return _CODES.get(type(rejection), "")


class Blocked(Struct, frozen=True):
    """The replicas that do not fit, once those that do have been placed in `snapshot`."""

    subject: Subject
    pods: tuple[Pod, ...]
    placed: int
    snapshot: Snapshot
    nodes: list[str]

    @property
    def pod(self) -> Pod:
        return self.pods[0]

    @property
    def facts(self) -> dict[str, object]:
        return {
            "workload": self.subject.title,
            "pool": self.subject.pools.title(self.nodes),
            "nodes": len(self.nodes),
            "fit": self.placed,
            "wanted": self.placed + len(self.pods),
        }


def by_code(verdicts: Verdicts, snapshot: Snapshot, pools: Pools) -> dict[str, Verdicts]:
    """The causes, with the nodes that each holds back. What only adds to another node's blockers is no cause."""
    found: dict[str, Verdicts] = defaultdict(lambda: defaultdict(list))
    combinations = set()
    for name, rejections in verdicts.items():
        codes = [code_of(rejection, snapshot.nodes[name].node, pools) for rejection in rejections]
        combinations.add(frozenset(codes) - {""})
        for code, rejection in zip(codes, rejections, strict=True):
            found[code][name].append(rejection)
    needed = {code for codes in combinations if not any(other < codes for other in combinations) for code in codes}
    return {code: dict(nodes) for code, nodes in found.items() if code in needed}


def describe(rejection: Rejection, brief: bool = False) -> Phrase:
    """With `brief`, the figures that differ from node to node are left out, so that a pool's nodes add up."""
    facts: dict[str, object]
    match rejection:
        case Untolerated(taint):
            key, facts = "taint", {"taint": str(taint)}
        case Unselected(unmet):
            key, facts = "selector", {"unmet": tuple(map(str, unmet))}
        case Insufficient(resource, asked, free, _):
            key, facts = "insufficient", {"resource": resource, "asked": quantity.show(resource, asked)}
            facts["free"] = "" if brief else quantity.show(resource, max(free, 0))
        case TooManyPods(limit):
            key, facts = "pod_limit", {"limit": limit}
        case PortTaken(port, holder):
            key, facts = "port", {"port": port.port, "holder": "" if brief else holder.key}
        case Skewed(constraint, domain, skew, counts):
            shown = () if brief else tuple(f"{name}={count}" for name, count in sorted(counts.items())[:12])
            key, facts = "skew", {"key": constraint.topology_key, "counts": shown, "most": constraint.max_skew}
            facts |= {"domain": "" if brief else domain, "skew": 0 if brief else skew}
        case MissingTopologyKey(constraint):
            key, facts = "no_topology", {"key": constraint.topology_key}
        case AffinityUnmet(term, _):
            key, facts = "affinity", {"selector": str(term.selector)}
        case Repelled(_, other, theirs):
            key, facts = "anti_affinity", {"other": "" if brief else other.key, "theirs": theirs}
        case VolumeElsewhere(claim, _, unmet) | OtherZone(claim, _, unmet):
            key, facts = "volume_zone", {"claim": claim, "unmet": tuple(map(str, unmet))}
        case ClaimUnusable(claim, why) | CannotProvision(claim, why):
            key, facts = "claim", {"claim": claim, "why": why}
        case VolumeLimit(driver, limit, _, _):
            key, facts = "volume_limit", {"driver": driver, "limit": limit}
        case VolumeInUse(volume, holder):
            key, facts = "in_use", {"volume": volume, "holder": holder.key}
        case OtherNode(wanted):
            key, facts = "other_node", {"wanted": wanted}
        case Cordoned():
            key, facts = "cordoned", {}
        case _:
            key, facts = "claim", {"claim": getattr(rejection, "claim", ""), "why": "unusable"}
    return say(f"blockers.{key}", **facts)
