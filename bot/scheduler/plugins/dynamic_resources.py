"""DynamicResources: the pod's allocated claims must be usable on the node, and the rest must find devices there.

What cannot be worked out rejects no node. `doubt` says why, so that nothing is blamed or verified on it.
"""

from collections.abc import Hashable, Iterable
from functools import cached_property

from bot.model import selectors
from bot.model.node_index import NodeSet
from bot.model.objects import Node, Resource
from bot.model.podspec import DeviceClaim
from bot.model.raw import dig
from bot.model.snapshot import NodeInfo
from bot.scheduler.devices import claims, extended, requests
from bot.scheduler.devices.allocator import WRONG_SORT, Aborted, Allocated, Allocator, Outcome, Short, Undecided
from bot.scheduler.devices.requests import CLAIM, CLASS, SLICE, TAINT_RULE, TEMPLATE, Ask
from bot.scheduler.plugin import Plugin, Pods, Rejection

MOST_USERS = 256  # of one claim


class DeviceRejection(Rejection, frozen=True):
    plugin = "DynamicResources"


class ClaimFault(DeviceRejection, frozen=True):
    """It holds on every node. `name` is that of the claim, the template or the class at fault."""

    entry: DeviceClaim
    name: str
    why: str


class AllocatedElsewhere(DeviceRejection, frozen=True):
    claim: str


class TooFewDevices(DeviceRejection, frozen=True):
    short: Short

    @property
    def gist(self) -> Hashable:
        return self.short.claim, self.short.request[0].name, self.short.stage


class AllocationError(DeviceRejection, frozen=True):
    aborted: Aborted
    node: str


class NotOffered(DeviceRejection, frozen=True):
    """The pod also asks for an extended resource that has neither a class nor a place in the node's allocatable."""

    resource: str


class DynamicResources(Plugin):
    def prepare(self) -> None:
        pod, snapshot = self.pod, self.snapshot
        self.classes = extended.classes_for(pod.spec, snapshot, self.features)
        self.active = bool(pod.spec.devices or self.classes)
        self.faults: list[Rejection] = []
        self.allocated: list[Resource] = []
        self.open: list[tuple[DeviceClaim, Resource]] = []  # those yet to be allocated, in the order of the asks
        self.unread: list[str] = []
        for entry, claim in claims.of_pod(pod, snapshot) if self.active else ():
            self._take(entry, claim)
        self.own = tuple(requests.ask(claim.spec) for _, claim in self.open)
        for (entry, _), ask in zip(self.open, self.own, strict=True):
            absent = {choice.device_class for choice in ask.choices if snapshot.lacks(CLASS, choice.device_class)}
            self.faults += [ClaimFault(entry, name, "no_class") for name in sorted(absent)]
        if self.open or self.classes:
            self.unread += [kind for kind in (CLAIM, CLASS, SLICE) if not snapshot.knows(kind)]
            self.unread += [TAINT_RULE] if TAINT_RULE in snapshot.unread else []
        self._asks: dict[tuple[str, ...], tuple[Ask, ...]] = {(): self.own}

    def _take(self, entry: DeviceClaim, claim: Resource | claims.Unusable) -> None:
        if isinstance(claim, claims.Unusable) and claim.why == "unread":
            self.unread.append(TEMPLATE if claim.name == entry.template else CLAIM)
        elif isinstance(claim, claims.Unusable):
            self.faults.append(ClaimFault(entry, claim.name, claim.why))
        elif not claims.is_allocated(claim):
            self.open += [] if any(claim is other for _, other in self.open) else [(entry, claim)]
        elif len(users := claims.users(claim)) >= MOST_USERS and self.pod.name not in users:
            self.faults.append(ClaimFault(entry, claim.name, "crowded"))
        else:
            self.allocated.append(claim)

    @cached_property
    def allocator(self) -> Allocator:
        return Allocator(self.snapshot, self.features)

    def asks(self, node: Node) -> tuple[Ask, ...]:
        """Those of the open claims, then one for the extended resources that this node does not list."""
        unlisted = tuple(name for name in self.classes if not extended.is_listed(name, node, self.features))
        if self.pod.spec.devices and not self.features.mends_extended_resources:
            unlisted = tuple(self.classes)  # 1.34 asks for devices even on a node that lists the resource
        if unlisted not in self._asks:
            classes = {name: self.classes[name] for name in unlisted}
            self._asks[unlisted] = (*self.own, extended.ask(self.pod, classes, self.features))
        return self._asks[unlisted]

    def outcome(self, node: Node) -> Outcome:
        if self.unread:
            return Undecided("unread", ", ".join(dict.fromkeys(self.unread)))
        asks = self.asks(node)
        return self.allocator.allocate(asks, node) if asks else Allocated(())

    @cached_property
    def error(self) -> AllocationError | None:
        """An error on one node that gets as far as this filter ends the attempt on all."""
        choices = [choice for ask in self.own for choice in ask.choices] if not (self.faults or self.unread) else []
        if not any(map(self.allocator.can_abort, choices)):
            return None
        nodes = self.snapshot.index.allowed(self.pod.spec)
        for name, asked in self.pod.spec.requests:
            nodes &= ~(0 if name in self.classes else self.snapshot.room.short_of(name, asked))
        for info in self.snapshot.infos(nodes):
            if isinstance(outcome := self.outcome(info.node), Aborted):
                return AllocationError(outcome, info.node.name)
        return None

    def check(self, info: NodeInfo, nominated: Pods) -> list[Rejection]:
        return self.faults or ([self.error] if self.error else self._on(info.node))

    def _on(self, node: Node) -> list[Rejection]:
        for claim in self.allocated:
            terms = selectors.node_terms(dig(claim.status, "allocation", "nodeSelector"))
            if terms is not None and all(term.unmet(node.name, node.labels) for term in terms):
                return [AllocatedElsewhere(claim.name)]
        for name, _ in self.pod.spec.requests if self.classes else ():
            if "/" in name and name not in self.classes and name not in node.allocatable:
                return [NotOffered(name)]
        match self.outcome(node):
            case Short() as short:
                return [TooFewDevices(short)]
            case Aborted() as aborted:
                return [AllocationError(aborted, node.name)]
        return []

    def cuts(self, nodes: NodeSet) -> Iterable[NodeSet]:
        return () if self.faults or self.error else super().cuts(nodes)

    def doubt(self, nodes: NodeSet) -> Undecided | None:
        outcomes = (self.outcome(info.node) for info in self.snapshot.infos(0 if self.faults else nodes))
        return next((outcome for outcome in outcomes if isinstance(outcome, Undecided)), None)

    def equipped(self, nodes: NodeSet) -> NodeSet:
        """Those with enough devices of the right sort, free or not."""

        def has_them(node: Node) -> bool:
            outcome = self.outcome(node)
            return not isinstance(outcome, Short) or outcome.stage not in WRONG_SORT

        infos = self.snapshot.infos(0 if self.faults or self.unread else nodes)
        return self.snapshot.index.of(info.node.name for info in infos if has_them(info.node))
