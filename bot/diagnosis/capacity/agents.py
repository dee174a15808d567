"""The DaemonSets that give a node its devices, its storage drivers and its network."""

import re
from collections.abc import Iterable

from bot.inventory.kinds.daemon_set import pinned_node
from bot.model import podspec, selectors, templates
from bot.model.diagnosis import Phrase, say
from bot.model.objects import Node, Owner, Resource
from bot.model.snapshot import Snapshot
from bot.scheduler.plugins import node_affinity

NETWORK = (
    r"^(aws-node|calico-node|cilium|anetd|(kube-)?flannel.*|weave-net|azure-cn[is]|canal|antrea-agent|kube-router)$"
)
_COMMON_WORDS = {"csi", "com", "io", "k8s", "org", "net", "storage", "cloud", "driver", "sigs", "aws", "amazonaws"}


def named(snapshot: Snapshot, pattern: str) -> list[Resource]:
    return [daemon_set for daemon_set in snapshot.all("DaemonSet") if re.search(pattern, daemon_set.name)]


def of_driver(snapshot: Snapshot, driver: str) -> list[Resource]:
    """Those whose names share the most words with the CSI driver's."""
    words = set(re.findall(r"[a-z0-9]+", driver)) - _COMMON_WORDS
    scored = [(sum(word in one.name for word in words), one) for one in named(snapshot, "csi|plugin")]
    best = max((score for score, _ in scored), default=0)
    return [one for score, one in scored if score == best > 0]


def faults(snapshot: Snapshot, daemon_sets: Iterable[Resource], node: Node) -> list[Phrase]:
    """Why none of them runs on this node. Empty when one does."""
    found = [_fault(snapshot, daemon_set, node) for daemon_set in daemon_sets]
    return sorted(filter(None, found), key=lambda fault: fault.key.endswith("unselected"))[:3] if all(found) else []


def _fault(snapshot: Snapshot, daemon_set: Resource, node: Node) -> Phrase | None:
    facts = {"name": f"{daemon_set.namespace}/{daemon_set.name}", "node": node.name}
    owner, waiting = Owner("DaemonSet", daemon_set.name), snapshot.pending_pods.get(daemon_set.namespace, {}).values()
    there = (*snapshot.nodes[node.name].pods, *(pod for pod in waiting if pinned_node(pod) == node.name))
    if pod := next((pod for pod in there if pod.owner == owner and pod.namespace == daemon_set.namespace), None):
        return None if pod.ready else say("agents.unready", pod=pod.name, trouble=pod.trouble or pod.phase, **facts)
    spec = podspec.pod_spec(templates.pod_spec(daemon_set))
    if unmet := node_affinity.unmet(spec, node):
        return say("agents.unselected", unmet=[str(rule) for rule in unmet], **facts)
    lasting = (taint for taint in node.taints if not taint.key.startswith("node.kubernetes.io/"))
    if taints := selectors.untolerated(lasting, spec.tolerations):
        return say("agents.untolerated", taints=[str(taint) for taint in taints], **facts)
    refusals = (event.message for event in snapshot.events_of(daemon_set) if event.reason == "FailedCreate")
    return say("agents.absent", said=next(refusals, ""), **facts)
