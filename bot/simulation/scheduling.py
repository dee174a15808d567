"""Gives pods their nodes.

Scoring is not modelled. Pods either spread over the emptiest nodes, as the default scoring tends to place them, or with
`pack` fill the fullest. A result that holds both ways does not depend on scoring.
"""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from bot.inventory.kinds.daemon_set import pinned_node
from bot.model.node_index import NodeSet
from bot.model.objects import Pod
from bot.model.snapshot import NodeInfo, Snapshot
from bot.scheduler.devices.allocator import Undecided
from bot.scheduler.filters import Filters
from bot.scheduler.versions import Features
from bot.simulation import devices, volumes

_TRIED_ONE_BY_ONE = 6  # after so many misses it is quicker to judge all the nodes in groups
_PER_REPLICA_LABELS = {
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
}


class Placement(Struct, frozen=True):
    snapshot: Snapshot  # with the placed pods on their nodes, and their claims bound
    placed: tuple[Pod, ...]
    left: tuple[Pod, ...]
    doubts: tuple[Undecided, ...] = ()  # of the pods that were placed without knowing their devices


def _likeness(pod: Pod, snapshot: Snapshot) -> object:
    """Equal for pods that the filters cannot tell apart. A pod with claims changes what the next can bind."""
    spec = replace(pod.spec, node_terms=None) if pod.is_daemon else pod.spec
    labels = {key: value for key, value in pod.labels.items() if key not in _PER_REPLICA_LABELS}
    return pod.namespace, spec, labels, pod.is_daemon, (pod.claims or devices.are_wanted(pod, snapshot)) and pod.name


def place(
    pods: Sequence[Pod], snapshot: Snapshot, nodes: NodeSet, pack: bool = False, features: Features | None = None
) -> Placement:
    """In the order given, on these nodes only."""
    placed: list[Pod] = []
    doubts: list[Undecided] = []
    shortages = devices.Shortages()
    for _, equal in groupby(pods, partial(_likeness, snapshot=snapshot)):
        batch = list(equal)
        model = replace(batch[0], spec=replace(batch[0].spec, node_terms=None)) if pinned_node(batch[0]) else batch[0]
        filters = Filters(model, snapshot, features, pods)
        usable = nodes & snapshot.index.allowed(model.spec)
        if filters.devices and len(pods) > _TRIED_ONE_BY_ONE:
            usable &= ~shortages.of(filters.devices, usable, placed)
        bound = list(_bind(batch, filters, usable, pack))
        snapshot = snapshot.with_pods(bound)
        if bound and (plugin := filters.devices):
            snapshot = snapshot.with_objects(devices.allocated_for(bound[0], plugin))
            doubts += filter(None, [plugin.doubt(snapshot.index.of([bound[0].node]))])
        if bound and model.claims:
            snapshot = volumes.bind_for(bound[0], snapshot)
        placed += bound
    done = {(pod.namespace, pod.name) for pod in placed}
    left = tuple(pod for pod in pods if (pod.namespace, pod.name) not in done)
    return Placement(snapshot, tuple(placed), left, tuple(doubts))


def _bind(batch: list[Pod], filters: Filters, nodes: NodeSet, pack: bool) -> Iterator[Pod]:
    snapshot = filters.snapshot
    infos = ChainMap({}, cast(dict[str, NodeInfo], snapshot.nodes))  # with this batch's pods, as they are placed
    order = snapshot.room.emptiest_first(nodes)[:: -1 if pack else 1]
    for pod in batch:
        own = pinned_node(pod) or pod.nominated
        if own and snapshot.index.has(nodes, own) and filters.fits(infos[own]):
            chosen = own
        elif pinned_node(pod):
            continue
        elif (position := _first_fit(order, infos, filters, nodes)) is None:
            return
        else:
            chosen, start = order[position], position if pack else position + 1
            order = order[start:] + order[:start]
        bound = replace(pod, node=chosen, nominated="", scheduled=snapshot.now)
        filters.add(bound, infos[chosen])
        infos[chosen] = infos[chosen].plus([bound])
        yield bound


def _first_fit(order: list[str], infos: Mapping[str, NodeInfo], filters: Filters, nodes: NodeSet) -> int | None:
    for position, name in enumerate(order[:_TRIED_ONE_BY_ONE]):
        if filters.fits(infos[name]):
            return position
    hopeful = set(filters.snapshot.index.names(filters.passing(nodes))) if len(order) > _TRIED_ONE_BY_ONE else ()
    return next(
        (n for n, name in enumerate(order if hopeful else ()) if name in hopeful and filters.fits(infos[name])), None
    )
