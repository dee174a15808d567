"""The devices that drivers publish, and the nodes that reach them. Worked out once for as long as no slice changes."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

from bot.model import quantity, selectors
from bot.model.objects import Node, Resource
from bot.model.raw import Raw, dig, items, mapping
from bot.model.same import Same
from bot.model.selectors import Taint
from bot.model.snapshot import Snapshot
from bot.scheduler.devices import cel
from bot.scheduler.devices.requests import CLASS, SLICE, TAINT_RULE, expressions

DeviceId = tuple[str, str, str]  # driver, pool and name
Counters = dict[tuple[str, str], int]  # by the counter set's name and the counter's
_Objects = Mapping[str, Mapping[str, Resource]] | None


def reaches(holder: Raw, node: Node) -> bool:
    """`holder` is a slice's spec or a device."""
    if name := holder.get("nodeName"):
        return name in (node.name, node.copy_of)
    terms = selectors.node_terms(holder.get("nodeSelector")) or ()
    return bool(holder.get("allNodes")) or any(not term.unmet(node.name, node.labels) for term in terms)


def _counters(sets: list[Raw], key: str) -> Counters:
    return {
        (one.get(key) or "", name): quantity.parse(dig(amount, "value") or 0)
        for one in sets
        for name, amount in mapping(one, "counters").items()
    }


class Device:
    def __init__(self, raw: Raw, pool: "Pool", slice_spec: Raw) -> None:
        self.id: DeviceId = (pool.driver, pool.name, raw.get("name") or "")
        self.raw, self.pool = mapping(raw, "basic") or raw, pool
        self.place = self.raw if slice_spec.get("perDeviceNodeSelection") else slice_spec  # which names its nodes
        self.shared = bool(self.raw.get("allowMultipleAllocations"))
        self.consumes = _counters(items(self.raw, "consumesCounters"), "counterSet")
        self._matches: dict[str, bool | cel.Failure] = {}

    @cached_property
    def values(self) -> dict[tuple[str, str, str], cel.Typed]:
        found: dict[tuple[str, str, str], cel.Typed] = {}
        for part in ("attributes", "capacity"):
            for qualified, given in mapping(self.raw, part).items():
                domain, _, name = qualified.rpartition("/")
                if part == "capacity":
                    found[part, domain or self.id[0], name] = "quantity", quantity.parse(dig(given, "value") or 0)
                for kind, value in given.items() if part == "attributes" else ():
                    found[part, domain or self.id[0], name] = kind, tuple(value) if isinstance(value, list) else value
        return found

    def attribute(self, qualified: str) -> cel.Typed | None:
        domain, _, name = qualified.rpartition("/")
        return self.values.get(("attributes", domain, name))

    def matches(self, expression: str) -> bool | cel.Failure:
        if (result := self._matches.get(expression)) is None:
            result = self._matches[expression] = cel.selector(expression)(self.id[0], self.shared, self.values)
        return result


class Pool:
    """The slices of its newest generation."""

    def __init__(self, driver: str, name: str, slices: list[Raw], is_copy: bool = False) -> None:
        self.driver, self.name, self.is_copy = driver, name, is_copy
        newest = max(dig(spec, "pool", "generation") or 0 for spec in slices)
        self.slices = [spec for spec in slices if (dig(spec, "pool", "generation") or 0) == newest]
        self.expected = dig(self.slices[0], "pool", "resourceSliceCount") or len(self.slices)

    @cached_property
    def devices(self) -> list[Device]:
        return [Device(raw, self, spec) for spec in self.slices for raw in items(spec, "devices")]

    @cached_property
    def counters(self) -> Counters:
        return _counters([one for spec in self.slices for one in items(spec, "sharedCounters")], "name")

    @cached_property
    def fault(self) -> str:
        """It is "incomplete", "invalid", or nothing."""
        if len(self.slices) != self.expected:
            return "incomplete"
        repeats = len({device.id for device in self.devices}) < len(self.devices)
        return "invalid" if repeats or any(d.consumes.keys() - self.counters.keys() for d in self.devices) else ""


