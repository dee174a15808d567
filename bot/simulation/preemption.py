"""After the DefaultPreemption plugin. It shows that a pod would evict others, and gives one choice of victims."""

from bot.model.objects import Pod
from bot.model.snapshot import NodeInfo, Snapshot
from bot.scheduler.filters import Filters

MOST_NODES = 100  # upstream, too, stops at so many candidates


def victims(pod: Pod, snapshot: Snapshot) -> tuple[str, list[Pod]] | None:
    """The node, and the pods that must leave it."""
    infos = snapshot.infos(snapshot.index.allowed(pod.spec)) if pod.spec.preempts else []
    priority = pod.spec.priority
    lower = ((info, [other for other in info.pods if other.spec.priority < priority]) for info in infos)
    candidates = [(info, pods) for info, pods in lower if pods][:MOST_NODES]
    if not candidates:
        return None
    filters = Filters(pod, snapshot)
    found = [(info.node.name, needed) for info, pods in candidates if (needed := _fewest(filters, info, pods))]
    return min(found, key=lambda entry: (max(p.spec.priority for p in entry[1]), len(entry[1])), default=None)


def _fewest(filters: Filters, info: NodeInfo, lower: list[Pod]) -> list[Pod]:
    """Takes them all away, then puts back as many as it can, the highest priority first."""
    pod = filters.pod
    counts_neighbours = (
        pod.spec.anti_affinity or pod.spec.affinity or pod.spec.spread or any(p.spec.anti_affinity for p in lower)
    )

    def fits_without(gone: list[Pod]) -> bool:
        if counts_neighbours:
            snapshot = filters.snapshot.with_pods(drop=gone)
            return Filters(pod, snapshot).fits(snapshot.nodes[info.node.name])
        ids = set(map(id, gone))
        return filters.fits(NodeInfo(info.node).plus(other for other in info.pods if id(other) not in ids))

    if not fits_without(lower):
        return []
    for spared in sorted(lower, key=lambda other: -other.spec.priority):
        if fits_without(rest := [other for other in lower if other is not spared]):
            lower = rest
    return lower