class Reach:
    """The devices that some nodes can use, in the order in which the allocator tries them."""

    def __init__(self, devices: list[Device], pools: list[Pool]) -> None:
        self.devices, self.pools = devices, pools
        counted = [device for pool in pools if pool.counters for device in pool.devices]
        self.watched = [device.id for device in (*devices, *counted)]  # whose holders bear on an allocation here
        self.remembered: dict[object, Any] = {}  # the allocator's


class Catalog:
    def __init__(self, slices: list[Resource], classes: list[Resource], rules: list[Resource]) -> None:
        self.selectors = {one.name: expressions(one.spec) for one in classes}
        self._rules = rules
        specs: dict[tuple[str, str], list[Raw]] = {}
        for one in sorted(slices, key=lambda one: one.name):
            specs.setdefault((one.spec.get("driver") or "", dig(one.spec, "pool", "name") or ""), []).append(one.spec)
        self.pools = [Pool(*key, specs[key]) for key in sorted(specs)]
        self._on_node: dict[str, list[Pool]] = {}
        self._wide: list[Pool] = []  # those that are not tied to one node
        for pool in self.pools:
            names = {spec.get("nodeName") or "" for spec in pool.slices}
            (self._wide if len(names) > 1 or "" in names else self._on_node.setdefault(names.pop(), [])).append(pool)
        self._by_node: dict[str, tuple[Node, Reach]] = {}
        self._by_devices: dict[object, Reach] = {}
        self._failing: dict[object, bool] = {}

    def reach(self, node: Node) -> Reach:
        known = self._by_node.get(node.name)
        if known is None or known[0] is not node:
            known = self._by_node[node.name] = node, self._reach(node)
        return known[1]

    def _reach(self, node: Node) -> Reach:
        own = self._on_node.get(node.copy_of or node.name, [])
        places = {id(device.place): device.place for pool in self._wide for device in pool.devices}
        reached = frozenset(key for key, place in places.items() if reaches(place, node))
        key = (node.name, node.copy_of) if own else None, reached
        if key not in self._by_devices:
            if node.copy_of:
                own = [Pool(pool.driver, f"{pool.name} on {node.name}", pool.slices, is_copy=True) for pool in own]
            wide = [device for pool in self._wide for device in pool.devices if id(device.place) in reached]
            devices = sorted([*(device for pool in own for device in pool.devices), *wide], key=lambda d: d.id[:2])
            self._by_devices[key] = Reach(devices, list(dict.fromkeys([*own, *(device.pool for device in wide)])))
        return self._by_devices[key]

    def taints(self, device: Device) -> list[tuple[Taint, str]]:
        """Each with the DeviceTaintRule that sets it, or with "" for the driver's own. A new node's have none."""
        own = [] if device.pool.is_copy else items(device.raw, "taints")
        ruled = [(mapping(rule.spec, "taint"), rule.name) for rule in self._rules if self._is_ruled(device, rule)]
        return [(selectors.taints([raw])[0], rule) for raw, rule in (*((raw, "") for raw in own), *ruled)]

    def _is_ruled(self, device: Device, rule: Resource) -> bool:
        wanted = mapping(rule.spec, "deviceSelector")
        if any(wanted.get(key, own) != own for key, own in zip(("driver", "pool", "device"), device.id, strict=True)):
            return False
        of_class = self.selectors.get(wanted["deviceClassName"]) if "deviceClassName" in wanted else ()
        return of_class is not None and all(device.matches(one) is True for one in of_class + expressions(wanted))

    @cached_property
    def has_invalid_pool(self) -> bool:
        return any(pool.fault == "invalid" for pool in self.pools)

    def can_fail(self, chain: tuple[str, ...]) -> bool:
        """Whether these selectors, run in order, give an error on any device."""
        if chain not in self._failing:
            devices = (device for pool in self.pools for device in pool.devices)
            stops = (next((r for r in map(device.matches, chain) if r is not True), True) for device in devices)
            self._failing[chain] = any(isinstance(stop, cel.Failure) for stop in stops)
        return self._failing[chain]


@lru_cache(maxsize=8)
def _catalog(*kinds: Same[_Objects]) -> Catalog:
    return Catalog(*(list((kind.value or {}).get("", {}).values()) for kind in kinds))


def of(snapshot: Snapshot) -> Catalog:
    return _catalog(*(Same(snapshot.objects.get(kind)) for kind in (SLICE, CLASS, TAINT_RULE)))
